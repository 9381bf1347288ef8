"""A stochastic configuration network: one hidden layer of sigmoids over an embedding."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

NO_DEFECT = "none"
"""The class for "none of these", which gives no finding."""


@dataclass(frozen=True)
class Scn:
    """Takes embeddings as they are: their scaling is folded into the hidden layer."""

    hidden_weights: Matrix
    """Features x nodes."""
    hidden_biases: Matrix
    output_weights: Matrix
    """Nodes x classes."""
    temperature: float = 1.0

    def scores(self, features: NDArray[np.floating]) -> Matrix:
        """Least-squares estimates of the one-hot class: near 1 for it, near 0 for the others."""
        # For one embedding, BLAS would wake threads that then spin on the networks' cores.
        times: Any = partial(np.einsum, "i,ij->j") if features.ndim == 1 else np.matmul
        hidden = sigmoid(times(features, self.hidden_weights) + self.hidden_biases)
        return times(hidden, self.output_weights)

    def probabilities(self, scores: Matrix) -> Matrix:
        shares = np.exp((scores - scores.max(axis=-1, keepdims=True)) / self.temperature)
        return shares / shares.sum(axis=-1, keepdims=True)


def sigmoid(values: Matrix) -> Matrix:
    # Unlike 1 / (1 + exp(-x)), this form cannot overflow.
    return 0.5 + 0.5 * np.tanh(0.5 * values)
