"""An imported model's outputs to boxes and masks, by the rules of ultralytics' predictor."""

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.boxes import Boxes, Detections, ious
from bladeray.inspection.network_io import MOST_DETECTIONS
from bladeray.models.imported.layout import Layout

_OVERLAP_IOU = 0.7
_MOST_CANDIDATES = 30_000

Floats = NDArray[np.float32]


def decode(predictions: Floats, layout: Layout, lowest: Floats) -> tuple[Detections, Floats]:
    """Boxes in the input's pixels, and each one's weights for the prototype masks.

    `lowest` has a confidence for each class. An anchor proposes only its likeliest class.
    """
    if layout.output == "anchors":
        scores, weights = np.split(predictions[4:], [len(lowest)])
        rows = np.flatnonzero(scores.max(axis=0) >= lowest.min())
        scores, weights = scores[:, rows], weights[:, rows].T
        found = Detections(_corners(predictions[:4, rows].T), scores.max(0), scores.argmax(0))
    else:
        boxes, weights = predictions[:, :4], predictions[:, 6:]
        if layout.output == "queries":
            boxes = _corners(boxes) * np.array([layout.width_px, layout.height_px] * 2, np.float32)
        found = Detections(boxes, predictions[:, 4], predictions[:, 5].astype(np.int64))
    rows = np.flatnonzero(found.confidences >= lowest[found.class_ids])
    rows = rows[np.argsort(-found.confidences[rows], kind="stable")[:_MOST_CANDIDATES]]
    if layout.output == "anchors":
        rows = rows[_unsuppressed(found[rows])]
    rows = rows[:MOST_DETECTIONS]
    return found[rows], weights[rows]


def mask_contours(
    prototypes: Floats, weights: Floats, box_px: Boxes, input_px: tuple[int, ...]
) -> list[Floats]:
    """Around each piece of one box's mask, along the outer edges of its pixels."""
    x0, y0, x1, y1 = np.ceil(box_px).clip(0, input_px * 2).astype(int)
    mask = cv2.resize(np.tensordot(weights, prototypes, 1), input_px)[y0:y1, x0:x1] > 0
    if not mask.any():
        return []
    # A contour runs through the centres of cells, so each cell here stands for a pixel's corner.
    corners = cv2.dilate(np.pad(mask, (0, 1)).view(np.uint8), np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [np.asarray(each[:, 0] + [x0, y0], np.float32) for each in contours]


def _unsuppressed(found: Detections) -> list[int]:
    """The rows that no better box of their class overlaps. `found` has the best first."""
    kept: list[int] = []
    left = np.arange(len(found))
    while len(left) and len(kept) < MOST_DETECTIONS:
        kept.append(best := left[0])
        left = left[1:]
        overlaps = ious(found.boxes_px[best][None], found.boxes_px[left])[0] > _OVERLAP_IOU
        left = left[~(overlaps & (found.class_ids[left] == found.class_ids[best]))]
    return kept


def _corners(boxes: Floats) -> Boxes:
    centres, sizes = boxes[:, :2], boxes[:, 2:]
    return np.hstack([centres - sizes / 2, centres + sizes / 2])
