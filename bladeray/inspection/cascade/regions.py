"""From a map of probabilities to the regions that may be damage."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.boxes import Boxes

Floats = NDArray[np.float32]

STRIDE_PX = 4
"""Of a map, in the pixels that its network saw."""
_MOST_IN_A_MAP = 60
_ROUNDING = 0.02
"""By which a cell's probabilities may add up to more than 1, in half precision."""
_FINE_CELLS = 96
"""A region is enlarged towards this many cells a side before its outline is traced."""


@dataclass(frozen=True)
class HeatMap:
    """What a network made of the photo at one scale."""

    probabilities: Floats
    """Labels x rows x columns, with sound blade first."""
    cell_px: Floats
    """A cell's width and height in the photo."""

    def over(self, region: "Region") -> Floats:
        """The labels' probabilities in the more damaged half of a region."""
        _, rows, columns = self.probabilities.shape
        corners = (region.box_px.reshape(2, 2) / self.cell_px).astype(int).tolist()
        (x0, y0), (x1, y1) = (
            (min(max(x, 0), columns - 1), min(max(y, 0), rows - 1)) for x, y in corners
        )
        cells = region.outline_px / self.cell_px - (x0, y0)
        inside = filled(cells, (y1 + 1 - y0, x1 + 1 - x0)).view(bool)
        window = self.probabilities[:, y0 : y1 + 1, x0 : x1 + 1]
        return _core_mean(window, window[0], inside if inside.any() else ~inside)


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
        xs, ys = self.hull_px.T.tolist()
        return np.array([min(xs), min(ys), max(xs), max(ys)], self.outline_px.dtype)

    @cached_property
    def hull_px(self) -> Floats:
        """It has the outline's extent, in far fewer points."""
        return hull_of(self.outline_px)

    @cached_property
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
    others = [each for each in range(1, len(heat.probabilities)) if each not in label_ids]
    for area in _areas(heat, label_ids, where, edge, peak):
        x0, y0 = max(area.xs.min() - 1, 0), max(area.ys.min() - 1, 0)
        window = np.s_[y0 : area.ys.max() + 2, x0 : area.xs.max() + 2]
        probabilities = heat.probabilities[:, *window]
        plane = _together(probabilities, label_ids)
        if where is not None:
            plane *= where[window]
        inside = np.zeros(plane.shape, bool)
        inside[area.ys - y0, area.xs - x0] = True
        own = plane * (inside | (plane <= edge))
        sound = probabilities[0] + _together(probabilities, others) if others else probabilities[0]
        core = _core_mean(probabilities, sound, inside)
        core[0] += core[others].sum()
        core[others] = 0
        worst_y, worst_x = divmod((cv2.blur(own, (9, 9)) * inside).argmax(), own.shape[1])
        yield Region(
            ((_traced(own, edge) + np.array([x0, y0])) * heat.cell_px).astype(np.float32),
            core,
            ((worst_x + x0 + 0.5, worst_y + y0 + 0.5) * heat.cell_px).astype(np.float32),
            max(heat.cell_px.tolist()) / STRIDE_PX,
            len(area.xs),
        )


class _Area(NamedTuple):
    ys: NDArray[np.int64]
    xs: NDArray[np.int64]


def _areas(
    heat: HeatMap,
    label_ids: Sequence[int],
    where: NDArray[np.bool_] | None,
    edge: float,
    peak: float,
) -> Iterator[_Area]:
    """Strongest first. Nearly all of a map is sound, so only the other cells are worked on."""
    cells = np.flatnonzero(heat.probabilities[0] < 1 - edge + _ROUNDING)
    planes = heat.probabilities.reshape(len(heat.probabilities), -1)
    together = _together(planes.take(cells, axis=1), label_ids)
    ys, xs = np.divmod(cells, heat.probabilities.shape[2])
    passing = together > edge if where is None else (together > edge) & where[ys, xs]
    ys, xs, together = ys[passing], xs[passing], together[passing]
    if not (strong := together > peak).any():
        return
    at = ys - ys[0], xs - xs.min()
    marked = np.zeros((at[0][-1] + 1, at[1].max() + 1), np.uint8)
    marked[at] = 1
    count, labelled = cv2.connectedComponents(marked)
    ids = np.asarray(labelled, np.int32)[at]
    mass = np.bincount(ids[strong], together[strong] ** 4, count)
    for number in np.argsort(-mass, kind="stable")[: min(np.count_nonzero(mass), _MOST_IN_A_MAP)]:
        own = ids == number
        yield _Area(ys[own], xs[own])


def _together(probabilities: Floats, label_ids: Sequence[int]) -> Floats:
    return probabilities[list(label_ids)].sum(axis=0)


def damage_log_odds(probabilities: Floats) -> float:
    sound = min(max(float(probabilities[0]), 0.01), 0.99)
    return math.log((1 - sound) / sound)


def hull_of(points: Floats) -> Floats:
    return np.asarray(cv2.convexHull(points.astype(np.float32))[:, 0], np.float32)


def filled(outline: Floats, shape: tuple[int, int]) -> NDArray[np.uint8]:
    """1 in each cell that the outline covers."""
    canvas = np.zeros(shape, np.uint8)
    cv2.fillPoly(canvas, [((outline - 0.5) * 16).round().astype(np.int32)], (1,), cv2.LINE_8, 4)
    return canvas


def _traced(plane: Floats, edge: float) -> Floats:
    """The outline, in cells, between whose centres the probability is interpolated."""
    times = min(max(_FINE_CELLS // max(plane.shape), 1), 8)
    fine = cv2.resize(plane, None, fx=times, fy=times, interpolation=cv2.INTER_LINEAR)
    contours, _ = cv2.findContours(
        (fine > edge).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    points = np.concatenate(contours or [np.zeros((1, 1, 2), np.int32)])[:, 0]
    if len(contours) != 1 or cv2.contourArea(contours[0]) < 4:
        corners = points[:, None] + np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.int32)
        return (cv2.convexHull(corners.reshape(-1, 2))[:, 0] / times).astype(np.float32)
    return ((points + 0.5) / times).astype(np.float32)


def _core_mean(probabilities: Floats, sound: Floats, inside: NDArray[np.bool_]) -> Floats:
    """Each label's mean in the cells `inside` that are no more `sound` than their median."""
    values = sound[inside]
    values.partition(middle := (len(values) - 1) // 2)
    core = (sound <= values[middle]) & inside
    sums = np.einsum("lyx,yx->l", probabilities, core.astype(np.float32))
    return sums / np.float32(np.count_nonzero(core))
