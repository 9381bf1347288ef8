"""What distances from the hub say of two visits: which defects coincide, and what was seen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from bladeray.comparison.visit import Naming, SurveyedDefect, SurveyedPhoto, Visit
from bladeray.report.geometry import Span, joined

_SAME_PLACE_M = 1.0
_MOST_SHIFT_M = 3.0
_MOST_NEAR = 12
_MARGIN_M, _SLACK_M = 0.6, 0.3


def is_placed(defect: SurveyedDefect, naming: Naming) -> bool:
    return bool(defect.reach_m and naming.place(defect.row)[0])


def shifts_m(
    olds: Sequence[SurveyedDefect], news: Sequence[SurveyedDefect]
) -> dict[str | None, float]:
    """By blade, the move that most defects seem to have made, which is the GPS's own error."""
    radii_m = defaultdict(list)
    for after in (each.row for each in news):
        if after.radius_m is not None:
            radii_m[after.blade, after.side, after.label].append(after.radius_m)
    moves_m: dict[str | None, list[np.ndarray]] = defaultdict(list)
    for before in (each.row for each in olds):
        if before.radius_m is not None:
            moves = np.subtract(radii_m[before.blade, before.side, before.label], before.radius_m)
            moves_m[before.blade].append(moves[np.abs(moves) < _MOST_SHIFT_M + 1])
    tried_m = np.linspace(-_MOST_SHIFT_M, _MOST_SHIFT_M, 61)
    votes = {
        blade: np.array([np.exp(-(((moves - shift) / 0.4) ** 2)).sum() for shift in tried_m])
        for blade, moves in ((blade, np.concatenate(each)) for blade, each in moves_m.items())
    }
    return {blade: float(tried_m[v.argmax()]) for blade, v in votes.items() if v.max() > 2}


def nearby(
    olds: Sequence[SurveyedDefect],
    news: Sequence[SurveyedDefect],
    shifts: dict[str | None, float],
    naming: Naming,
) -> Iterator[tuple[SurveyedDefect, list[tuple[float, SurveyedDefect]]]]:
    """For each old defect that is placed, the new ones that it could be, nearest first.

    Each has its gap, where 1 is the farthest apart that one defect could seem.
    """
    news = [each for each in news if is_placed(each, naming)]
    middles_m, doubts_m, lengths_m = np.array([*map(_extent_m, news)]).reshape(-1, 3).T
    blades = np.array([each.row.blade for each in news], object)
    for old in (each for each in olds if is_placed(each, naming)):
        middle_m, doubt_m, length_m = _extent_m(old)
        leeways_m = _SAME_PLACE_M + (np.maximum(lengths_m, length_m) + doubts_m + doubt_m) / 2
        gaps = np.abs(middles_m - middle_m - shifts.get(old.row.blade, 0)) / leeways_m
        near = np.flatnonzero((gaps <= 1) & (blades == old.row.blade))
        ranked = ((float(gaps[at]), news[at]) for at in near[np.argsort(gaps[near], kind="stable")])
        yield old, [*islice((e for e in ranked if naming.agree(old.row, e[1].row)), _MOST_NEAR)]


def may_show(photo: SurveyedPhoto, defect: SurveyedDefect, shift_m: float, naming: Naming) -> bool:
    reach_m, span_m = defect.reach_m, photo.span_m
    if not naming.agree(defect.row, photo.row):
        return False
    if not (reach_m and span_m):
        return True
    return (
        span_m[0] - _SLACK_M <= reach_m[1] + shift_m
        and reach_m[0] + shift_m <= span_m[1] + _SLACK_M
    )


def covers(
    photos: Sequence[SurveyedPhoto],
    defect: SurveyedDefect,
    own: Visit,
    shift_m: float,
    naming: Naming,
) -> bool:
    """Whether the photos' distances from the hub leave no doubt that they show the whole place."""
    place, row = naming.place(defect.row), defect.row
    if not (all(place) and defect.reach_m):
        return False
    # A manifest gives a photo's distance, and the defect may lie anywhere in that photo.
    extent_m = joined([each.photo.span_m for each in defect.views[:1]])
    if row.radius_from_m is not None and row.radius_to_m is not None:
        extent_m = (row.radius_from_m - _MARGIN_M, row.radius_to_m + _MARGIN_M)
    # No photo reaches past the tip or the root.
    flown_m = joined([each.span_m for each in own.photos if naming.place(each.row) == place])
    if not (extent_m and flown_m):
        return False
    start_m = max(extent_m[0], flown_m[0]) + shift_m + _SLACK_M
    end_m = min(extent_m[1], flown_m[1]) + shift_m - _SLACK_M
    start_m, end_m = sorted((start_m, end_m))
    spans_m: list[Span] = [e.span_m for e in photos if e.span_m and naming.place(e.row) == place]
    for from_m, to_m in sorted(spans_m):
        if from_m <= start_m <= to_m:
            if end_m <= to_m:
                return True
            start_m = to_m
    return False


def _extent_m(defect: SurveyedDefect) -> tuple[float, float, float]:
    """Its middle, how far that is in doubt, and its length."""
    start_m, end_m = defect.reach_m or (0, 0)
    return (start_m + end_m) / 2, end_m - start_m, (defect.row.length_cm or 0) / 100
