"""Boxes as arrays of x0, y0, x1, y1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Detections:
    """Parallel arrays with one row per box."""

    boxes_px: Boxes
    confidences: NDArray[np.float32]
    class_ids: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.confidences)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.int64] | slice) -> "Detections":
        return Detections(self.boxes_px[rows], self.confidences[rows], self.class_ids[rows])


def areas(boxes: Boxes) -> NDArray[np.float32]:
    sides = (boxes[..., 2:] - boxes[..., :2]).clip(min=0)
    return sides[..., 0] * sides[..., 1]


def intersections(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """The area that each of `first` shares with each of `second`."""
    top_left = np.maximum(first[:, None, :2], second[None, :, :2])
    bottom_right = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return areas(np.concatenate([top_left, bottom_right], axis=-1))


def ious(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    shared = intersections(first, second)
    return shared / (areas(first)[:, None] + areas(second)[None] - shared).clip(min=1e-9)
