"""Draw a window onto a labelled photo, at any scale, angle and place."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from bladeray.datasets.labels import LabelledPhoto, open_file
from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.inspection.network_io import PADDING_GREY, resized
from bladeray.training.detector.samples.sample import CELL_PX, Sample

Pair = tuple[float, float]

_CACHE_BYTES = 2**30
_LEAST_SHARE_BYTES = 2**24
"""Small photos decode so quickly that it is not worth filling the cache with them."""


@dataclass(frozen=True, slots=True)
class WindowPlacement:
    photo_size_px: Pair
    """The width and height that the whole photo would have in the window."""
    centre: Pair
    """The point of the photo, in fractions of its size, that lands in the middle of the window."""
    angle_deg: float = 0.0

    def matrix(self, width_px: int, height_px: int) -> NDArray[np.float64]:
        """From fractions of the photo to pixels of the window."""
        linear = cv2.getRotationMatrix2D((0, 0), self.angle_deg, 1)[:, :2] * self.photo_size_px
        offset = np.array([width_px, height_px]) / 2 - linear @ self.centre
        return np.vstack([np.column_stack([linear, offset]), [0, 0, 1]])


def render(
    photo: LabelledPhoto,
    classes: Sequence[str],
    pose: WindowPlacement,
    width_px: int,
    height_px: int,
) -> Sample:
    """Labels whose class is not in `classes`, or not checked in the photo, are left out."""
    matrix = pose.matrix(width_px, height_px)
    window = np.array([[0, 0], [width_px, 0], [width_px, height_px], [0, height_px]], np.float32)
    boxes, class_ids, visible_shares = [], [], []
    for label in photo.labels:
        if label.name not in photo.checked_classes or label.name not in classes:
            continue
        hull = cv2.convexHull((label.outline @ matrix[:2, :2].T + matrix[:2, 2]).astype(np.float32))
        area, inside = cv2.intersectConvexConvex(hull, window) if len(hull) > 2 else (0, hull)
        if area > 0:
            boxes.append([*inside[:, 0].min(axis=0), *inside[:, 0].max(axis=0)])
            class_ids.append(classes.index(label.name))
            visible_shares.append(area / cv2.contourArea(hull))
    checked = [name in photo.checked_classes for name in classes]
    return Sample(
        _warp(photo.path, pose, matrix, window),
        np.array(boxes, np.float32).reshape(-1, 4).clip(0, np.tile(window[2], 2)),
        np.array(class_ids, np.int64),
        np.tile(checked, (height_px // CELL_PX, width_px // CELL_PX, 1)),
    ).keeping_visible(np.array(visible_shares, np.float32))


def _warp(
    path: Path, pose: WindowPlacement, matrix: NDArray[np.float64], window: NDArray[np.float32]
) -> NDArray[np.uint8]:
    # Rounded up to a power of two, so that near scales share one decode.
    pixels = _decoded(path, 1 << int(np.ceil(np.log2(min(pose.photo_size_px) * 0.8))))
    size = np.array(pixels.shape[1::-1])
    seen = (np.column_stack([window, np.ones(4)]) @ np.linalg.inv(matrix).T)[:, :2] * size
    start = np.clip(np.floor(seen.min(axis=0)) - 1, 0, size - 1).astype(int)
    end = np.clip(np.ceil(seen.max(axis=0)) + 1, start + 1, size).astype(int)
    patch = pixels[start[1] : end[1], start[0] : end[0]]
    scales = np.minimum(np.array(pose.photo_size_px) / size, 1)
    if scales.min() < 0.7:  # warping alone would skip pixels
        patch = resized(patch, *np.ceil((end - start) * scales).astype(int))
    step = (end - start) / patch.shape[1::-1] / size
    origin = start / size + step / 2
    from_patch = matrix @ [[step[0], 0, origin[0]], [0, step[1], origin[1]], [0, 0, 1]]
    from_patch[:2, 2] -= 0.5  # OpenCV counts from the middle of a pixel
    size_px = int(window[2, 0]), int(window[2, 1])
    warped = cv2.warpAffine(patch, from_patch[:2], size_px, borderValue=(PADDING_GREY,) * 3)
    return np.asarray(warped, np.uint8)


@cached(LRUCache(_CACHE_BYTES, lambda pixels: max(pixels.nbytes, _LEAST_SHARE_BYTES)), lock=Lock())
def _decoded(path: Path, at_least_px: int) -> NDArray[np.uint8]:
    try:
        return open_file(path).pixels(at_least_px)
    except UnreadablePhotoError as error:
        raise BladerayError(f"{path}: {error}") from error
