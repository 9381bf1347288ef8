"""How good a classifier's labels and probabilities are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bladeray.models.scn.network import Matrix

_CONFIDENCE_BINS = 10


def label_scores(truth: Sequence[str], predicted: Sequence[str]) -> dict[str, Any]:
    """Rows of the confusion matrix are the true classes. A share of nothing is null."""
    names = sorted({*truth, *predicted})
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (np.searchsorted(names, truth), np.searchsorted(names, predicted)), 1)
    hits, present, claimed = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    f1 = 2 * hits / (present + claimed)
    return {
        "accuracy": _share(hits.sum(), len(truth)),
        "balanced_accuracy": _rounded(np.mean(hits[present > 0] / present[present > 0])),
        "macro_f1": _rounded(f1.mean()),
        "classes": {
            name: {
                "examples": int(present[row]),
                "precision": _share(hits[row], claimed[row]),
                "recall": _share(hits[row], present[row]),
                "f1": _rounded(f1[row]),
            }
            for row, name in enumerate(names)
        },
        "confusion": {"classes": names, "counts": counts.tolist()},
    }


def calibration_scores(probabilities: Matrix, class_ids: NDArray[np.int64]) -> dict[str, float]:
    """`expected_error` is the mean gap between confidence and accuracy, over bins of confidence."""
    confidences = probabilities.max(axis=1)
    gaps = confidences - (probabilities.argmax(axis=1) == class_ids)
    bins = (confidences * _CONFIDENCE_BINS).astype(int).clip(max=_CONFIDENCE_BINS - 1)
    of_truth = probabilities[np.arange(len(class_ids)), class_ids]
    return {
        "expected_error": _rounded(np.abs(np.bincount(bins, gaps)).sum() / len(gaps)),
        "mean_confidence": _rounded(confidences.mean()),
        "log_loss": _rounded(-np.log(of_truth.clip(min=1e-12)).mean()),
    }


def _share(part: float, whole: float) -> float | None:
    return _rounded(part / whole) if whole else None


def _rounded(value: float) -> float:
    return round(float(value), 4)
