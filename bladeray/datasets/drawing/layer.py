"""A transparent sheet on which marks are painted and labelled."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.drawing.shapes import Shape, grain
from bladeray.datasets.texture import Field

LABELS = ("none", "crack", "lightning", "erosion", "paint_off", "oil_leakage", "pin_hole")
"""In the order of a label map's values."""
LOOK_ALIKE = 254
"""Harmless, but close enough to damage that it is worth learning from."""
UNKNOWN = 255

Colour = tuple[float, ...] | NDArray[np.floating]
"""Reflectance from 0 to 1: one RGB, or a plane for each channel."""

SOOT, BROWN, WHITE = (0.05, 0.045, 0.045), (0.3, 0.2, 0.1), (1.0, 1.0, 0.98)
LAMINATES = (
    (0.66, 0.58, 0.36),
    (0.5, 0.5, 0.3),
    (0.42, 0.45, 0.33),
    (0.62, 0.44, 0.24),
    (0.45, 0.32, 0.2),
    (0.72, 0.66, 0.54),
    (0.45, 0.41, 0.35),
)
UNDERCOATS = (
    (0.5, 0.5, 0.5),
    (0.33, 0.32, 0.31),
    (0.17, 0.16, 0.16),
    (0.25, 0.2, 0.17),
    (0.55, 0.62, 0.62),
    (0.7, 0.68, 0.63),
    (0.6, 0.42, 0.36),
)


class Layer:
    """On a blade, x runs along the span and y along the chord."""

    def __init__(self, width_px: float, height_px: float) -> None:
        self.shape: Shape = (max(round(height_px), 4), max(round(width_px), 4))
        self.size = np.array(self.shape[::-1], float)
        self.rgba = np.zeros((4, *self.shape), np.float32)
        """Colours are multiplied by the opacity."""
        self.labels = np.zeros(self.shape, np.uint8)

    def paint(self, colour: Colour, opacity: NDArray[np.floating]) -> None:
        planes = np.asarray(colour, np.float32)
        opacity = np.asarray(opacity, np.float32).clip(0, 1)
        for plane, value in zip(self.rgba, (*planes, np.float32(1)), strict=True):
            plane += (value - plane) * opacity

    def label(self, name: str | int, where: NDArray[np.bool_]) -> None:
        value = LABELS.index(name) if isinstance(name, str) else name
        self.labels[np.broadcast_to(where, self.shape)] = value

    def place(self, mark: "Layer", centre_px: tuple[float, float], turn_deg: float = 0) -> None:
        """Lay `mark` over this one. A look-alike does not hide the label of damage below it."""
        matrix = cv2.getRotationMatrix2D(tuple(mark.size / 2), turn_deg, 1)
        reach = np.abs(matrix[:, :2]) @ mark.size / 2 + 1
        (x0, y0), (x1, y1) = np.clip([centre_px - reach, centre_px + reach], 0, self.size).astype(
            int
        )
        if x1 <= x0 or y1 <= y0:
            return
        matrix[:, 2] += np.subtract(centre_px, (x0, y0)) - mark.size / 2
        size, window = (x1 - x0, y1 - y0), np.s_[..., y0:y1, x0:x1]
        rgba = np.stack([cv2.warpAffine(plane, matrix, size) for plane in mark.rgba])
        self.rgba[window] = self.rgba[window] * (1 - rgba[3]) + rgba
        labels = cv2.warpAffine(mark.labels, matrix, size, flags=cv2.INTER_NEAREST)
        below = self.labels[window]
        np.copyto(below, labels, where=(labels > 0) & ((labels != LOOK_ALIKE) | (below == 0)))


def one_of(rng: Generator, *colours: Colour) -> NDArray[np.float32]:
    """One of the colours, a little altered."""
    colour = np.asarray(colours[rng.integers(len(colours))])
    colour = colour.mean() + (colour - colour.mean()) * rng.uniform(0.45, 1.05)
    return (colour * rng.uniform(0.85, 1.15) * rng.uniform(0.97, 1.03, 3)).astype(np.float32)


def mottled(rng: Generator, colour: Colour, shape: Shape, fibrous: bool = False) -> Field:
    """The colour with the texture of a bare surface, which is never as even as paint."""
    lump_px = rng.uniform(1.5, 4)
    fine = grain(rng, shape, lump_px * (rng.uniform(3, 12) if fibrous else 1), lump_px)
    coarse = grain(rng, shape, max(min(shape) * rng.uniform(0.1, 0.4), 4))
    texture = 1 + fine * rng.uniform(0.02, 0.17) + coarse * rng.uniform(0.03, 0.2)
    return np.asarray(colour, np.float32)[:, None, None] * texture.clip(min=0.1)
