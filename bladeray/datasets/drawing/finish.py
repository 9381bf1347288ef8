"""Make a painted mark less regular, so that a network cannot know it by its neatness."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.drawing.layer import Layer
from bladeray.datasets.drawing.shapes import Shape, blurred, fractal, grain, log_uniform
from bladeray.datasets.texture import Field

Photos = Sequence[NDArray[np.uint8]]


def roughened(rng: Generator, mark: Layer, photos: Photos) -> Layer:
    """Bend it, and give it the grain of something in one of `photos` and a relief."""
    shape = mark.shape
    if rng.random() < 0.6:
        lump_px = max(min(shape) * rng.uniform(0.3, 0.9), 8)
        y_px, x_px = np.indices(shape, np.float32)
        reach_px = np.float32(lump_px * rng.uniform(0.02, 0.09))
        x_px += reach_px * grain(rng, shape, lump_px)
        y_px += reach_px * grain(rng, shape, lump_px)
        mark.rgba = np.stack([cv2.remap(x, x_px, y_px, cv2.INTER_LINEAR) for x in mark.rgba])
        mark.labels = np.asarray(cv2.remap(mark.labels, x_px, y_px, cv2.INTER_NEAREST), np.uint8)
    colours, opacity = mark.rgba[:3], mark.rgba[3]
    if rng.random() < 0.65:
        texture = _natural_texture(rng, shape, photos) * np.float32(rng.uniform(0.08, 0.35))
        colours *= (1 + texture).clip(min=0.1)
        colours += texture.clip(min=0) * opacity * np.float32(rng.uniform(0, 0.2))
    if rng.random() < 0.4:
        height = blurred(colours.mean(axis=0) - opacity, rng.uniform(0.6, 1.8))
        slope = height - np.roll(height, rng.choice([-1, 1], 2), (0, 1))
        colours += slope * opacity * np.float32(rng.uniform(0.3, 1.2))
    np.clip(colours, 0, 1.15 * opacity, out=colours)
    return mark


def _natural_texture(rng: Generator, shape: Shape, photos: Photos) -> Field:
    """Three planes of deviation about 1. Rock, scrub and surf are less even than any noise."""
    if not photos:
        return fractal(rng, shape, log_uniform(rng, 6, 40), log_uniform(rng, 4, 20))[None]
    photo = photos[int(rng.integers(len(photos)))]
    size_px, turn = np.array(photo.shape[1::-1]), rng.uniform(0, 2 * np.pi)
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = rotation * log_uniform(rng, 0.5, 1.5) * np.array([log_uniform(rng, 0.25, 1), 1])
    centre_px = size_px * (rng.uniform(0.3, 0.7), rng.uniform(0.55, 0.85))
    matrix = np.column_stack([linear, centre_px - linear @ shape[::-1] / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(photo, matrix, shape[::-1], None, flags, cv2.BORDER_REFLECT)
    detail = patch.astype(np.float32)
    detail -= blurred(detail, log_uniform(rng, 5, 25))
    return np.moveaxis(detail / (detail.std() + 2), -1, 0).clip(-2.5, 2.5)
