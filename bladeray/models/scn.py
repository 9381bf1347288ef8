"""A stochastic configuration network: one hidden layer of sigmoids over an embedding."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

NO_DEFECT = "none"
"""The class for "none of these", which gives no finding."""


@dataclass(frozen=True)
class Scn:
    """Scaling of the inputs is folded into the hidden layer, and temperature into the output."""

    hidden_weights: Matrix
    """Features x nodes."""
    hidden_biases: Matrix
    output_weights: Matrix
    """Nodes x classes."""

    def hidden(self, features: NDArray[np.floating]) -> Matrix:
        return sigmoid(features @ self.hidden_weights + self.hidden_biases)

    def scores(self, features: NDArray[np.floating]) -> Matrix:
        return self.hidden(features) @ self.output_weights

    def probabilities(self, features: NDArray[np.floating]) -> Matrix:
        return softmax(self.scores(features))


def sigmoid(values: Matrix) -> Matrix:
    # Unlike 1 / (1 + exp(-x)), this form cannot overflow.
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def softmax(scores: Matrix) -> Matrix:
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)
