"""What the whole frame shows: where the blade is, how dirty it is, and any large damage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.cascade.regions import Floats, HeatMap, Region, filled, regions_in
from bladeray.inspection.turbine_map import TurbineMap, grown, without_holes

_IN_VIEW = 0.88
"""High, as a photo that is wrongly `no_blade` is pointed out and one wrongly passed is not."""
_SURE, _POSSIBLE, _HINT = 0.5, 0.3, 0.1
_FILLING_SHARE = 0.4


@dataclass(frozen=True)
class Leak:
    outline_px: Floats
    box_px: Floats


@dataclass(frozen=True)
class Overview:
    turbine: TurbineMap
    parts: HeatMap
    """The probabilities of background, blade and tower."""
    damage: HeatMap
    dirt: Floats
    reach: Floats
    """From each cell to the four sides of the leak that it lies in, in cells."""

    @classmethod
    def of(cls, outputs: Sequence[Floats], size_px: tuple[int, int]) -> Self:
        """From the frame network's outputs."""
        parts, labels, dirt, presence, reach = outputs
        cell_px = np.divide(size_px, parts.shape[:0:-1]).astype(np.float32)
        blade = _blade(parts, presence.item())
        turbine = TurbineMap(blade, blade | (parts[0] < _SURE), size_px)
        return cls(
            turbine, HeatMap(parts, cell_px), HeatMap(labels, cell_px), dirt[0] * blade, reach
        )

    @cached_property
    def near_blade(self) -> NDArray[np.bool_]:
        """Damage on an edge can lie just outside the mask."""
        wider = cv2.dilate(self.turbine.blade.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
        return self.turbine.blade | (wider & (self.parts.probabilities[2] < _POSSIBLE))

    def leaks(self, label_id: int) -> Iterator[Leak]:
        """The map runs over a leak's sides, so its cells vote on where those are."""
        oil, cell_px = self.damage.probabilities[label_id], self.damage.cell_px
        for region in regions_in(self.damage, [label_id], self.near_blade):
            rows, columns = np.nonzero(filled(region.outline_px / cell_px, oil.shape))
            if len(rows):
                centres = np.tile(np.column_stack([columns, rows]) + 0.5, 2)
                reach = self.reach[:, rows, columns].T
                # A cell knows best where the sides near it are.
                weights = (oil[rows, columns, None] ** 4 + 1e-9) / (reach + 0.5) ** 2
                box = np.average(centres + reach * (-1, -1, 1, 1), axis=0, weights=weights)
                box_px = (box * np.tile(cell_px, 2)).astype(np.float32)
                yield Leak(region.outline_px.clip(box_px[:2], box_px[2:]), box_px)

    def dirty_region(self) -> Region | None:
        """The largest, since dirt is one finding however it is spread."""
        heat = HeatMap(np.stack([1 - self.dirt, self.dirt]), self.damage.cell_px)
        return next(regions_in(heat, [1], edge=0.3, peak=0.4), None)


def _blade(parts: Floats, presence: float) -> NDArray[np.bool_]:
    _, blade, tower = parts
    possible = (blade > _POSSIBLE) & (blade > tower)
    if presence < _IN_VIEW:
        return np.zeros_like(possible)
    found = grown(blade > _SURE, within=possible)
    if not found.any():
        hint = blade > _HINT  # Blades seen edge-on are thinner than a cell.
        found = grown(hint, within=hint)
    if found.mean() > _FILLING_SHARE:  # With no edge in view, plain paint is taken in part for sky.
        hull = cv2.convexHull(cv2.findNonZero(found.astype(np.uint8)))
        found = (cv2.fillConvexPoly(found.astype(np.uint8), hull, (1,)) > 0) & (tower < _SURE)
    # Damage can look like anything, but what a blade surrounds is part of it.
    return without_holes(found)
