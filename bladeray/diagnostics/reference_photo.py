"""A drawn blade with bold defects, whose classes and places are known without any model."""

from functools import cache
from typing import NamedTuple

import numpy as np
import simplejpeg

from bladeray.datasets.farm.marks import mark_of
from bladeray.datasets.farm.scenery import draw_scenery
from bladeray.datasets.farm.shape import UP, BladeSide
from bladeray.datasets.farm.surface import Light, paint_blade, points_in_view
from bladeray.datasets.farm.truth import DrawnDefect
from bladeray.inspection.result import Box
from bladeray.photo.pose import Pose

_SIZE_PX, _FOCAL_LENGTH_PX, _RANGE_M = (1280, 960), 1280, 6.5
_MIDDLE_RADIUS_M, _LENGTH_M = 9.0, 0.9
_OFFSETS_M = {"crack": -1.5, "lightning": 0.0, "paint_off": 1.5}
"""Along the blade, from the photo's middle."""
_SEED = 2


class ReferencePhoto(NamedTuple):
    jpeg: bytes
    defects_px: dict[str, Box]
    """By class."""


@cache
def reference_photo() -> ReferencePhoto:
    upwind = np.array([1.0, 0.0, 0.0])
    side = BladeSide.of(upwind, 8, "PS")
    along, _, out = side.axes
    yaw_deg, pitch_deg = np.degrees([np.arctan2(-out[0], -out[1]), np.arcsin(-out[2])]).tolist()
    position_m = side.hub_m + along * _MIDDLE_RADIUS_M + out * _RANGE_M
    pose = Pose(position_m, yaw_deg, pitch_deg, 0, _FOCAL_LENGTH_PX, *_SIZE_PX)
    defects = [_defect(*each) for each in _OFFSETS_M.items()]
    pixels = draw_scenery(pose, np.zeros(3), [], upwind)
    paint_blade(pixels, pose, side, defects, Light(out * 0.8 + UP * 0.6, 1.0), seed=0)
    boxes_px: dict[str, Box] = {}
    for defect in defects:
        points_px = points_in_view(pose, side, defect)
        (x0, y0), (x1, y1) = points_px.min(axis=0).tolist(), points_px.max(axis=0).tolist()
        boxes_px[defect.label] = x0, y0, x1, y1
    jpeg = simplejpeg.encode_jpeg(pixels.clip(0, 255).astype(np.uint8, order="C"), quality=92)
    return ReferencePhoto(jpeg, boxes_px)


def _defect(label: str, offset_m: float) -> DrawnDefect:
    size_m = _LENGTH_M, _LENGTH_M * mark_of(label, _SEED).aspect
    return DrawnDefect(label, "", "", "PS", label, _MIDDLE_RADIUS_M + offset_m, *size_m, 0, _SEED)
