"""What light, lens and compression do to a picture."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.drawing.shapes import blurred, grain, log_uniform
from bladeray.datasets.texture import Field


def photographed(rng: Generator, image: Field) -> NDArray[np.uint8]:
    """Blur, noise and compression over all, so that nothing drawn stands out by its finish."""
    image = blurred(image, rng.uniform(0.3, 0.8) if rng.random() < 0.8 else rng.uniform(0.8, 1.5))
    if rng.random() < 0.08:
        streak = np.eye(int(rng.integers(3, 7)), dtype=np.float32)[:: rng.choice([-1, 1])]
        image = np.asarray(cv2.filter2D(image, -1, streak / len(streak)), np.float32)
    if rng.random() < 0.4:
        grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.float32)[..., None]
        image = grey + (image - grey) * np.float32(rng.choice([0, *rng.uniform(0.4, 1.6, 9)]))
    if rng.random() < 0.25:
        middle = np.float32(np.median(image[::8, ::8]))
        image = middle + (image - middle) * np.float32(rng.uniform(0.8, 1.6))
    if rng.random() < 0.35:
        image += (image - blurred(image, rng.uniform(1, 2.5))) * np.float32(rng.uniform(0.3, 1.2))
    image += grain(rng, image.shape[:2], 1.3)[..., None] * log_uniform(rng, 0.3, 3.5)
    size_px = image.shape[1::-1]
    if rng.random() < 0.12:  # A small photo that was enlarged, with its blocks.
        zoom = rng.uniform(0.45, 0.8)
        image = np.asarray(cv2.resize(image, None, None, zoom, zoom, cv2.INTER_AREA), np.float32)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 97))]
    file = cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8)[..., ::-1], quality)[1]
    decoded = np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB))
    return np.asarray(cv2.resize(decoded, size_px, interpolation=cv2.INTER_CUBIC), np.uint8)


def relit(rng: Generator, pixels: NDArray[np.uint8], strength: float = 1) -> NDArray[np.uint8]:
    """Another exposure, contrast and white balance."""
    gamma, gain = np.exp(rng.normal(0, 0.2 * strength, 2))
    tint, haze = np.exp(rng.normal(0, 0.035 * strength, 3)), rng.uniform(0, 0.15 * strength)
    curve = np.linspace(0, 1, 256)[:, None] ** gamma * min(gain, 1.25) * tint
    table = ((curve * (1 - haze) + 0.5 * haze) * 255).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.LUT(pixels, table[None]), np.uint8)
