"""Draw damage of many looks on real blades, and harmless things that resemble it."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from bladeray.datasets.texture import blend, noise, sample

_SCARS = np.array(
    [
        (25, 22, 20),  # soot
        (70, 60, 50),
        (110, 110, 105),  # primer
        (150, 85, 35),  # rust
        (105, 60, 35),
        (175, 150, 95),  # bare laminate
        (140, 140, 100),
        (190, 175, 160),  # filler
        (255, 255, 250),  # torn fibre
    ],
    np.float32,
)
_FINE = 4
"""Lines are drawn this many times larger and reduced, so they can be thinner than a pixel."""

Drawn = tuple[np.ndarray, np.ndarray]
"""The picture, and how much of each pixel is damaged."""


def weathered(pixels: np.ndarray, blade: np.ndarray, rng: Generator) -> np.ndarray:
    """Other light, paint, grime and grain, none of which is damage."""
    image, shape = pixels.astype(np.float32), blade.shape
    cover = cv2.GaussianBlur(blade.astype(np.float32), (0, 0), 3)[..., None]
    image *= (rng.uniform(130, 225) / max(40, image[blade].mean())) ** rng.random()
    if rng.random() < 0.5:
        grime = _noise(shape, rng.choice([0.5, 1.0, 1.5]), rng, stretch=rng.choice([1, 8]))
        image *= 1 + cover * grime[..., None] * rng.uniform(0, 0.035)
    if rng.random() < 0.2:
        shade = cv2.GaussianBlur(_band(shape, rng), (0, 0), rng.uniform(1, 12))
        image *= 1 - shade[..., None] * rng.uniform(0.2, 0.5)
    if rng.random() < 0.1:
        paint = np.array([1.0, rng.uniform(0.2, 0.45), rng.uniform(0.1, 0.3)])
        image *= 1 + _band(shape, rng)[..., None] * (paint - 1)
    return image * rng.uniform(0.93, 1.07, 3).astype(np.float32)


def damaged(image: np.ndarray, blade: np.ndarray, rng: Generator) -> Drawn:
    """One or two defects, each centred on the blade or on its edge."""
    marked = np.zeros(blade.shape, np.float32)
    depth_px = cv2.distanceTransform(blade.astype(np.uint8), cv2.DIST_L2, 3).clip(max=160)
    for _ in range(rng.integers(1, 3)):
        draw = _KINDS[rng.integers(len(_KINDS))]
        rows, columns = np.nonzero(depth_px > rng.uniform(0, 0.7) * depth_px.max())
        at = rng.integers(len(rows))
        size_px = np.exp(rng.uniform(np.log(9), np.log(np.clip(depth_px.max(), 14, 70))))
        drawn, amount = draw(image, np.array([columns[at], rows[at]], float), size_px, rng)
        image = blend(image, drawn, depth_px / 2)
        marked = np.maximum(marked, amount * blade)
    return image, marked


def photographed(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Blur, noise and compression over all, so that nothing drawn stands out by its finish."""
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 0.9))
    image = image + rng.normal(0, rng.uniform(0, 3), (*image.shape[:2], 1))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))]
    file = cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8)[..., ::-1], quality)[1]
    return np.ascontiguousarray(np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR))[..., ::-1])


