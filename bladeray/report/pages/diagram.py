"""Each blade from each side: what was photographed, and where its defects lie."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from bladeray.report.refly import blade_names, spans_of
from bladeray.report.rows import DefectRow, PhotoRow
from bladeray.report.rules import Rules
from bladeray.report.summary import TurbineSummary

_MOST_BLADES, _MOST_MARKS = 6, 40
_CROWDED_SPAN = 0.09


@dataclass(frozen=True, slots=True)
class Mark:
    number: int
    defect: DefectRow
    span: float | None
    """From 0 at the hub to 1 at the tip."""
    reach: tuple[float, float] | None
    """For a box around the whole blade: the stretch that the defect is somewhere in."""
    row: int
    """-1, 0 or 1: neighbours step aside."""


@dataclass(slots=True)
class Lane:
    side: str | None
    seen: list[tuple[float, float]] = field(default_factory=list)
    partly_seen: bool = False
    """There are photos, and nothing says which stretch they show."""
    marks: list[Mark] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Diagram:
    blades: dict[str | None, list[Lane]]
    ticks: list[tuple[float, int]]
    """Share of the span, and metres."""


def diagram(
    photos: Sequence[PhotoRow],
    numbered: Sequence[tuple[int, DefectRow]],
    turbine: TurbineSummary,
    rules: Rules,
) -> Diagram | None:
    """None where there is no blade, side or distance to show."""
    defects, rotor_diameter_m = [defect for _, defect in numbered], turbine.rotor_diameter_m
    usable = defaultdict(list)
    for photo in photos:
        if photo.status == "inspected":
            usable[photo.blade, photo.side].append(photo)
    blades = [*blade_names(photos, rules.blades), *{blade for blade, _ in usable if blade is None}]
    if turbine.key is None or not usable or len(blades) > _MOST_BLADES:
        return None
    named = {side for _, side in usable if side}
    usual = rules.sides if named & set(rules.sides) else ()
    farthest_m = max((each.radius_to_m or each.radius_m or 0 for each in defects), default=0)
    tip_m = rotor_diameter_m / 2 if rotor_diameter_m else farthest_m * 1.05
    if not tip_m and usable.keys() == {(None, None)}:
        return None
    lanes = {}
    for blade in blades:
        own = {side for name, side in usable if name == blade} - set(usual)
        own |= {each.side for each in defects if each.blade == blade} - set(usual)
        for side in [*(usual if blade or len(blades) == 1 else ()), *sorted(own, key=str)] or [
            None
        ]:
            lanes[blade, side] = Lane(side)
    for (blade, side), its_photos in usable.items():
        lane = lanes.setdefault((blade, side), Lane(side))
        sharp = [photo for photo in its_photos if not photo.fault]
        spans_m = spans_of(sharp) if tip_m else None
        if spans_m is not None:
            lane.seen = [(_snapped(start / tip_m), _snapped(end / tip_m)) for start, end in spans_m]
        else:
            lane.partly_seen = bool(sharp)
    for number, defect in numbered:
        found = lanes.get((defect.blade, defect.side))
        if found and len(found.marks) < _MOST_MARKS:
            found.marks.append(_mark(number, defect, tip_m, found))
    by_blade = defaultdict(list)
    for (blade, _), lane in lanes.items():
        by_blade[blade].append(lane)
    step_m = 5 if tip_m <= 45 else 10 * int(tip_m // 120 + 1)
    ticks = [(metres / tip_m, metres) for metres in range(0, int(tip_m) + 1, step_m) if tip_m]
    return Diagram(by_blade, ticks)


def _snapped(span: float) -> float:
    """Distances are roughest at the two ends, where a sliver left unseen would be no fact."""
    return 0 if span < 0.13 else 1 if span > 0.96 else span


def _mark(number: int, defect: DefectRow, tip_m: float, lane: Lane) -> Mark:
    span, reach = None, None
    if tip_m and defect.radius_m is not None:
        span = min(defect.radius_m / tip_m, 1)
    elif tip_m and defect.radius_from_m is not None and defect.radius_to_m is not None:
        reach = (defect.radius_from_m / tip_m, defect.radius_to_m / tip_m)
        span = sum(reach) / 2
    taken = {
        mark.row
        for mark in lane.marks
        if span is not None and mark.span is not None and abs(mark.span - span) < _CROWDED_SPAN
    }
    return Mark(number, defect, span, reach, next((r for r in (0, -1, 1) if r not in taken), 0))
