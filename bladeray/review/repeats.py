"""What repeats across a farm, such as receptors, drain holes and decals."""

import numpy as np
from numpy.typing import NDArray

from bladeray.report.review_order import Embeddings

FEWEST_REPEATS = 4

_FEWEST_TURBINES = 3
_MOST_CANDIDATES = 1024
"""What repeats shows in any sample, so the work need not grow as a square."""
_ROWS_AT_ONCE = 4096


def find_repeats(
    embeddings: Embeddings, kinds: NDArray[np.intp], turbines: NDArray[np.intp], alike: float
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """For each spot, the spot of its kind that it repeats or -1, and their similarity."""
    originals, similarities = np.full(len(kinds), -1), np.zeros(len(kinds), np.float32)
    for kind in np.unique(kinds):
        members = np.flatnonzero(kinds == kind)
        sample = np.random.default_rng(0).permutation(members)[:_MOST_CANDIDATES]
        if not len(typical := sample[_most_repeated(embeddings[sample], alike)]):
            continue
        for rows in np.split(members, range(_ROWS_AT_ONCE, len(members), _ROWS_AT_ONCE)):
            similarity = embeddings[rows] @ embeddings[typical].T
            similarities[rows] = similarity.max(axis=1)
            nearest = typical[similarity.argmax(axis=1)]
            originals[rows] = np.where(similarities[rows] >= alike, nearest, -1)
    # Damage recurs in one turbine's photos too.
    on_turbines = np.unique(np.column_stack([originals, turbines]), axis=0)[:, 0]
    found, turbine_counts = np.unique(on_turbines, return_counts=True)
    originals[np.isin(originals, found[turbine_counts < _FEWEST_TURBINES])] = -1
    return originals, similarities


def _most_repeated(embeddings: Embeddings, alike: float) -> list[int]:
    """Takes the spot with the most look-alikes, sets them all aside, and goes on."""
    near = embeddings @ embeddings.T >= alike
    counts, left, chosen = near.sum(axis=1), np.ones(len(near), bool), []
    while counts[best := int((counts * left).argmax())] * left[best] >= FEWEST_REPEATS:
        chosen.append(best)
        taken = near[best] & left
        left &= ~taken
        counts -= near[:, taken].sum(axis=1)
    return chosen
