"""What a replica sends to the HTTP front: findings that are graded as a survey grades them."""

from dataclasses import dataclass, replace
from typing import Literal

from bladeray.inspection.result import Inspection
from bladeray.models.card import ModelCard
from bladeray.photo.decode import Photo
from bladeray.report.defects.dismissed import with_urgent_dismissals
from bladeray.report.defects.rows import find_defects
from bladeray.report.evidence import collect
from bladeray.report.geometry import shots_of
from bladeray.report.record import PhotoRecord
from bladeray.report.rules import Rules
from bladeray.report.verdicts import Review
from bladeray.serving.drawing import drawn_jpeg

ReplyFormat = Literal["json", "jpeg", "upright"]


@dataclass(frozen=True, slots=True)
class Assessment:
    length_cm: float | None
    width_cm: float | None
    cut_off: bool | None
    severity: int | None
    severity_reason: str | None
    action: str | None


@dataclass(frozen=True, slots=True)
class GradedInspection:
    inspection: Inspection
    assessments: tuple[Assessment, ...]
    """One for each finding, in their order."""


Answer = GradedInspection | bytes
"""The bytes are a JPEG."""


def answer_for(
    photo: Photo, inspection: Inspection, card: ModelCard, rules: Rules, format: ReplyFormat
) -> Answer:
    graded = _graded(photo, inspection, card, rules)
    return drawn_jpeg(photo, graded.inspection) if format == "jpeg" else graded


def _graded(
    photo: Photo, inspection: Inspection, card: ModelCard, rules: Rules
) -> GradedInspection:
    # Only a box that has a scale needs its pixels, which show the slant to measure it along.
    boxed = inspection.camera.range_m and not all(x.outline_px for x in inspection.all_findings)
    evidence = collect(photo, inspection) if boxed else None
    record = PhotoRecord("", inspection.status, inspection=inspection, evidence=evidence)
    shots = with_urgent_dismissals(shots_of([record], None, Review()), None, rules)
    defects, unusual = find_defects(shots, card.traits.boxes_whole_blades, None, rules)
    rows = {view.spot.number: each.row for each in defects + unusual for view in each.sightings}
    assessments = tuple(
        Assessment(
            row.length_cm,
            row.width_cm,
            row.cut_off,
            row.severity or None,
            row.severity_reason or None,
            row.action or None,
        )
        for number in range(len(inspection.all_findings))
        if (row := rows.get(number))
    )
    findings = tuple(x for number, x in enumerate(inspection.all_findings) if number in rows)
    dismissed = tuple(each for each in inspection.dismissed if each.finding not in findings)
    reported = replace(inspection, findings=findings, signatures=(), dismissed=dismissed)
    return GradedInspection(reported, assessments)
