"""A picture with a label for each pixel."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.drawing.shapes import log_uniform
from bladeray.inspection.network_io import resized

BACKGROUND, BLADE, TOWER = range(3)
"""The values of `Scene.parts`. The nacelle and the hub count as tower."""


@dataclass(frozen=True)
class Scene:
    pixels: NDArray[np.uint8]
    parts: NDArray[np.uint8]
    labels: NDArray[np.uint8]
    """Indices into LABELS, or LOOK_ALIKE. This map and `parts` may also hold UNKNOWN."""
    dirty: bool | None = None

    def warped(self, matrix: NDArray[np.floating], side_px: int) -> Self:
        """Through an affine matrix into a square. What lies beyond the picture is mirrored."""
        scale = np.sqrt(abs(np.linalg.det(matrix[:, :2])))
        # Warping only samples, so a strong reduction is made larger and then averaged.
        over = int(np.ceil(0.75 / scale))

        def warp(plane: NDArray[np.uint8], method: int, times: int = 1) -> NDArray[np.uint8]:
            size, border = (side_px * times,) * 2, cv2.BORDER_REFLECT_101
            return np.asarray(cv2.warpAffine(plane, matrix * times, size, None, method, border))

        pixels = resized(warp(self.pixels, cv2.INTER_LINEAR, over), side_px, side_px)
        parts, labels = (warp(each, cv2.INTER_NEAREST) for each in (self.parts, self.labels))
        return replace(self, pixels=pixels, parts=parts, labels=labels)

    def resized(self, width_px: int, height_px: int) -> Self:
        size = (width_px, height_px)
        parts, labels = (
            np.asarray(cv2.resize(each, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
            for each in (self.parts, self.labels)
        )
        pixels = resized(self.pixels, *size)
        return replace(self, pixels=pixels, parts=parts, labels=labels)

    @classmethod
    def of_background(cls, pixels: NDArray[np.uint8]) -> Self:
        parts, labels = np.zeros((2, *pixels.shape[:2]), np.uint8)
        return cls(pixels, parts, labels, False)


def view_matrix(
    rng: Generator,
    centre_px: NDArray[np.floating],
    zoom: float,
    side_px: int,
    most_turn_deg: float = 180,
) -> NDArray[np.float64]:
    """Brings `centre_px` to the middle of a square, turned, stretched and perhaps mirrored."""
    turn, stretch = (
        np.radians(rng.uniform(-most_turn_deg, most_turn_deg)),
        log_uniform(rng, 0.87, 1.15),
    )
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = rotation * zoom * np.array([stretch * rng.choice([-1, 1]), 1 / stretch])
    return np.column_stack([linear, side_px / 2 - linear @ centre_px])
