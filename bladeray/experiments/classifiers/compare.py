"""Every classifier on every kind of features, over the same grouped folds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from bladeray.datasets.examples import Examples
from bladeray.datasets.groups import assign_folds
from bladeray.datasets.labels import LabelledPhoto
from bladeray.datasets.leaks.fingerprints import Progress, silently
from bladeray.datasets.leaks.related import regrouped
from bladeray.errors import BladerayError, UsageError
from bladeray.evaluation.label_scores import label_scores
from bladeray.experiments.classifiers.features import FEATURES, Features, extract, fitted_on
from bladeray.experiments.classifiers.learners import CLASSIFIERS
from bladeray.inspection.runtime.backend import resolve_device
from bladeray.inspection.scn.blade_crops import Localizer
from bladeray.models.folder import SavedModel
from bladeray.models.scn.network import NO_DEFECT
from bladeray.training.scn.blades import are_whole_photos, localizer_in
from bladeray.training.scn.fit import FOLDS

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ClassifierComparison:
    summary: dict[str, Any]
    """Ready to be written as JSON."""
    labels: list[str]
    features: dict[tuple[str, bool], Features]


def compare_classifiers(
    examples: Examples,
    localizer: SavedModel,
    *,
    features: Sequence[str] = ("dinov2", "resnet18", "pca"),
    classifiers: Sequence[str] = tuple(CLASSIFIERS),
    localize: bool | None = None,
    device: str = "auto",
    seed: int = 0,
    progress: Progress = silently,
) -> ClassifierComparison:
    """All splits are pooled, and each photo is labelled once, by the fold that left it out."""
    _check_names(features, FEATURES, "features")
    _check_names(classifiers, CLASSIFIERS, "classifier")
    photos = regrouped(examples.dataset.photos, device, progress)
    labels, groups = _rarest_labels(photos), [photo.group for photo in photos]
    folds = np.array(assign_folds(groups, FOLDS, seed))
    classes, class_ids = np.unique(labels, return_inverse=True)
    if len({*groups}) < FOLDS or any(len({*class_ids[folds != x]}) < 2 for x in range(FOLDS)):
        raise BladerayError(
            f"Comparing needs {FOLDS} groups, and two classes outside each fold. The photos are "
            f"of {', '.join(classes)}, in {len({*groups})} group(s)"
        )
    chosen = resolve_device(device)
    localize = examples.boxed or (are_whole_photos(photos) if localize is None else localize)
    finder = Localizer(localizer_in(localizer), chosen, None) if localize else None
    extracted, without_blade = extract(progress(photos, "Embedding"), features, finder, chosen)

    predicted = {key: np.zeros_like(class_ids) for key in product(extracted, classifiers)}
    for arm, fold in progress([*product(extracted, range(FOLDS))], "Fitting"):
        seen = folds != fold
        rows = fitted_on(arm[0], extracted[arm], seen)
        for name in classifiers:
            learn = CLASSIFIERS[name][1]
            predict = learn(rows[seen], class_ids[seen], np.array(groups)[seen].tolist(), seed)
            predicted[arm, name][~seen] = predict(rows[~seen])
    results = [
        {
            "features": kind,
            "localized": localized,
            "classifier": name,
            **label_scores(labels, classes[ids].tolist()),
            "accuracy_by_fold": (
                np.bincount(folds, ids == class_ids) / np.bincount(folds)
            ).tolist(),
        }
        for ((kind, localized), name), ids in predicted.items()
    ]
    summary = {
        "format_version": FORMAT_VERSION,
        "photos": len(photos),
        "groups": len({*groups}),
        "folds": FOLDS,
        "seed": seed,
        "classes": dict(Counter(labels).most_common()),
        "photos_without_blade": without_blade if localize else None,
        "results": results,
    }
    return ClassifierComparison(summary, labels, extracted)


def _rarest_labels(photos: Sequence[LabelledPhoto]) -> list[str]:
    counts = Counter(label.name for photo in photos for label in photo.labels)
    return [
        min(sorted(label.name for label in photo.labels), key=counts.__getitem__, default=NO_DEFECT)
        for photo in photos
    ]


def _check_names(names: Sequence[str], known: Iterable[str], kind: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"There is no {kind} {unknown[0]!r}: choose from {', '.join(known)}")
