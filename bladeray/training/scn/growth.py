"""SC-III (Wang and Li, 2017): add random nodes that pass the supervisory inequality.

The hidden outputs are kept as H = QR, so refitting every output weight after a new node costs one
orthogonalisation. A ridge penalty gives each node a row of its own, which holds its square root.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from bladeray.models.scn.network import Matrix, Scn, sigmoid

CANDIDATES = 100
WEIGHT_RANGES = (0.5, 1, 5, 10, 30, 50, 100)
CONTRACTIONS = 1 - 10.0 ** -np.arange(1, 7)
TOLERANCE = 1e-4
_DEPENDENT = 1e-8


@dataclass(frozen=True)
class Growth:
    """A grown network, from which every smaller one can be read."""

    hidden_weights: Matrix
    hidden_biases: Matrix
    triangle: Matrix
    """R."""
    projected_targets: Matrix
    """QᵀY."""

    @property
    def nodes(self) -> int:
        return len(self.hidden_biases)

    def first(self, nodes: int) -> Scn:
        """The network as it was with this many nodes, or the whole if it stopped sooner."""
        outputs = solve_triangular(self.triangle[:nodes, :nodes], self.projected_targets[:nodes])
        return Scn(self.hidden_weights[:, :nodes], self.hidden_biases[:nodes], outputs)


def grow(
    inputs: Matrix,
    targets: Matrix,
    row_weights: Matrix,
    *,
    max_nodes: int,
    ridge: float,
    random: np.random.Generator,
) -> Growth:
    """Minimise the squared error, weighted by row, plus `ridge` x the squared output weights."""
    rows, classes = targets.shape
    roots = np.sqrt(row_weights)[:, None]
    inputs = np.column_stack([inputs, np.ones(rows)])
    residual = np.vstack([roots * targets, np.zeros((max_nodes, classes))])
    nodes = np.zeros((inputs.shape[1], max_nodes))
    basis = np.zeros((max_nodes, rows + max_nodes))
    triangle = np.zeros((max_nodes, max_nodes))
    projected = np.zeros((max_nodes, classes))

    size = 0
    while size < max_nodes and np.sqrt(np.mean(residual[:rows] ** 2)) > TOLERANCE:
        winner = _configure_node(inputs, roots, residual, size + 1, ridge, random)
        if winner is None:
            break
        nodes[:, size], outputs = winner
        column = np.concatenate([outputs, np.zeros(size), [np.sqrt(ridge)]])
        earlier = basis[:size, : len(column)]
        for _ in range(2):  # One pass of Gram-Schmidt loses orthogonality on such similar columns.
            overlap = earlier @ column
            column -= overlap @ earlier
            triangle[:size, size] += overlap
        triangle[size, size] = np.linalg.norm(column)
        if triangle[size, size] <= _DEPENDENT * np.linalg.norm(outputs):
            break
        basis[size, : len(column)] = column / triangle[size, size]
        projected[size] = basis[size] @ residual
        residual -= np.outer(basis[size], projected[size])
        size += 1
    return Growth(nodes[:-1, :size], nodes[-1, :size], triangle[:size, :size], projected[:size])


def _configure_node(
    inputs: Matrix,
    roots: Matrix,
    residual: Matrix,
    number: int,
    ridge: float,
    random: np.random.Generator,
) -> tuple[Matrix, Matrix] | None:
    """The weights and outputs of the best candidate that shrinks every class's error enough."""
    errors = np.square(residual).sum(axis=0)[:, None]
    for limit in WEIGHT_RANGES:
        candidates = random.uniform(-limit, limit, (inputs.shape[1], CANDIDATES))
        outputs = roots * sigmoid(inputs @ candidates)
        energies = np.einsum("ij,ij->j", outputs, outputs) + ridge
        gains = np.square(residual[: len(inputs)].T @ outputs) / energies.clip(min=1e-300)
        for contraction in CONTRACTIONS:
            slack = (1 - contraction) / (number + 1)
            margins = gains - (1 - contraction - slack) * errors
            if (qualified := margins.min(axis=0) >= 0).any():
                best = np.where(qualified, margins.sum(axis=0), -np.inf).argmax()
                return candidates[:, best], outputs[:, best]
    return None