def _crack(image: np.ndarray, centre: np.ndarray, size_px: float, rng: Generator) -> Drawn:
    """A single split with branches, or a field of parallel hairlines."""
    heading, hairlines = rng.uniform(0, np.pi), rng.random() < 0.3
    width_px = rng.uniform(0.6, 1.4) if hairlines else np.exp(rng.uniform(-0.2, 1.7))
    lines = np.zeros(np.multiply(image.shape[:2], _FINE), np.uint8)
    path = _wander(centre, heading, size_px * rng.uniform(2, 5), rng)
    _stroke(lines, path, width_px, rng)
    for _ in range(rng.integers(2, 7) if hairlines else rng.integers(0, 3)):
        if hairlines:
            start, turn = centre + rng.normal(0, size_px / 2, 2), rng.normal(0, 0.1)
        else:
            start, turn = path[rng.integers(len(path))], rng.normal(0, 0.9)
        branch = _wander(start, heading + turn, size_px * rng.uniform(0.6, 2.5), rng)
        _stroke(lines, branch, width_px * rng.uniform(0.4, 1), rng)
    amount = cv2.resize(lines, image.shape[1::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
    if rng.random() < 0.4:
        stain = cv2.GaussianBlur(amount, (0, 0), rng.uniform(2, 6))
        image = blend(image, _scar_colour(rng), stain * rng.uniform(0.5, 2))
    if rng.random() < 0.4:
        image = blend(image, image * 1.25, np.roll(amount, rng.integers(-2, 3, 2), (0, 1)))
    dark = image * _SCARS[rng.choice([0, 0, 1, 2, 4])] / 220
    return blend(image, dark, amount * rng.uniform(0.45, 1)), (2 * amount).clip(max=1) * 2


def _peeling(image: np.ndarray, centre: np.ndarray, size_px: float, rng: Generator) -> Drawn:
    """Ragged layers, each inside the last, with a shadow along one rim."""
    shape = image.shape[:2]
    depth = _blob(shape, centre, size_px, rng) + _ragged(shape, size_px, rng)
    light = image[int(centre[1]), int(centre[0])].mean() / 210
    for level in [0, *np.sort(rng.uniform(0.15, 0.8, rng.integers(3)))]:
        layer = (depth > level).astype(np.float32)
        grain = _noise(shape, rng.choice([0.5, 1.0]), rng, stretch=rng.choice([1, 1, 6]))
        colour = _scar_colour(rng) * light * (1 + grain[..., None] * rng.uniform(0.03, 0.25))
        image = blend(image, colour, layer * rng.uniform(0.6, 1))
        rim = layer - np.roll(layer, rng.integers(-2, 3, 2), (0, 1))
        image = blend(image, image * 0.3, rim * rng.random())
    return image, (depth > 0).astype(np.float32)


def _pitting(image: np.ndarray, centre: np.ndarray, size_px: float, rng: Generator) -> Drawn:
    """Specks that run together towards the middle, as rain erosion and corrosion do."""
    shape = image.shape[:2]
    density = _blob(shape, centre, size_px * 1.3, rng) + 0.4 * _ragged(shape, size_px, rng)
    specks = _noise(shape, rng.choice([0.5, 1.0]), rng, zoom=rng.uniform(1.5, 4))
    amount = (3 * (specks - 1.8 + density * rng.uniform(1.8, 3))).clip(0, 1) * (density > 0)
    colour = image * _SCARS[rng.integers(7)] / 220
    return blend(image, colour, amount * rng.uniform(0.6, 1)), amount * 1.5


def _burn(image: np.ndarray, centre: np.ndarray, size_px: float, rng: Generator) -> Drawn:
    """A halo of soot round a torn core."""
    shape = image.shape[:2]
    soot = _blob(shape, centre, size_px * 1.3, rng) + 0.5 * _ragged(shape, size_px, rng)
    soot = (soot * rng.uniform(0.8, 1.8)).clip(0, 0.95)
    image = blend(image, _SCARS[rng.choice([0, 0, 1, 4])], soot)
    image, core = (_peeling, _crack)[rng.integers(2)](image, centre, size_px * 0.45, rng)
    return image, np.maximum(core, soot * (soot > 0.3))


_KINDS: list[Callable[..., Drawn]] = [_crack, _crack, _peeling, _peeling, _pitting, _burn]


def _scar_colour(rng: Generator) -> np.ndarray:
    return _SCARS[rng.integers(len(_SCARS))] * rng.uniform(0.9, 1.1, 3)


def _turned_grid(shape: tuple[int, ...], centre: np.ndarray, rng: Generator) -> Drawn:
    """Each pixel's place along and across a random direction through `centre`."""
    y, x = np.indices(shape, np.float32) - centre[::-1, None, None]
    angle = rng.uniform(0, np.pi)
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def _noise(
    shape: tuple[int, ...], slope: float, rng: Generator, stretch: float = 1, zoom: float = 1
) -> np.ndarray:
    along, across = _turned_grid(shape, rng.uniform(0, 5000, 2), rng)
    return sample(noise(float(slope)), along / stretch / zoom, across / zoom)


def _ragged(shape: tuple[int, ...], size_px: float, rng: Generator) -> np.ndarray:
    lobes = _noise(shape, 2.0, rng, zoom=size_px / 110)
    return lobes * rng.uniform(0.3, 0.8) + _noise(shape, 1.0, rng, zoom=2) * rng.uniform(0, 0.25)


def _blob(shape: tuple[int, ...], centre: np.ndarray, size_px: float, rng: Generator) -> np.ndarray:
    """1 at the centre of an ellipse, 0 on its outline and negative beyond."""
    along, across = _turned_grid(shape, centre, rng)
    stretch = rng.uniform(1, 2.6)
    return 1 - ((along / stretch) ** 2 + (across * stretch**0.7) ** 2) / size_px**2


def _band(shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    _, across = _turned_grid(shape, rng.uniform(0, shape[0], 2), rng)
    return (rng.uniform(30, 150) - np.abs(across)).clip(0, 1).astype(np.float32)


def _wander(middle: np.ndarray, heading: float, length_px: float, rng: Generator) -> np.ndarray:
    steps = max(4, int(length_px / 4))
    headings = heading + rng.normal(0, rng.uniform(0.02, 0.15), steps).cumsum()
    headings += rng.normal(0, rng.uniform(0.05, 0.5), steps)
    path = 4 * np.column_stack([np.cos(headings), np.sin(headings)]).cumsum(axis=0)
    return path - path[steps // 2] + middle


def _stroke(lines: np.ndarray, path: np.ndarray, width_px: float, rng: Generator) -> None:
    points = (path * _FINE).astype(int).tolist()
    tapers = np.sin(np.linspace(0.3, np.pi - 0.3, len(path))) * rng.uniform(0.6, 1.4, len(path))
    for start, end, taper in zip(points, points[1:], tapers, strict=False):
        cv2.line(lines, start, end, (255,), max(1, round(width_px * _FINE * taper)))
