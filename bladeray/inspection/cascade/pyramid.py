"""The scales at which the proposer sees a photo, and its tiles joined into one map for each."""

from collections.abc import Iterable

import cv2
import numpy as np

from bladeray.inspection.cascade.regions import STRIDE_PX, Floats, HeatMap
from bladeray.inspection.tiling import Tiles
from bladeray.models.cascade.folder import TILE_PX

_FINEST_PX = 3000
"""A photo's long side is halved until it is no more than this."""
_COARSEST_PX, _UNTILED_PX = 300, 640
_STEPS = np.arange(1, TILE_PX // STRIDE_PX + 1, dtype=np.uint8)
_DEPTH = np.minimum.outer(*[np.minimum(_STEPS, _STEPS[::-1])] * 2)
"""How far each cell of a tile's map lies from its edge, counting from 1."""


def tile_sides_px(size_px: tuple[int, int], finest_px: int | None = None) -> list[int]:
    """The side of each level's tiles in the photo, finest first. 0 gives one coarse level."""
    long_px = max(size_px)
    if finest_px == 0:
        return [min(max(long_px * TILE_PX // _UNTILED_PX, TILE_PX), long_px)]
    sides_px = [min(finest_px or TILE_PX, long_px)]
    while finest_px is None and long_px * TILE_PX / sides_px[0] > _FINEST_PX:
        sides_px[0] *= 2
    while long_px * TILE_PX / sides_px[-1] >= 2 * _COARSEST_PX:
        sides_px.append(2 * sides_px[-1])
    return sides_px


def stitched(
    outputs: Iterable[Floats], tiles_px: Tiles, side_px: int, size_px: tuple[int, int]
) -> HeatMap:
    """Where tiles overlap, each cell comes from the one that saw most around it."""
    cell_px = STRIDE_PX * side_px / TILE_PX
    columns, rows = np.ceil(np.divide(size_px, cell_px)).astype(int)
    outputs = [np.asarray(each, np.float32) for each in outputs]
    probabilities = np.zeros((len(outputs[0]), rows, columns), np.float32)
    probabilities[0] = 1
    best = np.zeros((rows, columns), np.uint8)
    cells = (tiles_px / cell_px).round().astype(int).tolist()
    for output, (x0, y0, x1, y1) in zip(outputs, cells, strict=True):
        height, width = (
            min(y1, rows, y0 + len(_DEPTH)) - y0,
            min(x1, columns, x0 + len(_DEPTH)) - x0,
        )
        if min(height, width) < 1:
            continue
        window, own = np.s_[y0 : y0 + height, x0 : x0 + width], np.s_[:height, :width]
        is_deeper = (_DEPTH[own] > best[window]).view(np.uint8)
        np.maximum(best[window], _DEPTH[own], out=best[window])
        # NumPy's masked copy is several times slower.
        for seen, joined in zip(output[:, *own], probabilities[:, *window], strict=True):
            cv2.copyTo(seen, is_deeper, joined)
    return HeatMap(probabilities, np.full(2, cell_px, np.float32))
