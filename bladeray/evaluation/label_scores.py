"""How good a classifier's labels and probabilities are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats.contingency import crosstab
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from bladeray.models.scn.network import Matrix

_CONFIDENCE_BINS = 10


def label_scores(truth: Sequence[str], predicted: Sequence[str]) -> dict[str, Any]:
    """Rows of the confusion matrix are the true classes. A share of nothing is null."""
    names = sorted({*truth, *predicted})
    counts = crosstab(truth, predicted, levels=(names, names)).count
    precision, recall, f1, present = precision_recall_fscore_support(
        truth, predicted, labels=names, zero_division=np.nan
    )
    return {
        "accuracy": _rounded(accuracy_score(truth, predicted)),
        "balanced_accuracy": _rounded(np.nanmean(recall)),
        "macro_f1": _rounded(f1.mean()),
        "classes": {
            name: {
                "examples": int(present[row]),
                "precision": _rounded(precision[row]),
                "recall": _rounded(recall[row]),
                "f1": _rounded(f1[row]),
            }
            for row, name in enumerate(names)
        },
        "confusion": {"classes": names, "counts": counts.tolist()},
    }


def calibration_scores(probabilities: Matrix, class_ids: NDArray[np.int64]) -> dict[str, Any]:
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


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)
