"""From a map of probabilities to the regions that may be damage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.boxes import Boxes

Floats = NDArray[np.float32]

STRIDE_PX = 4
"""Of a map, in the pixels that its network saw."""
_MOST_IN_A_MAP = 60
_FINE_CELLS = 96
"""A region is enlarged towards this many cells a side before its outline is traced."""


@dataclass(frozen=True)
class HeatMap:
    """What a network made of the photo at one scale."""

    probabilities: Floats
    """Labels x rows x columns, with sound blade first."""
    cell_px: Floats
    """A cell's width and height in the photo."""

    def over(self, outline_px: Floats) -> Floats:
        """The labels' probabilities in the more damaged half of an outline."""
        cells = outline_px / self.cell_px
        last = np.array(self.probabilities.shape[:0:-1]) - 1
        (x0, y0), (x1, y1) = np.clip([cells.min(axis=0), cells.max(axis=0)], 0, last).astype(int)
        inside = filled(cells - (x0, y0), (y1 + 1 - y0, x1 + 1 - x0)) > 0
        window = self.probabilities[:, y0 : y1 + 1, x0 : x1 + 1]
        return _core_mean(window[:, inside] if inside.any() else window.reshape(len(window), -1))


@dataclass(frozen=True)
class Region:
    outline_px: Floats
    probabilities: Floats
    """Of each label, in its core."""
    peak_px: Floats
    pixel_px: float
    """How many of the photo's pixels made one of those that the network saw."""
    cells: int

    @cached_property
    def box_px(self) -> Boxes:
        return np.hstack([self.outline_px.min(axis=0), self.outline_px.max(axis=0)])

    @property
    def label_id(self) -> int:
        return 1 + int(self.probabilities[1:].argmax())


def regions_in(
    heat: HeatMap,
    label_ids: Sequence[int],
    where: NDArray[np.bool_] | None = None,
    edge: float = 0.35,
    peak: float = 0.45,
) -> Iterator[Region]:
    """Connected areas of `where` in which these labels together pass `edge`, and reach `peak`."""
    plane = heat.probabilities[list(label_ids)].sum(axis=0)
    if where is not None:
        plane *= where
    count, ids, stats, _ = cv2.connectedComponentsWithStats((plane > edge).astype(np.uint8))
    strong = plane > peak
    mass = np.bincount(ids[strong], plane[strong] ** 4, count)
    others = np.setdiff1d(np.arange(1, len(heat.probabilities)), label_ids)
    for number in np.argsort(-mass, kind="stable")[: min(np.count_nonzero(mass), _MOST_IN_A_MAP)]:
        x, y, width, height, area = stats[number]
        x0, y0 = max(x - 1, 0), max(y - 1, 0)
        window = np.s_[y0 : y + height + 1, x0 : x + width + 1]
        inside = ids[window] == number
        own = plane[window] * (inside | (ids[window] == 0))
        probabilities = heat.probabilities[:, *window][:, inside]
        probabilities[0] += probabilities[others].sum(axis=0)
        probabilities[others] = 0
        worst = np.unravel_index((cv2.blur(own, (9, 9)) * inside).argmax(), own.shape)[::-1]
        yield Region(
            ((_traced(own, edge) + np.array([x0, y0])) * heat.cell_px).astype(np.float32),
            _core_mean(probabilities),
            (np.add(worst, (x0 + 0.5, y0 + 0.5)) * heat.cell_px).astype(np.float32),
            float(heat.cell_px.max()) / STRIDE_PX,
            int(area),
        )


def filled(outline: Floats, shape: tuple[int, int]) -> NDArray[np.uint8]:
    """1 in each cell that the outline covers."""
    canvas = np.zeros(shape, np.uint8)
    cv2.fillPoly(canvas, [((outline - 0.5) * 16).round().astype(np.int32)], (1,), cv2.LINE_8, 4)
    return canvas


def _traced(plane: Floats, edge: float) -> Floats:
    """The outline, in cells, between whose centres the probability is interpolated."""
    times = int(np.clip(_FINE_CELLS // max(plane.shape), 1, 8))
    fine = cv2.resize(plane, None, fx=times, fy=times, interpolation=cv2.INTER_LINEAR)
    contours, _ = cv2.findContours(
        (fine > edge).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    points = np.vstack(contours or [np.zeros((1, 1, 2), np.int32)])[:, 0]
    if len(contours) != 1 or cv2.contourArea(contours[0]) < 4:
        corners = points[:, None] + np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.int32)
        return (cv2.convexHull(corners.reshape(-1, 2))[:, 0] / times).astype(np.float32)
    return ((points + 0.5) / times).astype(np.float32)


def _core_mean(probabilities: Floats) -> Floats:
    """Of labels x cells."""
    sound = probabilities[0]
    return probabilities[:, sound <= np.median(sound)].mean(axis=1)
