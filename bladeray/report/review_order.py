"""Which spots a reviewer should see first, and which of them look alike."""

import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.result import Signature
from bladeray.report.appearance import PATCH_PX
from bladeray.report.rules import URGENT_SEVERITY

Embeddings = NDArray[np.float32]
"""One unit vector for each spot, or zeros where it has none."""

ALIKE_EMBEDDINGS, ALIKE_SKETCHES = 0.45, 0.75

_SKETCH_PX = 8
_NEIGHBOURS = 3
_MOST_REFERENCES = 2048
"""What repeats across a fleet shows in any sample of it, so the work need not grow as a square."""
_ROWS_AT_ONCE = 2048
_WEIGHT_OF_STRENGTH = 0.2
_RUN = 10


def sketch(patch: bytes) -> Signature:
    """Stands in for an embedding where the model has none: the patch's light and shade."""
    cell_px = PATCH_PX // _SKETCH_PX
    cells = np.frombuffer(patch, np.uint8).reshape(_SKETCH_PX, cell_px, _SKETCH_PX, cell_px)
    grey = cells.mean(axis=(1, 3)).ravel()
    return Signature.of(grey - grey.mean())


def commonness(embeddings: Embeddings, places: NDArray[np.intp]) -> NDArray[np.float32]:
    """Each spot's mean similarity to the few most like it in other places."""
    sample = np.random.default_rng(0).permutation(len(embeddings))[:_MOST_REFERENCES]
    references, result = embeddings[sample].T, np.zeros(len(embeddings), np.float32)
    for start in range(0, len(embeddings), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        similarity = embeddings[rows] @ references
        similarity[places[rows, None] == places[sample]] = 0
        for _ in range(_NEIGHBOURS):
            nearest = np.arange(len(similarity)), similarity.argmax(axis=1)
            result[rows] += similarity[nearest] / _NEIGHBOURS
            similarity[nearest] = 0
    return result


def review_order(
    *,
    embeddings: Embeddings,
    unusual: NDArray[np.bool_],
    confidences: NDArray[np.floating],
    severities: NDArray[np.intp],
    turbines: NDArray[np.intp],
    defects: NDArray[np.intp],
    best_views: NDArray[np.bool_],
) -> NDArray[np.intp]:
    """Indices, the most useful first. A severity of 0 stands for a class that is not ranked.

    Urgent defects lead. Then rare unusual spots and the worst other defects take turns, so that
    a glut of either cannot use up the hour. Unranked classes follow, and last the other views.
    """
    merit = severities + confidences / 2
    # Damage recurs in one turbine's photos, so only other turbines make a spot common.
    places = turbines if len(np.unique(turbines[unusual])) > 1 else defects
    common = commonness(embeddings[unusual], places[unusual])
    merit[unusual] = _WEIGHT_OF_STRENGTH * confidences[unusual] - common
    tiers = np.select(
        [~best_views, unusual, severities >= URGENT_SEVERITY, severities > 0], [3, 1, 0, 1], 2
    )
    by_merit, turns = np.argsort(-merit, kind="stable"), np.zeros(len(merit), np.intp)
    for stream in (unusual, ~unusual):
        members = by_merit[(stream & (tiers == 1))[by_merit]]
        turns[members] = np.arange(len(members)) // _RUN
    return np.lexsort((-merit, ~unusual, turns, tiers))
