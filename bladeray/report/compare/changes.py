"""Match one turbine's defects across two surveys, and say what became of each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bladeray.inspection.result import UNUSUAL
from bladeray.report.appearance import RECOGNISABLE, Appearance
from bladeray.report.defects.doubt import in_doubt
from bladeray.report.defects.rows import facts_of
from bladeray.report.refly import spans_of
from bladeray.report.rows import ChangeRow, DefectRow, PhotoRow
from bladeray.report.rules import Rules
from bladeray.report.tables import fields_of, row_of

MEANINGS = {
    "grown": "measurably longer than before",
    "new": "not found before",
    "stable": "found again, with no growth measured",
    "not_found": "photographed again and not found",
    "not_photographed": "not seen again, so unknown",
}

_SAME_PLACE_M = 1.0
_MOST_SHIFT_M = 3.0
_LEAST_GROWTH = 0.25
_LEAST_GROWTH_PX = 2
_MOST_COMPARED = 12


@dataclass(frozen=True, slots=True)
class Visit:
    """What one survey holds of one turbine."""

    defects: Sequence[DefectRow]
    photos: Sequence[PhotoRow]
    classes: Sequence[str]
    doubtful_photos: Sequence[PhotoRow] = ()
    """Those with a strong unusual spot."""


@dataclass(frozen=True, slots=True)
class Change:
    row: ChangeRow
    graded: DefectRow
    """As last seen, under what either survey's review said and with its growth known."""
    old: DefectRow | None
    new: DefectRow | None

    @property
    def gone(self) -> bool:
        """Unless its very place was seen again, a defect is still there for all anyone knows."""
        return self.row.change == "not_found" and not self.row.note


def changes_of(
    old: Visit, new: Visit, rotor_diameter_m: float | None, rules: Rules
) -> list[Change]:
    """Worst first."""
    partners = _partners(old.defects, new.defects)
    taken = set(partners.values())
    pairs: list[tuple[DefectRow | None, DefectRow | None]] = [
        (before, new.defects[partners[at]] if at in partners else None)
        for at, before in enumerate(old.defects)
    ]
    pairs += [(None, after) for at, after in enumerate(new.defects) if at not in taken]
    changes = []
    for before, after in pairs:
        latest = after or before
        assert latest
        change, note, growth = _verdict(before, after, old, new)
        grown = None if growth is None else change == "grown"
        graded = latest
        if before and before.confirmed and not latest.confirmed:
            graded = replace(latest, label=before.label, confirmed=True, reviewer=before.reviewer)
        facts = facts_of(graded, rotor_diameter_m, grown)
        reviewed = latest.reviewed_severity
        if not reviewed and before and (reviewed := before.reviewed_severity) and grown:
            # The reviewer judged a smaller defect, so the rules may now rate it higher.
            reviewed = max(reviewed, rules.grade(facts).severity)
        graded = replace(graded, **fields_of(rules.grade(facts, reviewed)))
        if not after and any(_may_show(photo, latest) for photo in new.doubtful_photos):
            graded, note = in_doubt(graded), "An unusual spot in a later photo may be this defect"
        elif latest.in_doubt:
            graded = in_doubt(graded)
        cells = fields_of(graded) | {"change": change, "note": note, "growth": growth}
        for when, defect in (("old", before), ("new", after)):
            cells[f"{when}_defect_id"] = defect and defect.defect_id
            cells[f"{when}_length_cm"] = defect and defect.length_cm
        changes.append(Change(row_of(ChangeRow, cells), graded, before, after))
    order = list(MEANINGS)
    return sorted(
        changes,
        key=lambda c: (
            not c.graded.ranked,
            c.gone,
            -c.row.severity,
            order.index(c.row.change),
        ),
    )


def _verdict(
    before: DefectRow | None, after: DefectRow | None, old: Visit, new: Visit
) -> tuple[str, str | None, float | None]:
    if before and after:
        # A length that was cut off is a lower bound, which can only show growth if it is the new.
        if not before.length_cm or not after.length_cm or before.cut_off:
            return "stable", "Its size could not be compared", None
        gain_cm = after.length_cm - before.length_cm
        pixel_cm = max(before.mm_per_px or 0, after.mm_per_px or 0) / 10
        growth = round(gain_cm / before.length_cm, 3)
        if growth >= _LEAST_GROWTH and gain_cm >= _LEAST_GROWTH_PX * pixel_cm:
            return "grown", None, growth
        if after.cut_off:
            return "stable", "Its size could not be compared", None
        return "stable", None, growth
    defect, other, which = (before, new, "later") if before else (after, old, "earlier")
    assert defect
    change = "new" if after else "not_photographed"
    if defect.label not in other.classes:
        return change, f"The {which} model does not check for this class", None
    if not _photographed(defect, other.photos):
        return change, f"No usable {which} photo is known to show this place", None
    if before and before.model_label != before.label:
        return "not_found", "A person named it, and the later model may well miss it", None
    located = defect.blade and _reach_m(defect)
    note = None if located else "Its place is unknown, so it was looked for by appearance alone"
    return "new" if after else "not_found", note, None


