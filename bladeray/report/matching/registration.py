"""Laying one photo over another, by the landmarks that they share.

A point is x + iy here, which makes a turn and a zoom one multiplication.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.report.matching.landmarks import Floats, Landmarks

Points = NDArray[np.complexfloating]
_Indices = NDArray[np.intp]

SURE_MATCHES = 10
"""Photos of different places share up to about six landmarks by chance."""

_LEAST_MATCHES = 5
_LEAST_SEEDS, _MOST_SEEDS = 3, 64
_MOST_CONSIDERED = 240
_NEXT_BEST_RATIO = 0.9
_NEARLY_AS_ALIKE = 0.03
_ARROW_ERROR = 0.45
_MOST_ZOOM = 4.0
_SKEW_PRIOR = 0.02
_BEND = 0.04
"""A blade is not flat, so the error grows by this share of the distance from any landmark."""


@dataclass(frozen=True, slots=True)
class Warp:
    """An affine map, fitted for one neighbourhood."""

    origin_px: complex
    target_px: complex
    turn: complex
    skew: complex

    @classmethod
    def fitted(cls, sources_px: Points, targets_px: Points, weights: np.ndarray) -> Self:
        weights = weights / weights.sum()
        origin_px, target_px = complex(weights @ sources_px), complex(weights @ targets_px)
        ours, theirs = sources_px - origin_px, weights * (targets_px - target_px)
        spread, lean = float(weights @ np.abs(ours) ** 2) + 1e-6, complex(weights @ ours**2)
        straight, mirrored = complex(ours.conj() @ theirs), complex(ours @ theirs)
        # Landmarks along a thin blade lie on a line, and cannot tell how it is skewed.
        damped = spread * (1 + _SKEW_PRIOR)
        skew = (mirrored - lean * straight / spread) / (damped - abs(lean) ** 2 / spread)
        return cls(origin_px, target_px, (straight - lean.conjugate() * skew) / spread, skew)

    def __call__(self, points_px: Points) -> Points:
        offsets_px = points_px - self.origin_px
        return self.target_px + self.turn * offsets_px + self.skew * offsets_px.conj()


@dataclass(frozen=True, slots=True)
class Registration:
    sources_px: Points
    targets_px: Points
    """The matched landmarks, in the first photo and in the second."""
    identical: bool = False
    """They are one photo, which needs no landmarks."""

    @property
    def sure(self) -> bool:
        """If not, it counts only where two findings bear it out."""
        return self.identical or len(self.sources_px) >= SURE_MATCHES

    def reversed(self) -> "Registration":
        return Registration(self.targets_px, self.sources_px, self.identical)

    def near(self, point_px: complex) -> tuple[Warp, float]:
        """The map around a point of the first photo, and its error there in the second's pixels."""
        if self.identical:
            return Warp(0, 0, 1, 0), 0.0
        distances_px = np.abs(self.sources_px - point_px)
        weights = 1 / (distances_px**2 + 0.25 * float(distances_px.mean()) ** 2 + 1)
        warp = Warp.fitted(self.sources_px, self.targets_px, weights)
        misses_px = np.abs(warp(self.sources_px) - self.targets_px)
        # A few landmarks close together say little of a point that is far from them.
        spread_px = float(np.abs(self.sources_px - warp.origin_px).mean()) + 1
        leverage = abs(point_px - warp.origin_px) / spread_px / len(weights) ** 0.5
        error_px = float(weights @ misses_px / weights.sum()) * (1 + leverage)
        return warp, error_px + _BEND * float(distances_px.min()) * abs(warp.turn)


IDENTICAL = Registration(np.empty(0, complex), np.empty(0, complex), identical=True)


