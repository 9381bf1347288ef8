"""Random fields and lines, from which every mark is made."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.texture import NOISE_PX, Field, noise

Shape = tuple[int, ...]
Points = NDArray[np.float64]
"""A row of x and y for each."""

_SUBPIXEL_BITS = 4
_GRAIN_PX = 6


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(max(low, high)))))


def grain(rng: Generator, shape: Shape, x_px: float, y_px: float | None = None) -> Field:
    """Noise of deviation 1 whose lumps are about this wide and high."""
    return _window(rng, _lumps(), shape, x_px / _GRAIN_PX, (y_px or x_px) / _GRAIN_PX)


def fractal(rng: Generator, shape: Shape, x_px: float, y_px: float | None = None) -> Field:
    """The same with finer lumps on top, so that its contours are ragged."""
    y_px, roughness = y_px or x_px, rng.uniform(0.3, 0.6)
    octaves = [
        roughness**n * grain(rng, shape, max(x_px / 3**n, 1.5), max(y_px / 3**n, 1.5))
        for n in range(3)
    ]
    return np.asarray(sum(octaves), np.float32) * np.float32(0.9)


def flakes(rng: Generator, shape: Shape, x_px: float, y_px: float) -> Field:
    """Noise that is level within angular cells, as paint breaks away in pieces."""
    return _window(rng, _cells(), shape, x_px / _GRAIN_PX, y_px / _GRAIN_PX, cv2.INTER_NEAREST)


def clouds(rng: Generator, shape: Shape, x_zoom: float, y_zoom: float) -> Field:
    return _window(rng, noise(1.7), shape, x_zoom, y_zoom)


def axes(shape: Shape) -> tuple[Field, Field]:
    """A row of x and a column of y, each from -1 to 1."""
    x, y = (np.linspace(-1, 1, count, dtype=np.float32) for count in shape[::-1])
    return x[None], y[:, None]


def dome(shape: Shape, power: float = 2) -> Field:
    """1 at the centre, and 0 on the ellipse that touches the sides. Higher powers square it."""
    x, y = axes(shape)
    return np.asarray(1 - (np.abs(x) ** power + np.abs(y) ** power) ** (1 / power), np.float32)


def step(field: NDArray[np.floating], sharpness: float = 6) -> Field:
    """0 where the field is well below 0, and 1 where it is well above."""
    return np.asarray(0.5 + field * np.float32(sharpness), np.float32).clip(0, 1)


def blurred(field: Field, sigma_px: float) -> Field:
    size = 2 * int(2 * sigma_px + 0.5) + 1
    if sigma_px > 4:  # A Gaussian's cost grows with its width, and a box's does not.
        box = (size // 2 | 1,) * 2
        return np.asarray(cv2.blur(cv2.blur(field, box), box), np.float32)
    return np.asarray(cv2.GaussianBlur(field, (size, size), sigma_px), np.float32)


def widened(where: NDArray[np.bool_], by_px: float) -> NDArray[np.bool_]:
    side = 2 * max(1, round(by_px)) + 1
    return cv2.dilate(where.astype(np.uint8), np.ones((side, side), np.uint8)) > 0


def wander(rng: Generator, start: Points, end: Points, bend: float, jitter: float) -> Points:
    """A path between two points. `bend` curves it as a whole, and `jitter` makes it jagged."""
    run = np.subtract(end, start)
    count = int(np.clip(np.hypot(*run) / rng.uniform(3, 10), 5, 80))
    along = np.linspace(0, 1, count)
    drift = rng.normal(0, jitter / count, count).cumsum()
    aside = drift - along * drift[-1] + bend * np.sin(np.pi * along)
    return start + along[:, None] * run + aside[:, None] * np.array([-run[1], run[0]])


def polygons(shape: Shape, outlines: list[Points]) -> Field:
    canvas = np.zeros(shape, np.uint8)
    for outline in outlines:
        cv2.fillPoly(canvas, [_fixed_point(outline)], (255,), cv2.LINE_AA, _SUBPIXEL_BITS)
    return canvas * np.float32(1 / 255)


def lines(shape: Shape, paths: list[Points], width_px: float = 1) -> Field:
    canvas = np.zeros(shape, np.uint8)
    fixed = [_fixed_point(path) for path in paths]
    cv2.polylines(
        canvas, fixed, False, (255,), max(1, round(width_px)), cv2.LINE_AA, _SUBPIXEL_BITS
    )
    return canvas * np.float32(min(width_px, 1) / 255)


def ribbon(path: Points, widths_px: NDArray[np.floating]) -> Points:
    """The outline of a stroke whose width changes along its path."""
    heading = np.gradient(path, axis=0)
    normal = heading[:, ::-1] * (-1, 1) / np.hypot(*heading.T).clip(min=1e-6)[:, None]
    half = normal * widths_px[:, None] / 2
    return np.vstack([path + half, (path - half)[::-1]])


def slit(rng: Generator, path: Points, width_px: float) -> Points:
    """A gap that closes towards both ends."""
    taper = np.sin(np.pi * np.linspace(0, 1, len(path)) ** rng.uniform(0.6, 1.6)).clip(min=0)
    knots = int(np.clip(np.hypot(*(path[-1] - path[0])) / width_px, 3, len(path)))
    swell = rng.normal(1, rng.uniform(0.03, 0.3), knots)
    uneven = np.interp(np.linspace(0, knots - 1, len(path)), np.arange(knots), swell)
    uneven += rng.normal(0, rng.uniform(0, min(0.25, 2 / width_px)), len(path))
    return ribbon(path, width_px * taper ** rng.uniform(0.5, 1.3) * uneven.clip(min=0.1))


def _fixed_point(points: Points) -> NDArray[np.int32]:
    return (points * (1 << _SUBPIXEL_BITS)).round().astype(np.int32)


def _window(
    rng: Generator,
    texture: Field,
    shape: Shape,
    x_zoom: float,
    y_zoom: float,
    method: int = cv2.INTER_LINEAR,
) -> Field:
    turn = rng.uniform(0, 2 * np.pi)
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    matrix = np.column_stack([rotation / (x_zoom, y_zoom), rng.uniform(150, NOISE_PX - 150, 2)])
    flags = method | cv2.WARP_INVERSE_MAP
    field = cv2.warpAffine(texture, matrix, shape[::-1], flags=flags, borderMode=cv2.BORDER_WRAP)
    return np.asarray(field, np.float32)


@cache
def _lumps() -> Field:
    field = blurred(noise(0), _GRAIN_PX / 3)
    return field / field.std()


@cache
def _cells() -> Field:
    rng = np.random.default_rng(0)
    seeds = (rng.random((NOISE_PX, NOISE_PX)) > _GRAIN_PX**-2).astype(np.uint8)
    _, cell_ids = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)
    return rng.normal(size=cell_ids.max() + 1).astype(np.float32)[cell_ids]