def _photographed(defect: DefectRow, photos: Sequence[PhotoRow]) -> bool:
    usable = [photo for photo in photos if photo.status == "inspected" and not photo.fault]
    named_alike = [
        photo
        for photo in usable
        if defect.blade in (None, photo.blade) and defect.side in (None, photo.side)
    ]
    return _reaches(defect, named_alike)


def _may_show(photo: PhotoRow, defect: DefectRow) -> bool:
    same_side = _agree(defect.blade, photo.blade) and _agree(defect.side, photo.side)
    return same_side and _reaches(defect, [photo])


def _reaches(defect: DefectRow, photos: Sequence[PhotoRow]) -> bool:
    reach_m, spans_m = _reach_m(defect), spans_of(photos)
    if reach_m is None or spans_m is None:
        return bool(photos)
    return any(start - 0.3 <= sum(reach_m) / 2 <= end + 0.3 for start, end in spans_m)


def _partners(olds: Sequence[DefectRow], news: Sequence[DefectRow]) -> dict[int, int]:
    """For each old defect that is found again, its place among the new. Likeliest pairs first."""
    by_picture = {_picture(after): at for at, after in enumerate(news)}
    by_label = defaultdict(set)
    for at, after in enumerate(news):
        for label in _labels(after):
            by_label[label].add(at)
    appearances = {id(each): Appearance(each.patch) for each in (*olds, *news) if each.patch}
    shifts_m = _shifts_m(olds, news)
    scored = []
    for old_at, before in enumerate(olds):
        if (same_at := by_picture.get(_picture(before))) is not None:
            scored.append((3.0, old_at, same_at))
            continue
        gaps = [
            (_gap(before, news[at], shifts_m.get(before.blade, 0)), at)
            for at in sorted({at for label in _labels(before) for at in by_label[label]})
            if _agree(before.blade, news[at].blade) and _agree(before.side, news[at].side)
        ]
        near = sorted((each for each in gaps if (each[0] or 0) <= 1), key=lambda e: e[0] or 0)
        for gap, new_at in near[:_MOST_COMPARED]:
            after = news[new_at]
            first, second = appearances.get(id(before)), appearances.get(id(after))
            similarity = first.similarity(second) if first and second else 0
            if gap is not None and before.blade and after.blade:
                scored.append((1 - gap + similarity, old_at, new_at))
            elif (
                similarity >= RECOGNISABLE and first and second and first.telling and second.telling
            ):
                scored.append((similarity, old_at, new_at))
    partners: dict[int, int] = {}
    taken = set()
    for _, old_at, new_at in sorted(scored, reverse=True):
        if old_at not in partners and new_at not in taken:
            partners[old_at] = new_at
            taken.add(new_at)
    return partners


def _picture(defect: DefectRow) -> tuple[object, ...]:
    """Equal where both surveys had the very same photo, under whatever name."""
    pixels = defect.crop_jpeg or defect.defect_id
    return pixels, *defect.box_px, defect.model_label, defect.blade, defect.radius_m


def _labels(defect: DefectRow) -> set[str]:
    """A model is apt to repeat the mistake that a reviewer corrected in the other survey."""
    return {defect.label, defect.model_label} - {UNUSUAL}


def _shifts_m(olds: Sequence[DefectRow], news: Sequence[DefectRow]) -> dict[str | None, float]:
    """By blade, the move that most defects seem to have made, which is the GPS's own error."""
    radii_m = defaultdict(list)
    for after in news:
        if after.radius_m is not None:
            radii_m[after.blade, after.side, after.label].append(after.radius_m)
    moves_m: dict[str | None, list[float]] = defaultdict(list)
    for before in olds:
        if before.radius_m is not None:
            later_m = radii_m[before.blade, before.side, before.label]
            moves_m[before.blade] += [each - before.radius_m for each in later_m]
    shifts_m = np.linspace(-_MOST_SHIFT_M, _MOST_SHIFT_M, 61)
    votes = {
        blade: np.array([np.exp(-(((moves - shift) / 0.4) ** 2)).sum() for shift in shifts_m])
        for blade, moves in ((blade, np.array(each)) for blade, each in moves_m.items())
    }
    return {blade: float(shifts_m[v.argmax()]) for blade, v in votes.items() if v.max() > 2}


def _agree(first: str | None, second: str | None) -> bool:
    return first is None or second is None or first == second


def _reach_m(defect: DefectRow) -> tuple[float, float] | None:
    if defect.radius_m is not None:
        return defect.radius_m, defect.radius_m
    return (defect.radius_from_m or 0.0, defect.radius_to_m) if defect.radius_to_m else None


def _gap(before: DefectRow, after: DefectRow, shift_m: float) -> float | None:
    """How far apart they lie along the blade, where 1 is the most that one defect could seem."""
    first, second = _reach_m(before), _reach_m(after)
    if not (first and second):
        return None
    longest_m = max(before.length_cm or 0, after.length_cm or 0) / 100
    leeway_m = _SAME_PLACE_M + (longest_m + first[1] - first[0] + second[1] - second[0]) / 2
    return abs((sum(second) - sum(first)) / 2 - shift_m) / leeway_m
