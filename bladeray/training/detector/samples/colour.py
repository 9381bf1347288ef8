"""Other light, weather and cameras."""

import cv2
import numpy as np
from numpy.typing import NDArray

_LUMA = np.array([0.299, 0.587, 0.114])


def relit(
    pixels: NDArray[np.uint8], strength: float, noise_share: float, rng: np.random.Generator
) -> NDArray[np.uint8]:
    """Change brightness, contrast, saturation and white balance in one pass, and add noise."""
    brightness, contrast, saturation = np.exp(rng.uniform(-1, 1, 3) * strength * (1, 0.7, 1.5))
    gains = brightness * np.exp(rng.uniform(-1, 1, 3) * strength / 4)
    mix = contrast * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    matrix = gains[:, None] * np.column_stack([mix, np.full(3, 128 * (1 - contrast))])
    result = cv2.transform(np.ascontiguousarray(pixels), matrix)
    if rng.random() < noise_share:
        reach = rng.integers(4, 20)
        noise = rng.integers(-reach, reach + 1, result.shape, np.int16)
        result = cv2.add(result, noise, dtype=cv2.CV_8U)
    return np.asarray(result, np.uint8)


def sharpened(pixels: NDArray[np.uint8], amount: float) -> NDArray[np.uint8]:
    """An unsharp mask. With an amount below 0 it softens, and at -1 it is a blur."""
    blurred = cv2.GaussianBlur(pixels, (5, 5), 1.0)
    return np.asarray(cv2.addWeighted(pixels, 1 + amount, blurred, -amount, 0), np.uint8)
