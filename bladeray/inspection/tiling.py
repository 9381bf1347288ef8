"""Few tiles that cover the blade.

The photo is cut into strips, and each strip gets only the tiles that its piece of blade needs,
wherever they fall. Dynamic programming picks the cuts, for both directions of strip.
"""

import math
from functools import cache
from itertools import accumulate
from operator import or_

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.errors import UsageError
from bladeray.inspection.turbine_map import CellMask
from bladeray.models.card import View

Tiles = NDArray[np.int64]
"""A row of x0, y0, x1, y1 for each."""

SMALLEST_TILE_PX = 128
_RIM_SHARE = 0.05
"""Each side of a tile has a rim that covers nothing, so that neighbours overlap."""
_CELLS_PER_TILE = 16

_Cells = tuple[int, int, int, int]


def check_tile_px(tile_px: int | None) -> None:
    if tile_px and tile_px < SMALLEST_TILE_PX:
        raise UsageError(f"Tiles must be 0 (off) or {SMALLEST_TILE_PX} px or more, not {tile_px}")


def tile_side_px(size_px: tuple[int, int], view: View, requested_px: int | None) -> int | None:
    """The side of this photo's tiles, or None if it is seen whole and no closer."""
    if requested_px is not None:
        return requested_px if 0 < requested_px < max(size_px) else None
    if view.tile_px == 0:
        return None
    side_px = view.tile_px or view.input_px
    return side_px if max(size_px) >= max(2 * view.input_px, 1.5 * side_px) else None


def place_tiles(
    region: CellMask, size_px: tuple[int, int], side_px: int, margin_cells: int = 2
) -> Tiles:
    """Cover `region` and a margin of its cells. Tiles are square if the photo allows."""
    size = np.array(size_px)
    cell_px = side_px * (1 - 2 * _RIM_SHARE) / _CELLS_PER_TILE
    wanted = cv2.dilate(region.astype(np.uint8), np.ones((2 * margin_cells + 1,) * 2, np.uint8)) > 0
    for axis, length_px in enumerate(size_px[::-1]):
        wanted = _regridded(wanted, axis, length_px / cell_px)
    across = _cover(wanted)
    down = [(x0, y0, x1, y1) for y0, x0, y1, x1 in _cover(wanted.T)]
    covered_px = np.array(min(across, down, key=len)).reshape(-1, 2, 2) * cell_px
    sides = np.minimum(side_px, size)
    corners = (covered_px.mean(axis=1) - sides / 2).round().clip(0, size - sides).astype(np.int64)
    return np.unique(np.hstack([corners, corners + sides]), axis=0)


def _regridded(region: CellMask, axis: int, cells: float) -> CellMask:
    """Resample one axis so that a new cell is set if it meets any old cell that is."""
    old = region.shape[axis]
    edges = np.arange(math.ceil(cells) + 1) * old / cells
    first, last = np.floor(edges[:-1]).astype(int), np.ceil(edges[1:]).astype(int).clip(max=old)
    set_before = np.insert(region.cumsum(axis), 0, 0, axis)
    return set_before.take(last, axis) > set_before.take(first, axis)


def _cover(wanted: CellMask) -> list[_Cells]:
    """The fewest boxes of cells, a tile's width at most, that cover `wanted` in level strips."""
    rows = [
        int.from_bytes(np.packbits(row, bitorder="little").tobytes(), "little") for row in wanted
    ]
    spans = cache(_spans)  # Strips of different heights often reach the same columns.
    best: list[list[_Cells]] = [[]]  # The cover of the first 0, 1, 2... rows.
    for end, row in enumerate(rows, start=1):
        starts = range(end - 1, max(end - _CELLS_PER_TILE, 0) - 1, -1) if row else [end - 1]
        strips = zip(starts, map(spans, accumulate((rows[y] for y in starts), or_)), strict=True)
        start, strip = min(strips, key=lambda each: len(best[each[0]]) + len(each[1]))
        best.append(best[start] + [(x0, start, x1, end) for x0, x1 in strip])
    return best[-1]


def _spans(columns: int) -> list[tuple[int, int]]:
    """Cover a row, held as the bits of an integer, from the left. No other cover is smaller."""
    spans = []
    while columns:
        start = (columns & -columns).bit_length() - 1
        taken = columns & ((1 << (start + _CELLS_PER_TILE)) - 1)
        spans.append((start, taken.bit_length()))
        columns ^= taken
    return spans
