"""Nested subsets of labelled photos, for asking how many are worth labelling."""

from collections.abc import Sequence

import numpy as np

from bladeray.datasets.labels import LabelledPhoto

_CANDIDATES = 6
"""Each step picks among this many random groups. More would give every seed the same subset."""
_LARGEST_STEP = 0.2


def budget_subsets(
    photos: Sequence[LabelledPhoto], budgets_percent: Sequence[float], seed: int
) -> dict[float, list[int]]:
    """The places of the photos within each budget.

    Groups are taken whole, in an order that depends on the seed alone and keeps the class mix at
    every length. So each subset holds all smaller ones, whichever budgets are asked for.
    """
    _, group_ids = np.unique([photo.group for photo in photos], return_inverse=True)
    order = _mixed_order(_class_counts(photos, group_ids), np.random.default_rng(seed))
    photos_so_far = np.bincount(group_ids)[order].cumsum()
    subsets = {}
    for budget in budgets_percent:
        last = np.abs(photos_so_far - len(photos) * budget / 100).argmin()
        subsets[budget] = np.flatnonzero(np.isin(group_ids, order[: last + 1])).tolist()
    return subsets


def _class_counts(photos: Sequence[LabelledPhoto], group_ids: np.ndarray) -> np.ndarray:
    """Groups x (photos, photos that show each class, boxes of each class)."""
    classes = sorted({label.name for photo in photos for label in photo.labels})
    boxes = np.zeros((len(photos), len(classes)))
    for row, photo in zip(boxes, photos, strict=True):
        np.add.at(row, [classes.index(label.name) for label in photo.labels], 1)
    counts = np.zeros((group_ids.max() + 1, 1 + 2 * len(classes)))
    np.add.at(counts, group_ids, np.column_stack([np.ones(len(photos)), boxes > 0, boxes]))
    return counts


def _mixed_order(counts: np.ndarray, rng: np.random.Generator) -> list[int]:
    """Each next group is the one that leaves every class nearest to the same share of its total."""
    shares = counts / counts.sum(axis=0)
    usual_share = 2 * shares[:, 0].mean()
    waiting = list(range(len(shares)))
    order, taken = [], np.zeros(shares.shape[1])
    while waiting:
        offered = rng.integers(len(waiting), size=_CANDIDATES)
        offers = shares[[waiting[place] for place in offered]]
        after = taken + offers
        skew = np.square(after[:, 1:] / after[:, :1] - 1).sum(axis=1)
        # A large group that came early would make every small budget miss its size.
        too_large = offers[:, 0] > max(usual_share, _LARGEST_STEP * taken[0])
        order.append(waiting.pop(offered[np.lexsort([skew, too_large])[0]]))
        taken += shares[order[-1]]
    return order
