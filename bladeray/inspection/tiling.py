"""Few tiles that cover the blade.

The photo is cut into strips, and each strip gets only the tiles that its piece of blade needs,
wherever they fall. Dynamic programming picks the cuts, for both directions of strip.
"""

import math
from operator import add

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

_Strip = tuple[int, int]
"""Its first row of cells, and the row after its last."""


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
    (count, across), (count_down, down) = _best_strips(wanted), _best_strips(wanted.T)
    if count <= count_down:
        covered_px = _boxes(wanted, across) * cell_px
    else:
        covered_px = _boxes(wanted.T, down)[..., ::-1] * cell_px
    sides = np.minimum(side_px, size)
    corners = (covered_px.mean(axis=1) - sides / 2).round().clip(0, size - sides).astype(np.int64)
    corners = np.array(sorted({(x, y) for x, y in corners.tolist()}), np.int64).reshape(-1, 2)
    return np.hstack([corners, corners + sides])


def _regridded(region: CellMask, axis: int, cells: float) -> CellMask:
    """Resample one axis so that a new cell is set if it meets any old cell that is."""
    old = region.shape[axis]
    edges = np.arange(math.ceil(cells) + 1) * old / cells
    first, last = np.floor(edges[:-1]).astype(int), np.ceil(edges[1:]).astype(int).clip(max=old)
    return np.logical_or.reduceat(region, first, axis) | region.take(last - 1, axis)


def _best_strips(wanted: CellMask) -> tuple[int, list[_Strip]]:
    """The fewest tiles that cover `wanted` in level strips, and those strips."""
    fewest, heights = [0], [0]  # For the first 0, 1, 2... rows.
    for by_height in _tile_counts(wanted).T.tolist():
        totals = [*map(add, by_height, reversed(fewest))]
        fewest.append(min(totals))
        heights.append(totals.index(fewest[-1]) + 1)
    strips, end = [], len(wanted)
    while fewest[end]:
        strips.append((end - heights[end], end))
        end -= heights[end]
    return fewest[-1], strips


def _tile_counts(wanted: CellMask) -> NDArray[np.int64]:
    """Heights x last rows: how many tiles each strip needs, as `_spans` would lay them."""
    rows, columns = wanted.shape
    # For each strip and column, the first column from there on that is wanted, or else `columns`.
    following = np.full((_CELLS_PER_TILE, rows, columns + _CELLS_PER_TILE + 1), columns, np.int16)
    np.copyto(following[0, :, :columns], np.arange(columns, dtype=np.int16), where=wanted)
    np.minimum.accumulate(following[0, :, ::-1], axis=1, out=following[0, :, ::-1])
    for above in range(1, min(_CELLS_PER_TILE, rows)):
        np.minimum(
            following[above - 1, above:], following[0, :-above], out=following[above, above:]
        )
    strip_starts = np.arange(0, following.size, following.shape[2])
    counts, column = np.zeros_like(strip_starts), following.take(strip_starts)
    while (needs_more := column < columns).any():
        counts += needs_more
        column = following.take(strip_starts + (column + _CELLS_PER_TILE))
    return counts.reshape(_CELLS_PER_TILE, rows)


def _boxes(wanted: CellMask, strips: list[_Strip]) -> NDArray[np.int64]:
    """Tiles x two corners x (column, row), round the cells that each covers."""
    packed = np.packbits(wanted, axis=1, bitorder="little")
    boxes = [
        (x0, start, x1, end)
        for start, end in strips
        for x0, x1 in _spans(int.from_bytes(np.bitwise_or.reduce(packed[start:end]), "little"))
    ]
    return np.array(boxes, np.int64).reshape(-1, 2, 2)


def _spans(columns: int) -> list[tuple[int, int]]:
    """Cover a row, held as the bits of an integer, from the left. No other cover is smaller."""
    spans = []
    while columns:
        start = (columns & -columns).bit_length() - 1
        taken = columns & ((1 << (start + _CELLS_PER_TILE)) - 1)
        spans.append((start, taken.bit_length()))
        columns ^= taken
    return spans
