"""The simulator's cracks, strikes and lost coating, chosen to show from a drone's distance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from bladeray.datasets.drawing import burns, coating, cracks
from bladeray.datasets.drawing.layer import Layer
from bladeray.datasets.texture import Field
from bladeray.photo.pose import Vectors

_PAINTERS: dict[str, tuple[Callable[[Generator], Layer], float, float]] = {
    "crack": (lambda random: cracks.open_crack(random, 180), 0.14, 1),
    "lightning": (lambda random: burns.puncture(random, 180), 0.4, 1),
    "erosion": (lambda random: coating.erosion(random, 560, 60, on_colour=False), 0.22, 1),
    "paint_off": (lambda random: coating.bald_patch(random, 150, on_colour=False), 0.18, 0.3),
}
"""Each with the least and the most that it may darken the rectangle around it, on average.

A bald patch that is nearly black could not be told from soot at this distance.
"""
MARK_LABELS = tuple(_PAINTERS)

_PAINT_REFLECTANCE = 0.93
_VISIBLE_CONTRAST = 0.15
_SLENDEREST, _STOUTEST = 0.06, 0.7
_ATTEMPTS = 200


@dataclass(frozen=True, eq=False)
class PaintedMark:
    """A picture of a defect, whose length runs along x."""

    rgba: Field
    """Rows x columns x 4, from 0 to 1. Colours are multiplied by the opacity."""
    visible_px: Vectors
    """The x and y of each pixel that stands out from white paint."""

    @property
    def size_px(self) -> Vectors:
        return np.ptp(self.visible_px, axis=0) + 1

    @property
    def centre_px(self) -> Vectors:
        return (self.visible_px.min(axis=0) + self.visible_px.max(axis=0)) / 2

    @property
    def aspect(self) -> float:
        """Its width over its length."""
        return float(self.size_px[1] / self.size_px[0])


@lru_cache(maxsize=128)
def mark_of(label: str, seed: int) -> PaintedMark:
    """The simulator also paints damage that only a close-up shows, which is passed over."""
    paint, least, most = _PAINTERS[label]
    random = np.random.default_rng(seed)
    for _ in range(_ATTEMPTS):
        layer = paint(random)
        darkening = _PAINT_REFLECTANCE * layer.rgba[3] - layer.rgba[:3].mean(axis=0)
        # Blurred, so that a stray speck or fibre does not count towards the size.
        visible = cv2.GaussianBlur(darkening, (0, 0), 1.5) > _VISIBLE_CONTRAST
        if not visible.any():
            continue
        rgba = np.pad(np.moveaxis(layer.rgba, 0, -1), ((1, 1), (1, 1), (0, 0)))
        mark = PaintedMark(rgba, np.argwhere(visible)[:, ::-1].astype(np.float64) + 1)
        is_clear = least <= darkening[visible].sum() / mark.size_px.prod() <= most
        if is_clear and _SLENDEREST <= mark.aspect <= _STOUTEST:
            return mark
    raise RuntimeError(f"The simulator painted no {label} that is clear enough for a drawn farm")
