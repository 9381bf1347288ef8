"""A photo as a measuring instrument: its scale, and where on the rotor its pixels lie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import cv2
import numpy as np
from numpy.typing import ArrayLike

from bladeray.inspection.result import Box, Inspection, Outline
from bladeray.photo.pose import Pose, Vectors, offset_m
from bladeray.report.evidence import Evidence, unpack
from bladeray.report.record import PhotoRecord
from bladeray.report.spots import Spot, spots_of
from bladeray.report.verdicts import Review
from bladeray.sources.assignment.turbine import Turbine

Span = tuple[float, float]
"""The nearest and farthest distance from the hub, in metres."""

_NEAREST_BLADE_M, _FARTHEST_BLADE_M = 1.0, 60.0
_WIDEST_MISS_M = 2.0
_OUTLINE_MARGIN_SHARE = 0.01
"""Of the photo's long side. A blade's outline is drawn a little inside its edge."""
_USUAL_REACH_M = 3.0
"""How far each way a photo is taken to see, where a manifest gives its place and no scale."""
_OVERHANG_DIAMETERS = 0.045
"""How far ahead of the tower a hub usually sits. Registries give neither this nor the heading."""


@dataclass(frozen=True, slots=True, eq=False)
class Shot:
    record: PhotoRecord
    inspection: Inspection
    evidence: Evidence
    spots: Sequence[Spot]
    number: int
    """In the order of flight."""
    pose: Pose | None
    range_m: float | None
    """To the blade, in the middle of the frame."""
    turbine: Turbine | None = None
    """Set where distances from the hub can be measured."""

    @property
    def fault(self) -> str | None:
        return self.evidence.quality.fault if self.evidence.quality else None

    @property
    def aim_m(self) -> Vectors | None:
        """The point on the blade in the middle of the frame."""
        if not (self.pose and self.range_m):
            return None
        return self.pose.position_m + self.pose.axes[2] * self.range_m

    def range_at_m(self, box_px: Box | None) -> float | None:
        """The laser says nothing about a box that lies on another blade than its spot."""
        if box_px is None or len(self.inspection.blades_px) < 2:
            return self.range_m
        on_it = any(_holds(blade, centre_of(box_px)) for blade in _lasered(self.inspection))
        return self.range_m if on_it else None

    def mm_per_px(self, box_px: Box | None = None) -> float | None:
        range_m, focal_length_px = self.range_at_m(box_px), self.inspection.camera.focal_length_px
        from_laser = 1000 * range_m / focal_length_px if range_m and focal_length_px else None
        return self.record.placement.mm_per_px or from_laser

    def radii_m(self, box_px: Box, points_px: ArrayLike) -> Vectors | None:
        """Of points in a box, taking the blade to face the camera at the laser's distance."""
        if not (self.pose and self.turbine and (range_m := self.range_at_m(box_px))):
            return None
        return _radii_m(self.pose.position_m + self.pose.rays(points_px) * range_m, self.turbine)

    def span_m(self, box_px: Box, outline_px: Outline | None = None) -> Span | None:
        if self.turbine is None:
            return None
        grid = np.mgrid[box_px[0] : box_px[2] : 7j, box_px[1] : box_px[3] : 7j].reshape(2, -1).T
        if (radii_m := self.radii_m(box_px, outline_px or grid)) is None:
            return None
        tip_m = (self.turbine.rotor_diameter_m or np.inf) / 2
        return float(min(radii_m.min(), tip_m)), float(min(radii_m.max(), tip_m))

    def covered_m(self) -> Span | None:
        """The stretch of blade that the photo shows."""
        if (listed_m := self.record.placement.radius_m) is not None:
            long_px = max(self.inspection.width_px, self.inspection.height_px)
            mm_per_px = self.mm_per_px()
            reach_m = long_px * mm_per_px / 2000 if mm_per_px else _USUAL_REACH_M
            return max(listed_m - reach_m, 0), listed_m + reach_m
        blades_px = _lasered(self.inspection) or self.inspection.blades_px
        return joined([self.span_m(blade) for blade in blades_px])


def shots_of(records: Sequence[PhotoRecord], turbine: Turbine | None, review: Review) -> list[Shot]:
    """The photos that a model looked at, in the order of flight."""
    seen = [
        (record, record.inspection)
        for record in records
        if record.inspection and record.status in ("inspected", "no_blade")
    ]
    seen.sort(key=lambda each: (each[1].camera.taken_at or datetime.max, _natural(each[0].path)))
    origin = None
    if turbine and turbine.latitude is not None and turbine.longitude is not None:
        origin = (turbine.latitude, turbine.longitude)
    hub = turbine if turbine and origin and turbine.hub_height_m else None
    shots = []
    for number, (record, inspection) in enumerate(seen):
        camera = inspection.camera
        if origin is None and camera.latitude is not None and camera.longitude is not None:
            origin = (camera.latitude, camera.longitude)
        pose, evidence = origin and _pose(inspection, origin), unpack(record.evidence)
        spots = spots_of(record.digest, inspection.findings, review.by_photo.get(record.digest, ()))
        shots.append(Shot(record, inspection, evidence, spots, number, pose, _range_m(inspection)))
    shots = [replace(s, range_m=_checked_range_m(s, shots)) for s in shots]
    return [replace(s, turbine=hub) if hub and _on_rotor(s, hub) else s for s in shots]


