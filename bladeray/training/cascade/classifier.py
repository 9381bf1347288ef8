"""Fit the region classifier to embeddings."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from torch import Tensor, nn

from bladeray.models.cascade.classifier import Floats, RegionClassifier
from bladeray.training.cascade.optimizing import optimize

_CODE_LENGTH, _HIDDEN, _MEMBERS = 512, 256, 4
_WHITENING = 0.25
"""Full whitening would be 0.5. It drowns the directions that matter in those that are noise."""
_BATCH = 128
_KEPT_SOUND, _KEPT_OF_A_LABEL = 1500, 350


def fit_projection(embeddings: Floats) -> tuple[Floats, Floats]:
    """The mean and the matrix that turn an embedding into a code."""
    mean, deviation = embeddings.mean(axis=0), embeddings.std(axis=0) + 1e-6
    pca = PCA(min(_CODE_LENGTH, len(embeddings)), svd_solver="covariance_eigh")
    pca.fit((embeddings - mean) / deviation)
    scales = (pca.explained_variance_ + 1e-3) ** -_WHITENING
    scales /= np.sqrt(np.mean(pca.explained_variance_ * scales**2))
    return mean, (pca.components_.T * scales / deviation[:, None]).astype(np.float32)


def fit_classifier(
    start: RegionClassifier,
    codes: Floats,
    label_ids: NDArray[np.int64],
    weights: Floats,
    steps: int,
    rate: float = 2e-3,
) -> RegionClassifier:
    """Goes on from `start`, which already has an output for each label."""
    hidden, output = (
        nn.Linear(*each.shape) for each in (start.hidden_weights, start.output_weights)
    )
    for layer, matrix, biases in (
        (hidden, start.hidden_weights, start.hidden_biases),
        (output, start.output_weights, start.output_biases),
    ):
        layer.load_state_dict({"weight": torch.tensor(matrix.T), "bias": torch.tensor(biases)})
    network = nn.Sequential(nn.Dropout(0.15), hidden, nn.ReLU(), nn.Dropout(0.3), output)
    examples = torch.tensor(codes), torch.tensor(label_ids), torch.tensor(weights)

    def next_loss() -> Tensor:
        inputs, targets = noisy_batch(*examples)
        return F.cross_entropy(network(inputs), targets, label_smoothing=0.01)

    optimize(network.train(), next_loss, steps, rate, 0.5, lambda _: None)
    return RegionClassifier(start.mean, start.projection, *_arrays(network))


def noisy_batch(codes: Tensor, label_ids: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    rows = torch.multinomial(weights, _BATCH, replacement=True)
    return codes[rows] + 0.5 * torch.randn(_BATCH, codes.shape[1]), label_ids[rows]


def new_classifier(
    embeddings: Floats, label_ids: NDArray[np.int64], labels: int, steps: int
) -> RegionClassifier:
    """The mean logits of several networks, since each alone differs on real photos by its seed."""
    mean, projection = fit_projection(embeddings)
    codes, weights = (embeddings - mean) @ projection, np.ones(len(embeddings), np.float32)
    members = []
    for _ in range(_MEMBERS):
        layers = nn.Sequential(nn.Linear(projection.shape[1], _HIDDEN), nn.Linear(_HIDDEN, labels))
        start = RegionClassifier(mean, projection, *_arrays(layers))
        members.append(fit_classifier(start, codes, label_ids, weights, steps))
    return RegionClassifier(
        mean,
        projection,
        np.hstack([each.hidden_weights for each in members]),
        np.hstack([each.hidden_biases for each in members]),
        np.vstack([each.output_weights for each in members]) / np.float32(_MEMBERS),
        np.mean([each.output_biases for each in members], axis=0),
    )


def _arrays(network: nn.Module) -> list[Floats]:
    return [each.detach().numpy().T.copy() for each in network.parameters()]


def rehearsal_of(
    codes: Floats, label_ids: NDArray[np.int64], rng: Generator
) -> dict[str, NDArray[Any]]:
    """A sample to keep in the model, with all of a rare label, and weights that undo that bias."""
    counts = np.bincount(label_ids)
    most = np.where(np.arange(len(counts)) == 0, _KEPT_SOUND, _KEPT_OF_A_LABEL)
    shuffled = rng.permutation(len(codes))
    rows = np.concatenate([shuffled[label_ids[shuffled] == x][:n] for x, n in enumerate(most)])
    weights = np.maximum(counts / most, 1).astype(np.float32)[label_ids[rows]]
    return {"codes": codes[rows], "label_ids": label_ids[rows], "weights": weights}
