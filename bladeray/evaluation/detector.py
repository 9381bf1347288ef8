"""Score a saved model on labelled photos, through the path that a survey takes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import Dataset, LabelledPhoto
from bladeray.evaluation import metrics
from bladeray.evaluation.data import caveats, chosen_split, in_models_names
from bladeray.evaluation.metrics import EvaluatedPhoto
from bladeray.evaluation.saliency import weak_scores
from bladeray.inspection.boxes import Detections
from bladeray.inspection.loading import load_model
from bladeray.inspection.result import Inspection
from bladeray.models.folder import SavedModel


def evaluate_detector(
    saved: SavedModel,
    data: str | os.PathLike[str],
    *,
    split: str | None = None,
    device: str = "auto",
    tile_px: int | None = None,
    skip_bad_labels: bool = False,
    rename: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Only the classes that both the model and the data know are scored.

    `rename` leads from the data's names for classes to the model's.
    """
    dataset = read_dataset(data, skip_bad_labels=skip_bad_labels)
    dataset = in_models_names(dataset, saved.card, rename)
    return evaluate_dataset(saved, dataset, split, device=device, tile_px=tile_px)


def evaluate_dataset(
    saved: SavedModel, dataset: Dataset, split: str | None, **options: Any
) -> dict[str, Any]:
    split, photos = chosen_split(dataset, split)
    classes = [name for name in saved.card.classes if name in dataset.classes]
    outcomes = inspect_labelled(saved, photos, classes, **options)
    thresholds = {name: saved.card.threshold(name) for name in classes}
    return {
        "model": saved.card.name,
        "split": split,
        **detection_scores(outcomes, thresholds),
        "weak": weak_scores(photos, outcomes, [*thresholds.values()]),
        "unknown_classes": [name for name in dataset.classes if name not in classes],
        **caveats(dataset, photos),
    }


def inspect_labelled(
    saved: SavedModel, photos: Sequence[LabelledPhoto], classes: Sequence[str], **options: Any
) -> list[EvaluatedPhoto]:
    """Average precision needs the doubtful boxes too, so the thresholds are lowered.

    A catch-all class is scored whole, or the faintest box of another class would erase its own.
    """
    lowest = dict.fromkeys(saved.card.classes, metrics.LOWEST_SCORED_CONFIDENCE)
    detector_alone = dict.fromkeys(["catch_all_class", "bank", "classifier"])
    card = saved.card.model_copy(update={"thresholds": lowest, **detector_alone})
    inspector = load_model(replace(saved, card=card), **options)
    inspections = inspector.inspect_all(photo.path for photo in photos)
    return [_outcome(*pair, classes) for pair in zip(photos, inspections, strict=True)]


def detection_scores(
    outcomes: Sequence[EvaluatedPhoto], thresholds: dict[str, float]
) -> dict[str, Any]:
    scores = metrics.average_precisions(outcomes, len(thresholds))
    resampled = metrics.resampled_ap50(outcomes, len(thresholds))
    counts = metrics.confusion(outcomes, list(thresholds.values()))
    by_class = {}
    for index, (name, threshold) in enumerate(thresholds.items()):
        hits, labelled, found = counts[index, index], counts[index].sum(), counts[:, index].sum()
        by_class[name] = {
            "boxes": int(labelled),
            "ap50": float(scores[index, 0]) if labelled else None,
            "ap50_interval": _interval(resampled[:, index]),
            "ap50_95": float(scores[index, 1]) if labelled else None,
            "threshold": threshold,
            "precision": float(hits / found) if found else None,
            "recall": float(hits / labelled) if labelled else None,
        }
    any_labelled = counts[:-1].any()
    map50, map50_95 = metrics.mean_over_classes(scores).tolist() if any_labelled else (None, None)
    scored = resampled[~np.isnan(resampled).all(axis=1)]
    return {
        "photos": len(outcomes),
        "groups": len({outcome.group for outcome in outcomes}),
        "map50": map50,
        "map50_interval": _interval(np.nanmean(scored, axis=1)),
        "map50_95": map50_95,
        "classes": by_class,
        "confusion": {"classes": [*thresholds, "background"], "counts": counts.tolist()},
        "evaluator": f"faster-coco-eval {version('faster-coco-eval')}",
    }


def _interval(resampled: np.ndarray) -> list[float] | None:
    """The central 95% of a bootstrap. One group alone gives no spread, and so no interval."""
    known = resampled[~np.isnan(resampled)]
    return np.percentile(known, [2.5, 97.5]).tolist() if len(known) else None


def _outcome(
    photo: LabelledPhoto, inspection: Inspection, classes: Sequence[str]
) -> EvaluatedPhoto:
    boxes = photo.boxes_px(inspection.width_px, inspection.height_px)
    truth = [(box, 1.0, label.name) for box, label in zip(boxes, photo.labels, strict=True)]
    found = [(each.box_px, each.confidence, each.label) for each in inspection.findings]

    def detections(rows: list[Any]) -> Detections:
        rows = [row for row in rows if row[2] in classes and row[2] in photo.checked_classes]
        return Detections(
            np.array([row[0] for row in rows], np.float32).reshape(-1, 4),
            np.array([row[1] for row in rows], np.float32),
            np.array([classes.index(row[2]) for row in rows], np.int64),
        )

    return EvaluatedPhoto(detections(truth), detections(found), photo.group)
