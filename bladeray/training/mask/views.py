"""Altered views of a masked photo, standing in for conditions that the photos lack."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.formats.masks import BLADE_VALUE
from bladeray.inspection.network_io import resized
from bladeray.photo.decode import Pixels

Mask = NDArray[np.uint8]
UNKNOWN = 255
"""A mask value that teaches nothing."""

_Image = NDArray[Any]
_PAINTS = ((0.75, 0.1, 0.1), (0.9, 0.3, 0.1), (0.5, 0.1, 0.12))


def plain_view(pixels: Pixels, mask: Mask, side_px: int) -> tuple[Pixels, Mask]:
    small = cv2.resize(mask, (side_px, side_px), interpolation=cv2.INTER_NEAREST_EXACT)
    return resized(pixels, side_px, side_px), np.asarray(small, np.uint8)


def altered_view(
    pixels: Pixels, mask: Mask, side_px: int, random: Generator
) -> tuple[Pixels, Mask]:
    pixels, mask = _reframed(pixels, mask, side_px, random)
    image = pixels / np.float32(255)
    blade = cv2.blur((mask == BLADE_VALUE).astype(np.float32), (2, 2))[..., None]
    for chance, alter in ((0.25, _striped), (0.5, _damaged), (0.35, _shaded)):
        if random.random() < chance:
            image += blade * (alter(image, random) - image)
    if random.random() < 0.3:
        image += random.uniform(0.2, 0.6) * (random.uniform(0.6, 0.9) - image)  # Haze.
    image = image ** random.uniform(0.6, 1.4) * random.uniform(0.92, 1.1, 3)
    image += random.normal(0, random.uniform(0, 0.012), image.shape)
    return (image.clip(0, 1) * 255).astype(np.uint8), mask


def blurred_ground(
    pixels: Pixels, mask: Mask, side_px: int, random: Generator
) -> tuple[Pixels, Mask]:
    """Ground far out of focus. Without it, whatever is featureless would be taken for blade."""
    span_px = int((min(mask.shape) / 6 + 1) ** random.random())
    y, x = random.integers(np.array(mask.shape) * (0.6, 0), np.array(mask.shape) - span_px + 1)
    window = np.s_[y : y + span_px, x : x + span_px]
    tint = np.array([random.uniform(0.35, 1.1), 1, random.uniform(0.3, 0.7)])
    image = (pixels[window] * tint * random.uniform(0.6, 1.6)).clip(0, 255).astype(np.uint8)
    return plain_view(image, np.where(mask[window], UNKNOWN, 0).astype(np.uint8), side_px)


def _reframed(pixels: Pixels, mask: Mask, side_px: int, random: Generator) -> tuple[Pixels, Mask]:
    """A turned window: mostly around a blade, at times wholly inside one, at times anywhere."""
    depth_px = cv2.distanceTransform((mask == BLADE_VALUE).astype(np.uint8), cv2.DIST_L2, 3)
    depth_px = depth_px.clip(max=min(mask.shape) / 2).astype(np.float64)
    span_px, kind = min(mask.shape) * 2 ** random.uniform(-2, 0.3), random.random()
    weights = depth_px.ravel() ** 2 if kind < 0.85 and depth_px.any() else np.ones(mask.size)
    y, x = np.unravel_index(random.choice(mask.size, p=weights / weights.sum()), mask.shape)
    if kind < 0.35 and depth_px[y, x] > side_px / 16:
        span_px = depth_px[y, x] * random.uniform(1.3, 4)
    angle = random.uniform(0, 360) if random.random() < 0.5 else random.normal(0, 10)
    matrix = cv2.getRotationMatrix2D((float(x), float(y)), angle, side_px / span_px)
    matrix[:, 2] += side_px * random.uniform(0.3, 0.7, 2) - np.array([x, y])

    def warp(source: _Image, method: int) -> _Image:
        size = (side_px, side_px)
        return cv2.warpAffine(source, matrix, size, flags=method, borderMode=cv2.BORDER_REFLECT)

    return warp(pixels, cv2.INTER_LINEAR), warp(mask, cv2.INTER_NEAREST)


def _bands(side_px: int, random: Generator) -> _Image:
    """Wide parallel bands of True and False, at any angle."""
    y, x = np.mgrid[:side_px, :side_px] / side_px
    angle, phase = random.uniform(0, 2 * np.pi, 2)
    along = x * np.cos(angle) + y * np.sin(angle)
    return (np.sin(along * random.uniform(3, 14) + phase) > 0)[..., None]


def _noise(side_px: int, random: Generator) -> _Image:
    """Blotches or streaks with ragged edges, of about unit variance."""
    cells = random.integers(3, 14, 2)
    octaves = [
        cv2.resize(random.normal(size=cells * fineness), (side_px, side_px)) / fineness**0.7
        for fineness in (1, 3, 9, 27)
    ]
    return np.sum(octaves, axis=0)[..., None]


def _striped(image: _Image, random: Generator) -> _Image:
    return np.where(_bands(len(image), random), image * random.choice(_PAINTS), image)


def _shaded(image: _Image, random: Generator) -> _Image:
    """Lit by the sky alone, a white blade is dark and blue."""
    shade = image * random.uniform(0.35, 0.9) * np.array([0.6, 0.8, 1]) ** random.uniform(0, 1.3)
    return np.where(_bands(len(image), random), shade, image) if random.random() < 0.3 else shade


def _damaged(image: _Image, random: Generator) -> _Image:
    """Dirt, burns, bare laminate and cracks."""
    side_px = len(image)
    cover = ((_noise(side_px, random) - random.uniform(0.3, 1.3)) * random.uniform(1, 10)).clip(
        0, 1
    )
    for _ in range(random.integers(3)):
        walk = random.normal(random.normal(0, 4, 2), 3, (30, 2)).cumsum(0)
        crack = (walk + random.uniform(0, side_px, 2)).astype(np.int32)
        cv2.polylines(cover, [crack], False, (1,), int(random.integers(1, 5)))
    colour = random.uniform(0.03, 0.7) * np.array([1, 0.8, 0.5]) ** random.uniform(0, 1.2)
    return image + cover * ((colour * (1 + 0.25 * _noise(side_px, random))).clip(0, 1) - image)