def register(first: Landmarks, second: Landmarks) -> Registration | None:
    """None where they show no sign of sharing any blade."""
    if min(len(first), len(second)) < _LEAST_MATCHES:
        return None
    similarity = first.descriptors @ second.descriptors.T
    ours, theirs, best = _clear_matches(similarity)
    seeds = _consensus(first, second, *_one_to_a_place(first, second, ours, theirs))
    if not seeds:
        return None
    ours, theirs = seeds
    # With the map roughly known, a match need no longer be clear to count.
    rows, columns = np.divmod(
        np.flatnonzero(similarity >= (best - _NEARLY_AS_ALIKE)[:, None]), len(second)
    )
    turns = second.arrows_px[columns] / first.arrows_px[rows]
    tolerance_px = float(np.abs(second.arrows_px[theirs]).mean())
    for _ in range(2):
        warp = Warp.fitted(first.points_px[ours], second.points_px[theirs], np.ones(len(ours)))
        if not 1 / _MOST_ZOOM < abs(warp.turn) < _MOST_ZOOM:
            return None
        fits = np.abs(warp(first.points_px[rows]) - second.points_px[columns]) < tolerance_px
        fits &= np.abs(turns / warp.turn - 1) < _ARROW_ERROR
        ours, theirs = rows[fits], columns[fits]
        if len(ours) < _LEAST_SEEDS:
            return None
    ours, theirs = _one_to_a_place(first, second, ours, theirs)
    if len(ours) < _LEAST_MATCHES:
        return None
    return Registration(first.points_px[ours], second.points_px[theirs])


def as_xy(points: Points) -> Floats:
    return points.astype(np.complex64).view(np.float32).reshape(-1, 2)


def _clear_matches(similarity: Floats) -> tuple[_Indices, _Indices, Floats]:
    """Those that are clearly nearer than the next best, clearest first, and each row's best."""
    nearest = similarity.argmax(axis=1)
    best = similarity[np.arange(len(nearest)), nearest]
    rows = np.argsort(-best, kind="stable")[:_MOST_CONSIDERED]
    rows = rows[np.unique(nearest[rows], return_index=True)[1]]
    others = similarity[rows]
    others[np.arange(len(rows)), nearest[rows]] = -1
    ratios = np.sqrt((1.0001 - best[rows]) / (1.0001 - others.max(axis=1)))
    clearest = np.argsort(ratios, kind="stable")[:_MOST_SEEDS]
    rows = rows[clearest[ratios[clearest] < _NEXT_BEST_RATIO]]
    return rows, nearest[rows], best


def _one_to_a_place(
    first: Landmarks, second: Landmarks, ours: _Indices, theirs: _Indices
) -> tuple[_Indices, _Indices]:
    """SIFT gives a mark once for each of its directions, and it must not count twice."""
    kept = np.unique(first.points_px[ours], return_index=True)[1]
    kept = kept[np.unique(second.points_px[theirs[kept]], return_index=True)[1]]
    return ours[kept], theirs[kept]


def _consensus(
    first: Landmarks, second: Landmarks, ours: _Indices, theirs: _Indices
) -> tuple[_Indices, _Indices] | None:
    """Each match implies a turn, a zoom and a shift. The true ones agree on them."""
    if len(ours) < _LEAST_SEEDS:
        return None
    sources_px, targets_px = first.points_px[ours], second.points_px[theirs]
    turns, sizes_px = (
        second.arrows_px[theirs] / first.arrows_px[ours],
        abs(second.arrows_px[theirs]),
    )
    steps_px = (sources_px - sources_px[:, None]) * turns[:, None]
    misses_px = np.abs(targets_px - targets_px[:, None] - steps_px)
    agree = misses_px < 0.25 * np.abs(steps_px) + sizes_px
    agree &= np.abs(turns / turns[:, None] - 1) < _ARROW_ERROR
    chosen = np.flatnonzero(agree[agree.sum(axis=1).argmax()])
    if len(chosen) < _LEAST_SEEDS:
        return None
    _, inliers = cv2.estimateAffinePartial2D(
        as_xy(sources_px[chosen]),
        as_xy(targets_px[chosen]),
        ransacReprojThreshold=1.5 * float(sizes_px[chosen].mean()),
        maxIters=60,
        refineIters=0,
    )
    chosen = chosen[inliers.ravel() > 0]
    return (ours[chosen], theirs[chosen]) if len(chosen) >= _LEAST_SEEDS else None
