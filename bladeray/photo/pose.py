"""A pinhole camera in metres east, north and up of some origin."""

from dataclasses import dataclass
from functools import cached_property
from math import cos, radians, sin

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vectors = NDArray[np.float64]

_EQUATOR_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 0.00669438


def metres_per_degree(latitude: float) -> tuple[float, float]:
    """Eastwards and northwards, on the WGS 84 ellipsoid."""
    squash = 1 - _ECCENTRICITY_SQUARED * sin(radians(latitude)) ** 2
    across_m = radians(_EQUATOR_RADIUS_M) / squash**0.5
    return across_m * cos(radians(latitude)), across_m * (1 - _ECCENTRICITY_SQUARED) / squash


def offset_m(latitude: float, longitude: float, origin: tuple[float, float]) -> tuple[float, float]:
    """East and north of a nearby origin, which is a latitude and a longitude."""
    east_m, north_m = metres_per_degree(origin[0])
    return ((longitude - origin[1] + 180) % 360 - 180) * east_m, (latitude - origin[0]) * north_m


@dataclass(frozen=True, eq=False)
class Pose:
    """Angles are a DJI gimbal's: yaw clockwise from north, pitch upwards, roll right side down."""

    position_m: Vectors
    yaw_deg: float
    pitch_deg: float
    roll_deg: float
    focal_length_px: float
    width_px: int
    height_px: int

    @cached_property
    def axes(self) -> Vectors:
        """Rows: the photo's right, its down, and the direction of view."""
        yaw, pitch, roll = map(radians, (self.yaw_deg, self.pitch_deg, self.roll_deg))
        ahead = np.array([sin(yaw) * cos(pitch), cos(yaw) * cos(pitch), sin(pitch)])
        right = np.array([cos(yaw), -sin(yaw), 0])
        down = np.array([sin(yaw) * sin(pitch), cos(yaw) * sin(pitch), -cos(pitch)])
        rolled = (right * cos(roll) + down * sin(roll), down * cos(roll) - right * sin(roll))
        return np.array([*rolled, ahead])

    def rays(self, points_px: ArrayLike) -> Vectors:
        """For each x and y, the step that goes one metre deeper into the photo."""
        sideways = (np.asarray(points_px) - self._centre_px) / self.focal_length_px
        return sideways @ self.axes[:2] + self.axes[2]

    def project(self, points_m: ArrayLike) -> tuple[Vectors, Vectors]:
        """Where points appear in the photo, and their depth, which is negative behind it."""
        local = (np.asarray(points_m) - self.position_m) @ self.axes.T
        depths_m = local[..., 2]
        scale = self.focal_length_px / depths_m[..., None].clip(min=1e-3)
        return local[..., :2] * scale + self._centre_px, depths_m

    @property
    def _centre_px(self) -> tuple[float, float]:
        return self.width_px / 2, self.height_px / 2
