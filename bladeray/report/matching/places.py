"""Where a finding of one photo lies in another, and which of that photo's findings are there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from bladeray.inspection.result import Box, Outline
from bladeray.report.matching.landmarks import Floats
from bladeray.report.matching.registration import Points, Registration, Warp, as_xy
from bladeray.report.matching.surface import corners_of

_LEAST_MARGIN_SHARE = 0.003
"""Of a photo's width. No model draws an outline more exactly."""
_MOST_ERROR_SHARE = 0.025
_BORDER_SHARE = 0.004
_MOSTLY = 0.5
_BEARS_OUT_IOU = 0.5


@dataclass(frozen=True, eq=False)
class Extent:
    """A finding's extent in its photo."""

    points_px: Points
    size_px: tuple[int, int]
    """The photo's width and height."""

    @classmethod
    def of(cls, box_px: Box, outline_px: Outline | None, size_px: tuple[int, int]) -> Self:
        points_px = np.array(outline_px or corners_of(box_px), np.float32)
        return cls(points_px.view(np.complex64).ravel(), size_px)

    @cached_property
    def _rectangle(self) -> cv2.typing.RotatedRect:
        return cv2.minAreaRect(as_xy(self.points_px))

    @property
    def centre_px(self) -> complex:
        return complex(*self._rectangle[0])

    @property
    def length_px(self) -> float:
        return max(*self._rectangle[1], 1.0)

    @property
    def cut_off(self) -> bool:
        points_px = as_xy(self.points_px)
        clearance_px = min(points_px.min(), (self.size_px - points_px).min())
        return bool(clearance_px <= _BORDER_SHARE * min(self.size_px))

    @property
    def frame_px(self) -> Points:
        width, height = self.size_px
        return np.array([0, width, complex(width, height), 1j * height])

    def padded(self, margin_px: float) -> Floats:
        """The corners of the least turned rectangle around it."""
        centre, (width, height), turn_deg = self._rectangle
        sides = (width + 2 * margin_px, height + 2 * margin_px)
        return np.asarray(cv2.boxPoints((centre, sides, turn_deg)), np.float32)


class Overlap(NamedTuple):
    """Within what both photos show."""

    iou: float
    of_place: float
    of_other: float
    """The shares of each that the other covers."""


@dataclass(frozen=True, eq=False)
class Place:
    """A finding, carried into another photo."""

    source: Extent
    region: Extent
    registration: Registration
    warp: Warp
    error_px: float

    @classmethod
    def of(cls, source: Extent, registration: Registration, size_px: tuple[int, int]) -> Self:
        warp, error_px = registration.near(source.centre_px)
        return cls(source, Extent(warp(source.points_px), size_px), registration, warp, error_px)

    @property
    def sure(self) -> bool:
        """Whether landmarks alone say where it is, closely enough to look there."""
        return self.registration.sure and self._exact

    @property
    def _exact(self) -> bool:
        leeway_px = max(_MOST_ERROR_SHARE * max(self.region.size_px), self.region.length_px / 4)
        return self.error_px <= leeway_px

    @property
    def share_in_view(self) -> float:
        padded = self.region.padded(self.error_px + 1)
        return _shared(padded, as_xy(self.region.frame_px)) / cv2.contourArea(padded)

    @property
    def slip_px(self) -> float:
        """How far it may be out at worst. Streaks run along a blade, and fix little in that way."""
        return 0 if self.registration.identical else _MOST_ERROR_SHARE * max(self.region.size_px)

    def near_misses(self, others: Sequence[Extent]) -> Iterator[int]:
        """The indices of the regions of about its size that it may have slipped from."""
        for at, other in enumerate(others if self.sure else ()):
            alike = 0.5 < other.length_px / self.region.length_px < 2
            if alike and abs(other.centre_px - self.region.centre_px) < self.slip_px:
                yield at

    def overlaps(self, others: Sequence[Extent]) -> Iterator[tuple[int, Overlap]]:
        """The regions that lie mostly on it or under it, each with its index."""
        margin_px = self.error_px + _LEAST_MARGIN_SHARE * max(self.region.size_px)
        centre_px, reach_px = self.region.centre_px, self.region.length_px + 2 * margin_px
        for at, other in enumerate(others if self._exact else ()):
            if abs(other.centre_px - centre_px) < 0.7 * (reach_px + other.length_px):
                overlap = self._overlap(other, margin_px)
                plain = self.registration.sure or overlap.iou >= _BEARS_OUT_IOU
                if plain and max(overlap.of_place, overlap.of_other) >= _MOSTLY:
                    yield at, overlap

    def _overlap(self, other: Extent, margin_px: float) -> Overlap:
        ours, theirs = self.region.padded(margin_px), other.padded(margin_px)
        if not (shared := _shared(ours, theirs)):
            return Overlap(0, 0, 0)
        own = max(_shared(ours, as_xy(other.frame_px)), shared)
        others = max(_shared(theirs, as_xy(self.warp(self.source.frame_px))), shared)
        return Overlap(shared / (own + others - shared), shared / own, shared / others)


def _shared(first: Floats, second: Floats) -> float:
    return max(float(cv2.intersectConvexConvex(first, second)[0]), 0.0)
