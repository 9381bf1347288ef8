"""Fit an SCN to embeddings, choosing its size, ridge penalty and temperature on held-out groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from bladeray.datasets.groups import assign_folds
from bladeray.models.scn.network import Matrix, Scn
from bladeray.training.scn.growth import grow

SIZES = (25, 50, 100, 200, 350, 500)
RIDGES = (0.3, 1.0, 3.0, 10.0, 30.0)
FOLDS = 4
MEMBERS = 4
"""Networks that are grown from different seeds and averaged, to cancel the luck of the draw."""
# Held-out crops that are all right would drive the temperature to zero.
_TEMPERATURES = (0.03, 3.0)
_USUAL_TEMPERATURE = 0.2


@dataclass(frozen=True)
class FittedScn:
    scn: Scn
    ridge: float
    held_out_probabilities: Matrix
    """For each crop, from the network of the fold that left its group out."""
    folds: NDArray[np.int64]


@dataclass(frozen=True)
class _Trial:
    loss: float
    nodes: int
    ridge: float
    temperature: float
    scores: Matrix


def fit_scn(
    features: NDArray[np.floating],
    class_ids: NDArray[np.int64],
    groups: Sequence[str],
    class_count: int,
    seed: int = 0,
    sizes: Sequence[int] = (),
    ridges: Sequence[float] = RIDGES,
) -> FittedScn:
    """Choose the settings with the least log loss across grouped folds, then refit on all crops."""
    sizes = sizes or SIZES
    fold_count = min(FOLDS, len(set(groups)))
    folds = np.array(assign_folds(groups, fold_count, seed))
    targets = np.eye(class_count)[class_ids]
    trials = []
    # A class that lies in one fold cannot be right when set aside, and would only sow doubt.
    folds_with_class = (targets.T @ np.eye(fold_count)[folds] > 0).sum(axis=1)
    fair = folds_with_class[class_ids] > 1
    for ridge in ridges:
        scores = np.zeros((len(sizes), *targets.shape))
        for fold in range(fold_count):
            aside = folds == fold
            networks = _networks(features[~aside], targets[~aside], sizes, ridge, seed)
            scores[:, aside] = [each.scores(features[aside]) for each in networks]
        for nodes, held_out in zip(sizes, scores, strict=True):
            temperature, loss = _calibrate(held_out[fair], targets[fair])
            trials.append(_Trial(loss, nodes, ridge, temperature, held_out))
    best = min(trials, key=lambda trial: trial.loss)
    members = [
        _networks(features, targets, [best.nodes], best.ridge, MEMBERS * seed + member)[0]
        for member in range(MEMBERS)
    ]
    scn = Scn(
        np.hstack([each.hidden_weights for each in members]),
        np.hstack([each.hidden_biases for each in members]),
        np.vstack([each.output_weights for each in members]) / MEMBERS,
        best.temperature,
    )
    return FittedScn(scn, best.ridge, scn.probabilities(best.scores), folds)


def _networks(
    features: NDArray[np.floating], targets: Matrix, sizes: Sequence[int], ridge: float, seed: int
) -> list[Scn]:
    """One growth, read at each size. The networks take the features unscaled."""
    # Inputs of unit length keep the sigmoids out of saturation.
    mean = features.mean(axis=0, dtype=np.float64)
    scale = max(np.sqrt(features.var(axis=0, dtype=np.float64).sum()), 1e-9)
    # Least squares ignores rare classes, and full balancing overstates them. This is halfway.
    weights = (targets @ targets.sum(axis=0)) ** -0.5
    growth = grow(
        (features - mean) / scale,
        targets,
        weights / weights.mean(),
        max_nodes=max(sizes),
        ridge=ridge,
        random=np.random.default_rng(seed),
    )
    return [
        Scn(
            each.hidden_weights / scale,
            each.hidden_biases - (mean / scale) @ each.hidden_weights,
            each.output_weights,
        )
        for each in map(growth.first, sizes)
    ]


def _calibrate(scores: Matrix, targets: Matrix) -> tuple[float, float]:
    """The temperature with the least log loss, and that loss."""
    if not len(scores):
        return _USUAL_TEMPERATURE, 0.0

    def log_loss(temperature: float) -> float:
        return -float((log_softmax(scores / temperature, axis=1) * targets).sum(axis=1).mean())

    best = minimize_scalar(log_loss, bounds=_TEMPERATURES, method="bounded")
    return float(best.x), float(best.fun)
