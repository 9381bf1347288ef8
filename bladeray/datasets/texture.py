"""Noise that repeats without a seam, and looking it up."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float32]
Colours = Field | tuple[float, ...]

NOISE_PX = 512


@cache
def noise(slope: float) -> Field:
    """Mean 0 and deviation 1. The steeper the slope of the spectrum, the softer the noise."""
    frequency = np.hypot(np.fft.fftfreq(NOISE_PX)[:, None], np.fft.rfftfreq(NOISE_PX))
    frequency[0, 0] = np.inf
    white = np.random.default_rng(round(slope * 100)).normal(size=(NOISE_PX, NOISE_PX))
    field = np.fft.irfft2(np.fft.rfft2(white) * np.maximum(frequency, 2 / NOISE_PX) ** -slope)
    return ((field - field.mean()) / field.std()).astype(np.float32)


def sample(texture: Field, x_px: NDArray[np.floating], y_px: NDArray[np.floating]) -> Field:
    """Look up a repeating texture at points of any shape."""
    # OpenCV takes maps of two dimensions, each under 32,768.
    rows = -(-x_px.size // 1024)
    wrapped = x_px % texture.shape[1], y_px % texture.shape[0]
    maps = [np.resize(at, (rows, 1024)).astype(np.float32) for at in wrapped]
    if not rows:
        return np.zeros(x_px.shape + texture.shape[2:], np.float32)
    found = cv2.remap(texture, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    flat = found.reshape(-1, *texture.shape[2:])[: x_px.size]
    return flat.reshape(x_px.shape + texture.shape[2:]).astype(np.float32, copy=False)


def blend(under: Colours, over: Colours, opacity: NDArray[np.floating]) -> Field:
    under, over = np.asarray(under, np.float32), np.asarray(over, np.float32)
    return under + (over - under) * opacity.clip(0, 1).astype(np.float32)[..., None]
