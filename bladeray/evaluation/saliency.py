"""The BladeYOLO paper's weak-saliency subset: labelled boxes that are both small and faint."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.datasets.labels import LabelledPhoto
from bladeray.evaluation.metrics import (
    EvaluatedPhoto,
    average_precisions,
    labelled_boxes_found,
    mean_over_classes,
)
from bladeray.inspection.boxes import Boxes, areas
from bladeray.photo.decode import Pixels

_WEAKEST_PERCENT = 30
_SURROUND_SCALE = 1.5


def weak_scores(
    photos: Sequence[LabelledPhoto], outcomes: Sequence[EvaluatedPhoto], thresholds: Sequence[float]
) -> dict[str, Any]:
    """AP covers every box of the photos that hold a weak one. Recall covers the weak ones alone."""
    marks = weak_boxes(
        [
            saliencies(photo.open().pixels(), outcome.truth.boxes_px)
            if len(outcome.truth)
            else np.empty((0, 2))
            for photo, outcome in zip(photos, outcomes, strict=True)
        ]
    )
    subset = [(each, weak) for each, weak in zip(outcomes, marks, strict=True) if weak.any()]
    counts = {"boxes": sum(int(weak.sum()) for weak in marks), "photos": len(subset)}
    if not subset:
        return counts | dict.fromkeys(["map50", "map50_95", "recall", "recall_at_any_confidence"])

    def recall(lowest: Sequence[float]) -> float:
        found = sum(int(labelled_boxes_found(each, lowest)[weak].sum()) for each, weak in subset)
        return found / counts["boxes"]

    precisions = average_precisions([each for each, _ in subset], len(thresholds))
    map50, map50_95 = mean_over_classes(precisions).tolist()
    return counts | {
        "map50": map50,
        "map50_95": map50_95,
        "recall": recall(thresholds),
        "recall_at_any_confidence": recall([0.0] * len(thresholds)),
    }


def saliencies(pixels: Pixels, boxes_px: Boxes) -> NDArray[np.float64]:
    """Each box's share of the photo, and its contrast: NaN where nothing surrounds it."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)

    def sum_and_count(centre: NDArray[np.float32], size: NDArray[np.float32]) -> NDArray[np.int64]:
        x0, y0, x1, y1 = np.rint([*(centre - size / 2), *(centre + size / 2)]).clip(0).astype(int)
        window = grey[y0:y1, x0:x1]
        return np.array([window.sum(dtype=np.int64), window.size])

    contrasts = []
    for box in boxes_px:
        centre, size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        inside = sum_and_count(centre, size)
        ring = sum_and_count(centre, _SURROUND_SCALE * size) - inside
        known = inside[1] and ring[1]
        contrasts.append(abs(inside[0] / inside[1] - ring[0] / ring[1]) if known else np.nan)
    return np.column_stack([areas(boxes_px) / grey.size, contrasts])


def weak_boxes(by_photo: Sequence[NDArray[np.float64]]) -> list[NDArray[np.bool_]]:
    """Mark those among the lowest in both saliencies, over all photos and classes."""
    pooled = np.concatenate(by_photo)
    pooled = pooled[~np.isnan(pooled[:, 1])]
    limits = np.percentile(pooled, _WEAKEST_PERCENT, axis=0) if len(pooled) else np.zeros(2)
    return [(each[:, 0] <= limits[0]) & (each[:, 1] <= limits[1]) for each in by_photo]