def joined(spans: Sequence[Span | None]) -> Span | None:
    known = [span for span in spans if span]
    return (min(each[0] for each in known), max(each[1] for each in known)) if known else None


def centre_of(box_px: Box) -> tuple[float, float]:
    return (box_px[0] + box_px[2]) / 2, (box_px[1] + box_px[3]) / 2


def _natural(path: str) -> tuple[str, int, str]:
    """Puts 9.jpg before 10.jpg."""
    return path.rpartition("/")[0], len(path), path


def _pose(inspection: Inspection, origin: tuple[float, float]) -> Pose | None:
    camera = inspection.camera
    if (
        camera.latitude is None
        or camera.longitude is None
        or camera.relative_altitude_m is None
        or camera.yaw_deg is None
        or camera.pitch_deg is None
        or camera.focal_length_px is None
    ):
        return None
    east_m, north_m = offset_m(camera.latitude, camera.longitude, origin)
    return Pose(
        np.array([east_m, north_m, camera.relative_altitude_m]),
        camera.yaw_deg,
        camera.pitch_deg,
        camera.roll_deg or 0,
        camera.focal_length_px,
        inspection.width_px,
        inspection.height_px,
    )


def _range_m(inspection: Inspection) -> float | None:
    range_m = inspection.camera.range_m
    plausible = range_m and _NEAREST_BLADE_M <= range_m <= _FARTHEST_BLADE_M
    return range_m if plausible and _laser_hits_blade(inspection) else None


def _laser_hits_blade(inspection: Inspection) -> bool:
    """A slanting blade fills little of its box, and the laser may pass it and hit the tower."""
    if not inspection.blade_outlines_px:
        return bool(_lasered(inspection))
    middle_px = (inspection.width_px / 2, inspection.height_px / 2)
    margin_px = _OUTLINE_MARGIN_SHARE * max(inspection.width_px, inspection.height_px)
    return any(
        cv2.pointPolygonTest(np.array(outline, np.float32), middle_px, True) > -margin_px
        for outline in inspection.blade_outlines_px
    )


def _lasered(inspection: Inspection) -> list[Box]:
    """The blade boxes that hold the middle of the frame, where the laser points."""
    frame = (0.0, 0.0, float(inspection.width_px), float(inspection.height_px))
    blades = inspection.blades_px or ([frame] if inspection.status == "inspected" else [])
    return [blade for blade in blades if _holds(blade, centre_of(frame))]


def _holds(box_px: Box, point_px: tuple[float, float]) -> bool:
    return box_px[0] <= point_px[0] <= box_px[2] and box_px[1] <= point_px[1] <= box_px[3]


def _checked_range_m(shot: Shot, shots: Sequence[Shot]) -> float | None:
    """The laser's, unless it missed or reached well behind the blade that its neighbours hit."""
    if shot.range_m is None:
        return _range_between_m(shot, shots, beyond=2.5)
    expected_m = _range_between_m(shot, shots, beyond=0)
    return expected_m if expected_m and shot.range_m > expected_m + _WIDEST_MISS_M else shot.range_m


def _range_between_m(shot: Shot, shots: Sequence[Shot], beyond: float) -> float | None:
    """The depth of the line through the laser's two nearest other hits on that side.

    The line is followed past those hits by `beyond` times the distance between them.
    """
    place = shot.record.placement
    if not (shot.pose and place.blade and place.side and shot.inspection.status == "inspected"):
        return None
    nearby = shots[max(shot.number - 3, 0) : shot.number + 4]
    hits_m = [
        other.aim_m
        for other in sorted(nearby, key=lambda each: abs(each.number - shot.number))
        if (other.record.placement.blade, other.record.placement.side) == (place.blade, place.side)
        and other is not shot
        and other.aim_m is not None
    ]
    if len(hits_m) < 2 or np.linalg.norm(hits_m[1] - hits_m[0]) < 2:
        return None
    lines = np.stack([shot.pose.axes[2], hits_m[0] - hits_m[1]], axis=1)
    (range_m, steps), miss, _, _ = np.linalg.lstsq(lines, hits_m[0] - shot.pose.position_m)
    close = len(miss) and miss[0] < _WIDEST_MISS_M**2 and -beyond < steps < 1 + beyond
    return float(range_m) if close and _NEAREST_BLADE_M <= range_m <= _FARTHEST_BLADE_M else None


def _on_rotor(shot: Shot, turbine: Turbine) -> bool:
    """If not, the registry is wrong or the drone took off from elsewhere."""
    if shot.aim_m is None:
        return False
    radius_m = _radii_m(shot.aim_m, turbine)
    tip_m = (turbine.rotor_diameter_m or 2 * (turbine.hub_height_m or 0)) / 2
    return bool(radius_m <= tip_m + 2)


def _radii_m(points_m: Vectors, turbine: Turbine) -> Vectors:
    from_tower_top_m = points_m - (0, 0, turbine.hub_height_m or 0)
    overhang_m = _OVERHANG_DIAMETERS * (turbine.rotor_diameter_m or 0)
    return np.sqrt(((from_tower_top_m**2).sum(axis=-1) - overhang_m**2).clip(min=0))
