"""Fog, glare or a misted lens, which lift the darkest parts of a photo towards the brightest."""

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.photo.decode import Pixels
from bladeray.photo.quantile import quantile

_SIDE_PX = 192
_DARKEST_HAZE = 80
_LEAST_CONTRAST_OVER_GROUND = 0.6
_LEAST_CONTRAST_AGAINST_SKY = 0.27
"""A white blade against clouds has nothing dark in it on the clearest day."""
_LEAST_DETAIL, _LEAST_GROUND_SHARE = 0.025, 0.25
_BLUEST_GROUND = 50
_LEAST_BACKGROUND_SHARE = 0.15


def haze_of(pixels: Pixels, blade_px: NDArray[np.floating]) -> float | None:
    """The least contrast of a clear photo, over this one's. None where it cannot be told."""
    if (scale := _SIDE_PX / max(pixels.shape[:2])) > 2:
        return None
    width, height = (max(round(side * scale), 1) for side in pixels.shape[1::-1])
    # Sixteen samples take out the sensor's noise, far quicker than averaging every pixel.
    sampled = cv2.resize(pixels, (4 * width, 4 * height))
    small = cv2.resize(sampled, (width, height), interpolation=cv2.INTER_AREA)
    planes = cv2.split(small)
    darkest = np.array([quantile(each, 0.001) for each in planes])
    if darkest.min() < _DARKEST_HAZE:
        return 0.0
    brightest = np.array([quantile(each, 0.999) for each in planes])
    spread = brightest - darkest
    if not spread.any():
        return None

    x0, y0, x1, y1 = np.clip(blade_px * scale + (-2, -2, 3, 3), 0, None).astype(int)
    background = np.ones((height, width), bool)
    background[y0:y1, x0:x1] = False
    has_background = background.mean() >= _LEAST_BACKGROUND_SHARE
    # Fields and waves have fine detail throughout, and so would have shadows. The sky has neither.
    detail = cv2.medianBlur(np.abs(cv2.Laplacian(small[..., 1], cv2.CV_32F)), 5)
    is_blue_sky = small[..., 2].astype(int) - small[..., 0] > _BLUEST_GROUND
    is_ground = (detail > max(_LEAST_DETAIL * spread.max(), 2)) & ~is_blue_sky
    contrast = float((spread / brightest).max())
    if (is_ground[background] if has_background else is_ground).mean() > _LEAST_GROUND_SHARE:
        return _LEAST_CONTRAST_OVER_GROUND / contrast
    return _LEAST_CONTRAST_AGAINST_SKY / contrast if has_background else None
