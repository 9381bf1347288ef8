"""A parked 52 m rotor. Positions are metres east, north and up of the tower's foot."""

from dataclasses import dataclass
from math import cos, radians, sin

import numpy as np
from numpy.typing import ArrayLike

from bladeray.photo.pose import Vectors

HUB_HEIGHT_M = 55.0
TIP_RADIUS_M = 26.0
ROOT_RADIUS_M = 0.9
OVERHANG_M = 2.6
UP = np.array([0.0, 0.0, 1.0])

_RADII_M = (ROOT_RADIUS_M, 2.0, 3.5, 5.0, 6.5, 12.0, 20.0, 24.2, 25.2, 25.75, TIP_RADIUS_M)
_CHORDS_M = (1.5, 1.5, 2.05, 2.45, 2.5, 2.0, 1.3, 0.88, 0.62, 0.32, 0.02)
_THICKNESSES_M = (1.5, 1.5, 1.6, 1.6, 1.55, 1.3, 0.92, 0.62, 0.45, 0.24, 0.02)


@dataclass(frozen=True, eq=False)
class BladeSide:
    """One of a blade's four faces, on a body whose sections are ellipses."""

    hub_m: Vectors
    axes: Vectors
    """Rows: from hub to tip, across the face, and out of it."""
    edge_on: bool

    @classmethod
    def of(cls, upwind: Vectors, azimuth_deg: float, side: str) -> "BladeSide":
        """The blade is feathered, and hangs straight down at azimuth zero."""
        azimuth = radians(azimuth_deg)
        along = np.cross(UP, upwind) * sin(azimuth) - UP * cos(azimuth)
        flat = np.cross(along, upwind)
        out = {"LE": upwind, "TE": -upwind, "PS": flat, "SS": -flat}[side]
        axes = np.array([along, np.cross(out, along), out])
        return cls(upwind * OVERHANG_M + UP * HUB_HEIGHT_M, axes, side in ("LE", "TE"))

    def half_sizes_m(self, radius_m: ArrayLike) -> tuple[Vectors, Vectors]:
        """Across the face, and out of it."""
        chord, thickness = (
            np.interp(np.asarray(radius_m, float), _RADII_M, sizes) / 2
            for sizes in (_CHORDS_M, _THICKNESSES_M)
        )
        return (thickness, chord) if self.edge_on else (chord, thickness)

    def surface_m(self, radius_m: Vectors, across: Vectors) -> Vectors:
        width, depth = self.half_sizes_m(radius_m)
        local = [radius_m, across * width, np.sqrt(1 - across.clip(-1, 1) ** 2) * depth]
        return self.hub_m + np.stack(local, axis=-1) @ self.axes

    def outline_m(self) -> Vectors:
        """Points around the whole body, a ring of them at each radius."""
        radius_m = np.linspace(ROOT_RADIUS_M, TIP_RADIUS_M, 120)[:, None]
        turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        width, depth = self.half_sizes_m(radius_m)
        local = np.broadcast_arrays(radius_m, width * np.cos(turn), depth * np.sin(turn))
        return self.hub_m + np.stack(local, axis=-1) @ self.axes

    def hit(self, eye_m: Vectors, rays: Vectors) -> tuple[Vectors, Vectors, Vectors, Vectors]:
        """Where rays meet the body: depth, radius, angle from the face's middle, and clearance.

        Clearance is how far inside the silhouette a ray passes, in metres. It is negative outside.
        """
        eye, (along, across, out) = self.axes @ (eye_m - self.hub_m), self.axes @ rays.T
        depth_m = -eye[2] / np.minimum(out, -1e-3)
        # The section depends on the radius, and the radius on the section: twice round is enough.
        for _ in range(2):
            width, depth = self.half_sizes_m(eye[0] + along * depth_m)
            x, y, step_x, step_y = eye[1] / width, eye[2] / depth, across / width, out / depth
            step = np.hypot(step_x, step_y)
            miss = np.abs(x * step_y - y * step_x) / step
            inside = np.sqrt((1 - miss**2).clip(min=0))
            depth_m = (-(x * step_x + y * step_y) / step - inside) / step
        radius_m = eye[0] + along * depth_m
        ends_m = np.minimum(TIP_RADIUS_M - radius_m, radius_m - ROOT_RADIUS_M)
        angle = np.arctan2(x + step_x * depth_m, y + step_y * depth_m)
        return depth_m, radius_m, angle, np.minimum((1 - miss) * width, ends_m)
