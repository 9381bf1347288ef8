"""From pixels to a detector's square input, and from its output back to boxes. Needs no torch."""

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.boxes import Boxes, Detections
from bladeray.models.card import View

PADDING_GREY = 114
MOST_DETECTIONS = 300
MOST_CANDIDATES = 3000
OVERLAP_IOU = 0.5


def fitted_size(width_px: int, height_px: int, view: View) -> tuple[int, int]:
    """The width and height that a frame takes up in the input, from its top left corner."""
    if view.resize == "stretch":
        return view.input_px, view.input_px
    scale = view.input_px / max(width_px, height_px)
    return max(1, round(width_px * scale)), max(1, round(height_px * scale))


def resized(pixels: NDArray[np.uint8], width_px: int, height_px: int) -> NDArray[np.uint8]:
    shrinking = width_px * height_px < pixels.shape[0] * pixels.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (width_px, height_px), interpolation=method), np.uint8)


def fit_to_input(pixels: NDArray[np.uint8], view: View) -> NDArray[np.uint8]:
    width_px, height_px = fitted_size(pixels.shape[1], pixels.shape[0], view)
    square = np.full((view.input_px, view.input_px, 3), PADDING_GREY, np.uint8)
    square[:height_px, :width_px] = resized(pixels, width_px, height_px)
    return square


def boxes_in_photo(boxes: Boxes, width_px: int, height_px: int, view: View) -> Boxes:
    """Undo `fit_to_input` for boxes, given the size of the photo or tile that it was shown."""
    size = np.array([width_px, height_px] * 2, np.float32)
    fitted = np.array(fitted_size(width_px, height_px, view) * 2, np.float32)
    return (boxes * (size / fitted)).clip(0, size)


def decode_predictions(
    prediction: NDArray[np.float32], lowest_confidence: float | NDArray[np.float32]
) -> Detections:
    """Boxes in input pixels from one image's (x, y, w, h, scores...) x anchors, best first.

    An anchor may propose several classes, and boxes suppress each other only within a class:
    a stain and a hole can share a place. The lowest confidence may be given for each class.
    """
    class_ids, anchors = np.nonzero(prediction[4:] >= np.reshape(lowest_confidence, (-1, 1)))
    confidences = prediction[4 + class_ids, anchors].astype(np.float32)
    centres, sizes = prediction[:2, anchors].T, prediction[2:4, anchors].T
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).astype(np.float32)
    found = Detections(boxes, confidences, class_ids.astype(np.int64))
    found = found[np.argsort(-confidences, kind="stable")[:MOST_CANDIDATES]]
    corners, far_corners = found.boxes_px[:, :2], found.boxes_px[:, 2:]
    kept = cv2.dnn.NMSBoxesBatched(
        np.hstack([corners, far_corners - corners]).tolist(),
        found.confidences.tolist(),
        found.class_ids.tolist(),
        0.0,
        OVERLAP_IOU,
    )
    return found[np.asarray(kept, np.int64)[:MOST_DETECTIONS]]
