"""The scales at which the proposer sees a photo, and its tiles joined into one map for each."""

from collections.abc import Iterable

import numpy as np

from bladeray.inspection.cascade.regions import STRIDE_PX, Floats, HeatMap
from bladeray.inspection.tiling import Tiles
from bladeray.models.cascade.folder import TILE_PX

_FINEST_PX = 3000
"""A photo's long side is halved until it is no more than this."""
_COARSEST_PX, _UNTILED_PX = 300, 640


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
    outputs = [*outputs]
    probabilities = np.zeros((len(outputs[0]), rows, columns), np.float32)
    probabilities[0] = 1
    best = np.full((rows, columns), -1, np.int64)
    steps = np.arange(TILE_PX // STRIDE_PX)
    inward = np.minimum(steps, steps[::-1])
    depth = np.minimum(inward[:, None], inward)
    for output, (x0, y0, x1, y1) in zip(
        outputs, (tiles_px / cell_px).round().astype(int), strict=True
    ):
        height, width = min(y1, rows, y0 + len(steps)) - y0, min(x1, columns, x0 + len(steps)) - x0
        window, own = np.s_[y0 : y0 + height, x0 : x0 + width], np.s_[:height, :width]
        np.copyto(probabilities[:, *window], output[:, *own], where=depth[own] > best[window])
        np.maximum(best[window], depth[own], out=best[window])
    return HeatMap(probabilities, np.full(2, cell_px, np.float32))
