"""Where the turbine is in a photo, from the blade mask's probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bladeray.inspection.boxes import Boxes
from bladeray.inspection.result import Outline

CellMask = NDArray[np.bool_]
"""A grid of any size, stretched over the whole photo."""

_SURE = 0.5
_POSSIBLE = 0.2
_PLAIN_BLADE_SHARE = 0.005
"""With less in plain sight, a hint has all the photo searched: the mask misses edge-on blades."""
_LEAST_SHARE_OF_PHOTO = 0.0005
_LEAST_SHARE_OF_LARGEST = 0.03
"""A region much smaller than the largest is a turbine in the distance, or a stray patch."""
_BITE_SHARE = 0.06
_CLOSE_UP_SHARE = 0.4


@dataclass(frozen=True)
class TurbineMap:
    blade: CellMask
    """What is or may be blade."""
    turbine: CellMask
    """What is or may be blade, hub, nacelle or tower."""
    size_px: tuple[int, int]
    """The photo's width and height."""

    @classmethod
    def from_probabilities(
        cls, probabilities: NDArray[np.float32], size_px: tuple[int, int]
    ) -> Self:
        """`probabilities` holds a plane each for background, blade and tower."""
        if (probabilities[1] > _SURE).mean() < _PLAIN_BLADE_SHARE:
            hint = probabilities[1] > _POSSIBLE
            if (hint := grown(hint, within=hint)).any():
                return cls(hint, np.ones_like(hint), size_px)
        solid = 1 - probabilities[0]
        turbine = grown(solid > _SURE, within=solid > _POSSIBLE)
        blade = turbine & (probabilities[1] > _POSSIBLE * solid)
        # Damage can look like anything, but what a blade surrounds is part of it.
        blade = without_holes(grown(blade, within=blade))
        return cls(blade, without_holes(turbine), size_px)

    @property
    def searched(self) -> CellMask:
        """What tiles must cover: blades and all that adjoins them, as a root looks like a tower."""
        return grown(self.blade, within=self.turbine | self.blade)

    def scored_at(self, x_px: NDArray[np.floating], y_px: NDArray[np.floating]) -> CellMask:
        """Whether unusual spots are sought at each crossing of these columns and rows."""
        (width_px, height_px, *_), (rows, columns) = self._cell_px(), self.blade.shape
        y = (y_px / height_px).astype(int).clip(max=rows - 1)
        x = (x_px / width_px).astype(int).clip(max=columns - 1)
        return self._mended_blade[np.ix_(y, x)]

    @cached_property
    def _mended_blade(self) -> CellMask:
        """The mask takes a bite out of an edge for background, and so too parts of a close-up."""
        blade = self.blade.astype(np.uint8)
        if blade.mean() > _CLOSE_UP_SHARE:
            cv2.fillConvexPoly(blade, cv2.convexHull(cv2.findNonZero(blade)), (1,))
        reach = max(1, round(_BITE_SHARE * len(self.blade)))
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
        closed = cv2.morphologyEx(blade, cv2.MORPH_CLOSE, disc)
        return cv2.dilate(closed, np.ones((3, 3), np.uint8)) > 0

    def blade_boxes_px(self) -> Boxes:
        regions = ndimage.find_objects(ndimage.label(self.blade, np.ones((3, 3)))[0])
        cells = np.array([[x.start, y.start, x.stop, y.stop] for y, x in regions]).reshape(-1, 4)
        return (cells * self._cell_px()).astype(np.float32)

    def blade_outlines_px(self) -> tuple[Outline, ...]:
        """Through the middles of each blade's outermost cells."""
        blade = self.blade.astype(np.uint8)
        contours, _ = cv2.findContours(blade, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cells = (cv2.approxPolyDP(each, 0.8, closed=True).reshape(-1, 2) for each in contours)
        corners_px = (((each + 0.5) * self._cell_px()[:2]).round().tolist() for each in cells)
        return tuple(tuple((x, y) for x, y in each) for each in corners_px)

    def touches_blade(self, boxes_px: Boxes) -> NDArray[np.bool_]:
        return self._touches(self.blade, boxes_px, slack_cells=0)

    def touches_turbine(self, boxes_px: Boxes) -> NDArray[np.bool_]:
        """Roughly, as a defect on a blade's edge or thin tip may lie just outside the mask."""
        return self._touches(self.turbine, boxes_px, slack_cells=3)

    def _touches(self, region: CellMask, boxes_px: Boxes, slack_cells: int) -> NDArray[np.bool_]:
        cells = boxes_px / self._cell_px()
        cells = np.hstack(
            [np.floor(cells[:, :2]) - slack_cells, np.ceil(cells[:, 2:]) + slack_cells]
        )
        spans = cells.clip(min=0).astype(int)
        return np.array([region[y0:y1, x0:x1].any() for x0, y0, x1, y1 in spans], bool)

    def _cell_px(self) -> NDArray[np.float64]:
        return np.tile(np.divide(self.size_px, self.blade.shape[::-1]), 2)


def without_holes(region: CellMask) -> CellMask:
    """As SciPy's `binary_fill_holes`, which takes many passes."""
    flooded = cv2.copyMakeBorder(region.astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.floodFill(flooded, None, (0, 0), (2,))
    return flooded[1:-1, 1:-1] != 2


def grown(seeds: CellMask, within: CellMask) -> CellMask:
    """The connected parts of `within` that hold a fair number of seeds."""
    parts, count = ndimage.label(within, np.ones((3, 3)))
    sizes = np.bincount(parts[seeds & within], minlength=count + 1)
    least = max(_LEAST_SHARE_OF_PHOTO * seeds.size, _LEAST_SHARE_OF_LARGEST * sizes.max())
    return (sizes >= least)[parts]
