"""An image placed in an imported model's input, pixel for pixel as ultralytics places it."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.network_io import PADDING_GREY
from bladeray.models.imported.layout import Layout
from bladeray.photo.decode import Pixels


@dataclass(frozen=True, slots=True)
class Letterboxed:
    pixels: Pixels
    corner_px: NDArray[np.int64]
    """Where the image begins, as x and y."""
    size_px: NDArray[np.int64]

    @classmethod
    def of(cls, image: Pixels, layout: Layout, *, least_padding: bool = False) -> Self:
        """With `least_padding`, a network that takes any size gets the smallest that will do."""
        size_px = input_px = np.array([layout.width_px, layout.height_px])
        if layout.output != "queries":  # RT-DETR is given a stretched image.
            own_px = np.array(image.shape[1::-1])
            size_px = (own_px * (input_px / own_px).min()).round().astype(np.int64).clip(min=1)
        padding_px = input_px - size_px
        if least_padding and layout.stride_px:
            padding_px %= layout.stride_px
        corner_px = padding_px // 2
        (left, top), (right, bottom) = corner_px, padding_px - corner_px
        resized = cv2.resize(image, size_px.tolist(), interpolation=cv2.INTER_LINEAR)
        padded = cv2.copyMakeBorder(
            resized, top, bottom, left, right, cv2.BORDER_CONSTANT, value=[PADDING_GREY] * 3
        )
        return cls(np.asarray(padded, np.uint8), corner_px, size_px)

    def in_photo(
        self, points_px: NDArray[np.floating], window_px: NDArray[np.int64]
    ) -> NDArray[np.float32]:
        """From x and y in the input, given the window of the photo that the image shows."""
        shares = ((points_px - self.corner_px) / self.size_px).clip(0, 1)
        return (window_px[:2] + shares * (window_px[2:] - window_px[:2])).astype(np.float32)
