"""Names or clears a region from its embedding. It is small enough to run on the host."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class RegionClassifier:
    """A fixed projection to a short code, and one hidden layer."""

    mean: Floats
    projection: Floats
    hidden_weights: Floats
    hidden_biases: Floats
    output_weights: Floats
    output_biases: Floats

    def code(self, embedding: Floats) -> Floats:
        # For one embedding, BLAS would wake threads that then spin on the networks' cores.
        return np.einsum("i,ij->j", embedding - self.mean, self.projection)

    def probabilities(self, code: Floats) -> Floats:
        hidden = (np.einsum("i,ij->j", code, self.hidden_weights) + self.hidden_biases).clip(min=0)
        return softmax(np.einsum("i,ij->j", hidden, self.output_weights) + self.output_biases)
