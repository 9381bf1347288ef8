"""Trace pin holes and small leaks in their crops, as the maps' cells are too coarse to."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.cascade.judging import Judged
from bladeray.inspection.cascade.outlines import length_px
from bladeray.inspection.cascade.proposals import OIL, SMALL_BY_NATURE
from bladeray.inspection.cascade.regions import Floats, filled, hull_of
from bladeray.photo.decode import Pixels

_SMALL_LEAK_SHARE = 0.14
"""Of the photo's long side."""
_LEAST_TRACED_SHARE = 0.25
_ROUND = 1.5
_SMOOTHING_PX = 0.7
"""Unsmoothed, the darkest pixel changes whenever the crop moves by part of a pixel."""
_NEIGHBOURS = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])


def is_spot(label: str, outline_px: Floats, size_px: tuple[int, int]) -> bool:
    if label == OIL:
        return length_px(outline_px) < _SMALL_LEAK_SHARE * max(size_px)
    return label == SMALL_BY_NATURE


def traced(judged: Judged, label: str, crop: Pixels, window: Floats) -> Judged:
    """With the spot's own outline. A pin hole that shows no round spot loses confidence."""
    region, pixel_px = judged.region, (window[2:] - window[:2]) / len(crop)
    doubted = judged if label == OIL else replace(judged, confidence=judged.confidence / 2)
    if (spot := dark_spot(crop, (region.outline_px - window[:2]) / pixel_px)) is None:
        return doubted
    spot_px = spot * pixel_px + window[:2]
    width_px, spot_length_px = sorted(cv2.minAreaRect(spot_px)[1])
    if label == OIL:
        is_it = spot_length_px > _LEAST_TRACED_SHARE * length_px(region.outline_px)
    else:
        is_it = spot_length_px < _ROUND * width_px + region.pixel_px
    if not is_it:  # A speck in a film of oil, or a smear.
        return doubted
    return replace(judged, region=replace(region, outline_px=spot_px), is_traced=True)


def dark_spot(crop: NDArray[np.uint8], outline: Floats) -> Floats | None:
    """The darkest blob within an outline, traced at half its depth. Both are in the crop's pixels.

    None means that the darkness runs on, as that of a stain or a shadow does.
    """
    red, green, blue = crop.transpose(2, 0, 1)
    mean = (red.astype(np.float32) + green + blue) / 3  # Ten times as fast as a mean over an axis.
    grey = np.asarray(cv2.GaussianBlur(mean, (0, 0), _SMOOTHING_PX), np.float32)
    inside = filled(outline, grey.shape)
    near, far = (cv2.dilate(inside, np.ones((side, side), np.uint8)) > 0 for side in (9, 21))
    if not inside.any() or not (ring := far & ~near).any():
        return None
    darkest = np.unravel_index(np.where(inside, grey, np.inf).argmin(), grey.shape)
    level = float(grey[darkest] + np.median(grey[ring])) / 2
    dark = grey <= level
    blob = (blobs := cv2.connectedComponents(dark.astype(np.uint8))[1]) == blobs[darkest]
    if not dark[darkest] or (blob & ~far).any():
        return None
    return hull_of(_crossings(grey, blob, level))


def _crossings(grey: Floats, blob: NDArray[np.bool_], level: float) -> Floats:
    """The points between pixels where `grey` passes `level` on its way out of the blob."""
    pixels = np.argwhere(blob)[:, None]
    beside = (pixels + _NEIGHBOURS).clip(0, np.subtract(grey.shape, 1))
    own, other = grey[blob][:, None], grey[beside[..., 0], beside[..., 1]]
    shares = np.divide(level - own, other - own, out=np.full_like(other, 0.5), where=other > level)
    points = pixels + 0.5 + shares[..., None] * _NEIGHBOURS
    return points.reshape(-1, 2)[:, ::-1].astype(np.float32)
