"""What lies behind a drawn blade."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.drawing.camera import relit
from bladeray.datasets.drawing.scene import Scene, view_matrix
from bladeray.datasets.drawing.shapes import (
    axes,
    blurred,
    clouds,
    fractal,
    log_uniform,
    polygons,
    ribbon,
    step,
    wander,
)
from bladeray.datasets.texture import Field, blend

_SKIES = (
    (60, 130, 215),
    (30, 80, 190),
    (150, 190, 230),
    (205, 215, 228),
    (235, 238, 242),
    (140, 145, 155),
)
_GROUNDS = (
    (70, 100, 45),
    (35, 55, 35),
    (130, 105, 75),
    (75, 60, 50),
    (70, 100, 125),
    (150, 145, 130),
)


def backdrop(rng: Generator, side_px: int, photos: Sequence[NDArray[np.uint8]]) -> Field:
    """Part of one of `photos`, which show no turbine, or a drawn sky."""
    if photos and rng.random() < 0.62:
        photo = photos[int(rng.integers(len(photos)))]
        size_px = np.array(photo.shape[1::-1])
        zoom = side_px / size_px.min() * log_uniform(rng, 1, 2.5)
        matrix = view_matrix(rng, size_px * rng.uniform(0.35, 0.65, 2), zoom, side_px, 10)
        pixels = relit(rng, Scene.of_background(photo).warped(matrix, side_px).pixels)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None].astype(np.float32)
        image = grey + (pixels - grey) * np.float32(rng.uniform(0.4, 1.1))
        if rng.random() < 0.25:
            image = _built_on(rng, image)
        return blurred(image, log_uniform(rng, 0.3, 3))
    image = sky(rng, side_px)
    if rng.random() < (0.2 if photos else 0.6):
        shape, y = (side_px, side_px), axes((side_px, side_px))[1]
        first, second = np.array(_GROUNDS, np.float32)[rng.integers(len(_GROUNDS), size=2)]
        land = blend(first, second, step(fractal(rng, shape, 150, 30), rng.uniform(0.3, 4)))
        land *= 1 + 0.12 * fractal(rng, shape, 14, 7)[..., None]
        image = blend(image, land, step(y - rng.uniform(-1.5, 0.8), 80))
    return image


def sky(rng: Generator, side_px: int) -> Field:
    shape = (side_px, side_px)
    top = np.array(_SKIES[rng.integers(len(_SKIES))]) * rng.uniform(0.8, 1.08)
    haze = np.broadcast_to((axes(shape)[1] + 1) * rng.uniform(0, 0.3), shape)
    image = blend(tuple(top), (215, 222, 230), haze)
    if rng.random() < 0.6:
        zoom = log_uniform(rng, 0.8, 3)
        puffs = clouds(rng, shape, zoom * rng.uniform(1, 2.5), zoom)
        shade = 235 - rng.uniform(5, 45) * (1 + clouds(rng, shape, 2 * zoom, zoom))
        cover = step(puffs - rng.uniform(-1, 1), log_uniform(rng, 0.3, 2))
        image = blend(image, shade[..., None] * np.array([0.98, 0.99, 1.03], np.float32), cover)
    return image


def _built_on(rng: Generator, image: Field) -> Field:
    """A road, a yard or roofs. They are as pale as a blade, but flat and as rough as the ground."""
    shape, side_px = image.shape[:2], len(image)
    start, end = rng.uniform(-0.3, 1.3, (2, 2)) * side_px
    road = wander(rng, start, end, rng.normal(0, 0.2), 0.05)
    outlines = [ribbon(road, np.full(len(road), side_px * log_uniform(rng, 0.015, 0.08)))]
    for _ in range(rng.integers(0, 4)):
        place = rng.uniform(0, side_px, 2), side_px * rng.uniform(0.04, 0.3, 2)
        outlines.append(cv2.boxPoints((*map(tuple, place), rng.uniform(0, 90))))  # type: ignore[arg-type]
    rough = 0.4 * (image - blurred(image, 3)) + 6 * fractal(rng, shape, 25)[..., None]
    paving = rough + rng.uniform(90, 200) * rng.uniform(0.96, 1.04, 3)
    return blend(image, paving.astype(np.float32), polygons(shape, outlines))
