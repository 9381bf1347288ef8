"""From a photo to the squares that networks are shown, on a CPU. A GPU has its own `Imaging`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image as Pillow

from bladeray.inspection.network import Square
from bladeray.inspection.network_io import fit_to_input
from bladeray.models.card import View
from bladeray.photo.decode import Photo, Pixels

Image = Any
"""Height x width x RGB where the networks run: an array or a tensor. Both can be sliced."""


class Imaging:
    def image(self, photo: Photo, at_least_px: int | None) -> Image:
        """As `Photo.pixels`. Ask for the largest size first: the others are made from it."""
        return photo.shrunk(at_least_px)

    def fitted(self, image: Image, view: View) -> Square:
        return fit_to_input(image, view)

    def crop(self, image: Image, window_px: Sequence[float], side_px: int) -> Square:
        """A window, whose edges may lie between pixels, stretched to a square."""
        x0, y0, x1, y1 = window_px
        reach_px = crop_reach_px(window_px, side_px)  # Pillow copies what it is given.
        left, top = max(int(x0) - reach_px, 0), max(int(y0) - reach_px, 0)
        part = Pillow.fromarray(image[top : int(y1) + reach_px, left : int(x1) + reach_px])
        window = (x0 - left, y0 - top, x1 - left, y1 - top)
        return np.asarray(part.resize((side_px, side_px), Pillow.Resampling.BICUBIC, window))

    def made(self, squares: Sequence[Square]) -> Sequence[Square]:
        """For squares that are used twice. A device may otherwise make them on each use."""
        return squares

    def arrays(self, squares: Sequence[Square]) -> Sequence[Pixels]:
        return squares


def crop_reach_px(window_px: Sequence[float], side_px: int) -> int:
    """The bicubic filter reaches two output pixels beyond the window."""
    x0, y0, x1, y1 = window_px
    return int(2 * max(x1 - x0, y1 - y0, side_px) / side_px) + 2
