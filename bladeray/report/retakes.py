"""Whether some photos show the place of another, judged from the cameras' poses alone."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from math import cos, radians

import numpy as np

from bladeray.report.geometry import Shot

_USUAL_RANGE_M = 10.0
_LEAST_COSINE = cos(radians(30))
_LONGEST_FLIGHT = timedelta(minutes=30)


class Retakes:
    def __init__(self, usable: Sequence[Shot]) -> None:
        poses = [shot.pose for shot in usable if shot.pose]
        self._all_have_poses = len(poses) == len(usable)
        self._positions_m = np.reshape([pose.position_m for pose in poses], (-1, 3))
        self._axes = np.reshape([pose.axes for pose in poses], (-1, 3, 3))
        self._frames = np.reshape(
            [np.divide((pose.width_px, pose.height_px), pose.focal_length_px) for pose in poses],
            (-1, 2),
        )
        times = (shot.inspection.camera.taken_at for shot in usable)
        self._latest = max(filter(None, times), default=datetime.min)

    def show(self, failed: Shot) -> bool | None:
        """Whether one looks the same way from about as far, with its aim in the middle half of the
        frame. None where the poses cannot tell."""
        if (pose := failed.pose) is None:
            return None
        range_m = failed.range_m or _USUAL_RANGE_M
        aim_m = pose.position_m + pose.axes[2] * range_m
        local_m = np.einsum("nij,nj->ni", self._axes, aim_m - self._positions_m)
        depths_m = local_m[:, 2]
        if np.any(
            (self._axes[:, 2] @ pose.axes[2] > _LEAST_COSINE)
            & (range_m / 2 < depths_m)
            & (depths_m < range_m * 2)
            & (np.abs(local_m[:, :2]) < self._frames * depths_m[:, None] / 4).all(axis=1)
        ):
            return True
        # By a later flight the rotor may have turned, and GPS drifts by metres.
        then = failed.inspection.camera.taken_at
        is_reflown = then and self._latest - then > _LONGEST_FLIGHT
        return False if self._all_have_poses and not is_reflown else None
