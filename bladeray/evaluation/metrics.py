"""Scores for detected boxes against labelled ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray

from bladeray.inspection.boxes import Detections, ious
from bladeray.models.card import DEFAULT_THRESHOLD

LOWEST_SCORED_CONFIDENCE = 0.001
_MATCH_IOU = 0.5
# A class with noisy labels can have its best F-score at a threshold that floods the report.
_THRESHOLD_RANGE = (0.2, 0.9)


@dataclass(frozen=True, slots=True)
class EvaluatedPhoto:
    """One photo's labels and detections, the latter only of classes that were labelled in it."""

    truth: Detections
    found: Detections
    group: str = ""


def average_precisions(outcomes: Sequence[EvaluatedPhoto], class_count: int) -> NDArray[np.float64]:
    """COCO's AP50 and AP50-95 for each class. NaN for a class with no labelled box."""
    scores = np.full((class_count, 2), np.nan)
    labelled = np.unique(np.concatenate([outcome.truth.class_ids for outcome in outcomes]))
    scores[labelled] = 0
    if len(labelled) and any(len(outcome.found) for outcome in outcomes):
        truth = _as_coco([outcome.truth for outcome in outcomes], class_count)
        found = _as_coco([outcome.found for outcome in outcomes], class_count)
        evaluator = COCOeval_faster(truth, found, "bbox", print_function=lambda *_: None)
        evaluator.params.areaRng, evaluator.params.areaRngLbl = [[0, 1e10]], ["all"]
        evaluator.params.maxDets = [100]
        evaluator.evaluate()
        evaluator.accumulate()
        by_overlap = evaluator.eval["precision"][:, :, :, 0, -1].mean(axis=1)
        scores[labelled] = np.column_stack([by_overlap[0], by_overlap.mean(axis=0)])[labelled]
    return scores


def mean_over_classes(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    known = scores[~np.isnan(scores[:, 0])]
    return known.mean(axis=0) if len(known) else np.zeros(2)


def resampled_ap50(
    outcomes: Sequence[EvaluatedPhoto], class_count: int, draws: int = 200
) -> NDArray[np.float64]:
    """Draws x classes. Whole groups are resampled, because their photos are not independent."""
    by_group = defaultdict(list)
    for outcome in outcomes:
        by_group[outcome.group].append(outcome)
    groups, rng = list(by_group.values()), np.random.default_rng(0)
    if len(groups) < 2:
        return np.empty((0, class_count))
    resamples = (
        [
            outcome
            for index in rng.integers(len(groups), size=len(groups))
            for outcome in groups[index]
        ]
        for _ in range(draws)
    )
    return np.array([average_precisions(each, class_count)[:, 0] for each in resamples])


def best_thresholds(
    outcomes: Sequence[EvaluatedPhoto], class_count: int, recall_weight: float = 1.0
) -> list[float]:
    """For each class, the confidence that maximises the F-score with this beta."""
    confidences = np.concatenate([outcome.found.confidences for outcome in outcomes])
    class_ids = np.concatenate([outcome.found.class_ids for outcome in outcomes])
    hits = np.concatenate([_matches(x.truth, x.found, same_class=True) >= 0 for x in outcomes])
    true_ids = np.concatenate([outcome.truth.class_ids for outcome in outcomes])
    thresholds = []
    for class_id, positives in enumerate(np.bincount(true_ids, minlength=class_count)):
        rows = np.flatnonzero(class_ids == class_id)
        rows = rows[np.argsort(-confidences[rows])]
        if not hits[rows].any():
            thresholds.append(DEFAULT_THRESHOLD)
            continue
        reported = np.arange(1, len(rows) + 1)
        last = np.argmax(hits[rows].cumsum() / (recall_weight**2 * positives + reported))
        halfway = confidences[rows[last : last + 2]].mean() - 0.001
        thresholds.append(round(float(np.clip(halfway, *_THRESHOLD_RANGE)), 3))
    return thresholds


def confusion(outcomes: Sequence[EvaluatedPhoto], thresholds: Sequence[float]) -> NDArray[np.int64]:
    """Rows are labelled classes and columns found ones. The last of each is background."""
    background = len(thresholds)
    counts = np.zeros((background + 1, background + 1), np.int64)
    for outcome in outcomes:
        truth, found = outcome.truth, outcome.found
        found = found[found.confidences >= np.take(thresholds, found.class_ids)]
        # Right classes pair first, so that the diagonal agrees with precision and recall.
        for same_class in (True, False):
            matches = _matches(truth, found, same_class=same_class)
            paired = matches >= 0
            np.add.at(counts, (truth.class_ids[matches[paired]], found.class_ids[paired]), 1)
            truth, found = truth[~np.isin(range(len(truth)), matches)], found[~paired]
        np.add.at(counts[:, background], truth.class_ids, 1)
        np.add.at(counts[background], found.class_ids, 1)
    return counts


def labelled_boxes_found(outcome: EvaluatedPhoto, thresholds: Sequence[float]) -> NDArray[np.bool_]:
    """Which of the labelled boxes a detection of their class claims."""
    found = outcome.found[outcome.found.confidences >= np.take(thresholds, outcome.found.class_ids)]
    return np.isin(range(len(outcome.truth)), _matches(outcome.truth, found, same_class=True))


def _matches(truth: Detections, found: Detections, *, same_class: bool) -> NDArray[np.int64]:
    """The labelled box that each detection claims, most confident first, or -1."""
    overlaps = ious(found.boxes_px, truth.boxes_px)
    if same_class:
        overlaps *= found.class_ids[:, None] == truth.class_ids
    matches = np.full(len(found), -1)
    for row in np.argsort(-found.confidences, kind="stable") if len(truth) else ():
        if overlaps[row].max() >= _MATCH_IOU:
            matches[row] = overlaps[row].argmax()
            overlaps[:, matches[row]] = 0
    return matches


def _as_coco(photos: Sequence[Detections], class_count: int) -> Any:
    annotations: list[dict[str, Any]] = []
    for image_id, each in enumerate(photos):
        columns = (each.boxes_px.tolist(), each.class_ids.tolist(), each.confidences.tolist())
        for (x0, y0, x1, y1), class_id, confidence in zip(*columns, strict=True):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": class_id,
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": (x1 - x0) * (y1 - y0),
                    "score": confidence,
                    "iscrowd": 0,
                }
            )
    images = [{"id": index} for index in range(len(photos))]
    categories = [{"id": index} for index in range(class_count)]
    return COCO({"images": images, "categories": categories, "annotations": annotations})
