"""One finding in one photo, measured."""

from dataclasses import dataclass
from functools import cached_property
from math import hypot, sqrt

import numpy as np

from bladeray.inspection.boxes import ious
from bladeray.inspection.result import Finding, Heat
from bladeray.photo.pose import Vectors
from bladeray.report.appearance import Appearance
from bladeray.report.evidence import CloseUp
from bladeray.report.geometry import Shot, Span, centre_of
from bladeray.report.outlines import length_and_width_px
from bladeray.report.spots import Spot, standing

_WHOLE_BLADE_IOU = 0.7
_BORDER_SHARE = 0.004
# Standard errors, between photos that are taken moments apart.
_RTK_ERROR_M, _GPS_ERROR_M = 0.05, 0.25
_AIM_ERROR_RAD = 0.012
_DEPTH_ERROR_SHARE = 0.06
_USUAL_RANGE_M = 25.0


@dataclass(frozen=True, eq=False)
class Sighting:
    shot: Shot
    spot: Spot
    finding: Finding
    """With the reviewer's label and shape, if they gave any."""
    close_up: CloseUp | None
    whole_blade: bool
    """The box is around the blade in view, so it says nothing of the defect's own size."""

    @property
    def heat(self) -> Heat | None:
        return self.spot.heat_in(self.shot.inspection)

    @property
    def sides_px(self) -> tuple[float, float]:
        x0, y0, x1, y1 = self.finding.box_px
        return max(x1 - x0, 1), max(y1 - y0, 1)

    @cached_property
    def cut_off(self) -> bool:
        x0, y0, x1, y1 = self.finding.box_px
        width, height = self.shot.inspection.width_px, self.shot.inspection.height_px
        return min(x0, y0, width - x1, height - y1) <= _BORDER_SHARE * min(width, height)

    @cached_property
    def appearance(self) -> Appearance | None:
        return Appearance(self.close_up.patch) if self.close_up else None

    @cached_property
    def size_cm(self) -> tuple[float, float] | None:
        """Length and width: the outline's, or else of an ellipse in the box at the marks' slant."""
        if self.whole_blade or not (mm_per_px := self.shot.mm_per_px(self.finding.box_px)):
            return None
        if self.finding.outline_px:
            length_px, width_px = length_and_width_px(self.finding.outline_px)
            return max(length_px, 1) * mm_per_px / 10, max(width_px, 1) * mm_per_px / 10
        x, y = (side * mm_per_px / 10 for side in self.sides_px)
        slant = self.close_up.slant if self.close_up else 0
        mean, spread = (x * x + y * y) / 2, hypot((x * x - y * y) / 2, slant * x * y)
        return sqrt(mean + spread), sqrt(max(mean - spread, 0))

    @cached_property
    def radius_m(self) -> float | None:
        if (listed_m := self.shot.record.placement.radius_m) is not None or self.whole_blade:
            return listed_m
        radii_m = self.shot.radii_m(self.finding.box_px, centre_of(self.finding.box_px))
        return None if radii_m is None else float(radii_m)

    @cached_property
    def span_m(self) -> Span | None:
        return self.shot.span_m(self.finding.box_px, self.finding.outline_px)

    @cached_property
    def whereabouts(self) -> tuple[Vectors, Vectors] | None:
        """A point in space and its covariance, which is long where there is no laser range."""
        if not (pose := self.shot.pose):
            return None
        range_m = self.shot.range_at_m(self.finding.box_px)
        depth_m = range_m or _USUAL_RANGE_M
        ray = pose.rays(centre_of(self.finding.box_px)) * depth_m
        depth_error = ray * (_DEPTH_ERROR_SHARE if range_m else 0.5)
        position_error_m = _RTK_ERROR_M if self.shot.inspection.camera.rtk_fixed else _GPS_ERROR_M
        # Two views of a part each have their centres farther apart than two views of the whole.
        share = 0.25 if self.cut_off or self.whole_blade else 0.12
        sides_m = np.array(self.sides_px) * depth_m / pose.focal_length_px
        extent = pose.axes[:2] * (share * sides_m)[:, None]
        covariance = np.eye(3) * (position_error_m**2 + (_AIM_ERROR_RAD * depth_m) ** 2)
        covariance += np.outer(depth_error, depth_error) + extent.T @ extent
        return pose.position_m + ray, covariance


def sightings_of(shot: Shot, boxes_are_blades: bool) -> list[Sighting]:
    """All but the rejected. Findings that a reviewer merged are one."""
    return [sighting_of(shot, spot, boxes_are_blades) for spot in standing(shot.spots)]


def sighting_of(shot: Shot, spot: Spot, boxes_are_blades: bool) -> Sighting:
    finding = spot.as_reviewed
    whole_blade = boxes_are_blades and spot.number is not None
    if blades_px := shot.inspection.blades_px:
        overlaps = ious(np.array([finding.box_px], np.float32), np.array(blades_px, np.float32))
        whole_blade |= bool(overlaps.max() >= _WHOLE_BLADE_IOU)
    # Erosion along a slanted blade has the blade's box, and its outline still measures it.
    whole_blade &= not (finding.outline_px or spot.is_shaped_by_person)
    return Sighting(shot, spot, finding, spot.close_up_in(shot.evidence), whole_blade)
