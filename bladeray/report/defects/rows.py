"""One row for each physical defect: its id, best view, size, place and grade."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import hypot
from statistics import median
from typing import NamedTuple

import numpy as np

from bladeray.inspection.result import UNUSUAL
from bladeray.report.defects.doubt import at_same_place, in_doubt, is_strong
from bladeray.report.defects.grouping import group
from bladeray.report.defects.merges import regrouped
from bladeray.report.defects.sightings import Sighting, sightings_of
from bladeray.report.geometry import Shot, centre_of, joined
from bladeray.report.rows import DefectRow
from bladeray.report.rules import Facts, Rules
from bladeray.report.spots import joined_notes
from bladeray.report.tables import fields_of
from bladeray.sources.assignment.turbine import Turbine


@dataclass(frozen=True, slots=True)
class Defect:
    row: DefectRow
    sightings: Sequence[Sighting]
    """The best view comes first."""


class _Size(NamedTuple):
    length_cm: float | None = None
    width_cm: float | None = None
    cut_off: bool | None = None
    mm_per_px: float | None = None


def find_defects(
    shots: Sequence[Shot], boxes_are_blades: bool, turbine: Turbine | None, rules: Rules
) -> tuple[list[Defect], list[Defect]]:
    """The defects, worst first, and the unusual spots that nobody has settled, strongest first.

    Such a spot is grouped and measured as a defect is, and has no grade.
    """
    photos = [found for shot in shots if (found := sightings_of(shot, boxes_are_blades))]
    defects, unusual = [], []
    for sightings in regrouped(group(photos)):
        views = sorted(sightings, key=_drawbacks)
        row = _describe(sightings, views)
        if row.label == UNUSUAL:
            unusual.append(Defect(row, views))
        else:
            facts = facts_of(row, turbine.rotor_diameter_m if turbine else None)
            grade = rules.grade(facts, row.reviewed_severity)
            defects.append(Defect(replace(row, **fields_of(grade)), views))
    strong = [view for spot in unusual if is_strong(spot.row) for view in spot.sightings]
    doubted = {*at_same_place(strong, [view for each in defects for view in each.sightings])}
    defects = [
        each if doubted.isdisjoint(each.sightings) else replace(each, row=in_doubt(each.row))
        for each in defects
    ]
    defects.sort(key=lambda defect: (*urgency(defect.row), defect.row.defect_id))
    unusual.sort(key=lambda spot: (-spot.row.confidence, spot.row.defect_id))
    return defects, unusual


def urgency(row: DefectRow) -> tuple[bool, int, bool, float]:
    return not row.ranked, -row.severity, not row.confirmed, -row.confidence


def _describe(sightings: Sequence[Sighting], views: Sequence[Sighting]) -> DefectRow:
    """From its sightings in the order of flight, and the same with the best first."""
    best = views[0]
    places = [each.shot.record.placement for each in views]
    # Where some photo shows all of a defect, those that show a part would only mislead.
    whole = [each for each in views if not each.cut_off] or views
    radii_m = [each.radius_m for each in whole if each.radius_m is not None]
    span_m = joined([each.span_m for each in whole])
    measured = [each for each in whole if each.size_cm] or [each for each in views if each.size_cm]
    size = _size(measured)
    verdicts = [each.spot.verdict for each in views if each.spot.verdict]
    last = max(verdicts, key=lambda verdict: verdict.reviewed_at, default=None)
    return DefectRow(
        defect_id=_identify(sightings[0]),
        turbine=places[0].turbine,
        site=places[0].site,
        turbine_key=places[0].key,
        blade=next((place.blade for place in places if place.blade), None),
        side=next((place.side for place in places if place.side), None),
        label=best.finding.label,
        confidence=max(each.finding.confidence for each in views),
        confirmed=bool(last),
        reviewer=last.reviewer if last else None,
        # The highest, in case two defects were taken for one.
        reviewed_severity=max((each.severity for each in verdicts if each.severity), default=None),
        note=joined_notes(each.spot.note for each in views),
        drawn=all(each.spot.is_drawn for each in views),
        model_label=(last or best.spot).finding.label,
        length_cm=size.length_cm,
        width_cm=size.width_cm,
        cut_off=size.cut_off,
        mm_per_px=size.mm_per_px,
        whole_blade=all(each.whole_blade for each in views),
        radius_m=round(median(radii_m), 2) if radii_m else None,
        radius_from_m=round(span_m[0], 2) if span_m else None,
        radius_to_m=round(span_m[1], 2) if span_m else None,
        paths=tuple(dict.fromkeys(each.shot.record.path for each in sightings)),
        best_path=best.shot.record.path,
        box_px=best.finding.box_px,
        outline_px=best.finding.outline_px,
        crop_px=best.close_up.window_px if best.close_up else None,
        crop_jpeg=best.close_up.jpeg if best.close_up else None,
        patch=best.close_up.patch if best.close_up else None,
    )


def facts_of(row: DefectRow, rotor_diameter_m: float | None, grown: bool | None = None) -> Facts:
    return Facts(row.label, row.side, row.length_cm, row.radius_m, rotor_diameter_m, grown)


def _size(measured: Sequence[Sighting]) -> _Size:
    sizes_cm = [each.size_cm for each in measured if each.size_cm]
    if not sizes_cm:
        return _Size()
    first = measured[0]
    length_cm, width_cm = np.quantile(sizes_cm, 1 if first.cut_off else 0.5, axis=0).tolist()
    spans_m = [each.span_m for each in measured if first.cut_off]
    if len(spans_m) > 1 and (span_m := joined(spans_m)):
        length_cm = max(length_cm, 100 * (span_m[1] - span_m[0]))
    mm_per_px = first.shot.mm_per_px(first.finding.box_px)
    return _Size(round(length_cm, 1), round(width_cm, 1), first.cut_off, mm_per_px)


def _drawbacks(sighting: Sighting) -> tuple[bool, bool, bool, float]:
    inspection = sighting.shot.inspection
    x_px, y_px = centre_of(sighting.finding.box_px)
    off_centre = hypot(x_px / inspection.width_px - 0.5, y_px / inspection.height_px - 0.5)
    merit = sighting.finding.confidence
    if not sighting.whole_blade:
        merit *= hypot(*sighting.sides_px) * (1 - off_centre / 2)
    cut_off = sighting.cut_off and not sighting.whole_blade
    return sighting.close_up is None, cut_off, sighting.shot.fault is not None, -merit


def _identify(first: Sighting) -> str:
    """From the first photo of it, so that regrading, relabelling and later flights leave it."""
    finding, path = first.spot.finding, first.shot.record.path
    # Its place in the photo's list would not do: that changes with the model's confidence.
    origin = (path, finding.label, [round(each) for each in finding.box_px])
    return "D-" + hashlib.sha256(repr(origin).encode()).hexdigest()[:12].upper()
