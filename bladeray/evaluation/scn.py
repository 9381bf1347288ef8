"""Score an scn model photo by photo, through the pipeline that a survey runs."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bladeray.datasets.examples import decoded, read_examples
from bladeray.datasets.labels import LabelledPhoto
from bladeray.evaluation.data import caveats, chosen_split, in_models_names
from bladeray.evaluation.label_scores import calibration_scores, label_scores
from bladeray.inspection.scn.blade_crops import whole_frame
from bladeray.inspection.scn.pipeline import ScnInspector, decide
from bladeray.models.folder import SavedModel
from bladeray.models.scn.network import NO_DEFECT

Tracker = Callable[[Sequence[LabelledPhoto]], Iterable[LabelledPhoto]]
"""Wraps the photos as they are worked through, to show progress."""


def evaluate_scn(
    saved: SavedModel,
    data: str | os.PathLike[str],
    split: str | None = None,
    *,
    device: str = "auto",
    skip_bad_labels: bool = False,
    rename: Mapping[str, str] | None = None,
    track: Tracker = iter,
) -> dict[str, Any]:
    """Score one split of `data`: by default val, else test, else all."""
    examples = read_examples(data, skip_bad_labels=skip_bad_labels)
    dataset = in_models_names(examples.dataset, saved.card, rename)
    split, photos = chosen_split(dataset, split)
    localize = examples.boxed or saved.card.training.get("localized", True)
    inspector = ScnInspector(saved, device)
    return {
        "model": saved.card.name,
        "split": split,
        **score_photos(inspector, track(photos), localize=localize),
        "unknown_classes": [name for name in dataset.classes if name not in saved.card.classes],
        **caveats(dataset, photos),
    }


def score_photos(
    inspector: ScnInspector, examples: Iterable[LabelledPhoto], *, localize: bool = True
) -> dict[str, Any]:
    """A photo's label is its most confident finding, and is right if the photo has that defect.

    A photo where no blade is found has no finding, so its defects count as missed.
    """
    outputs = inspector.model.outputs
    defect_ids = [outputs.index(name) for name in inspector.card.classes]
    truth, predicted, rows, true_ids, without_blade = [], [], [], [], 0
    for example in examples:
        photo = decoded(example)
        if localize:
            ((blades, probabilities),) = inspector.find_blades([inspector.prepare(photo)])
        else:
            probabilities = inspector.classify(photo, blades := whole_frame(photo))
        worst = probabilities[np.argsort(-probabilities[:, defect_ids].max(axis=1))[:1]]
        found = decide(worst, outputs, inspector.card.thresholds)
        present = [label.name for label in example.labels if label.name in inspector.card.classes]
        predicted.append(found[0] if found else NO_DEFECT)
        truth.append(predicted[-1] if predicted[-1] in present else min(present, default=NO_DEFECT))
        without_blade += not len(blades)
        if len(blades) and truth[-1] in outputs:
            rows.append(worst[0])
            true_ids.append(outputs.index(truth[-1]))
    return {
        "photos": len(truth),
        "no_blade": without_blade,
        **label_scores(truth, predicted),
        "calibration": calibration_scores(np.array(rows), np.array(true_ids)) if rows else None,
    }
