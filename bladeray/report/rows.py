"""A row of each table. A field here is a column there, and docs/tables.md says what it means.

A column that is added later needs a default, which is what it reads as in an earlier table.
"""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from bladeray.inspection.result import Box, Outline
from bladeray.report.record import PhotoStatus
from bladeray.report.rules import URGENT_SEVERITY

TurbineStatus = Literal["inspected", "coverage_unknown", "incomplete", "not_inspected"]

_NOT_IN_CSV = {"in_csv": False}


@dataclass(frozen=True, slots=True, kw_only=True)
class SurveyRow:
    """The last columns of each of a survey's tables, so that tables of many can be joined up."""

    site: str | None = None
    turbine_key: str | None = field(default=None, metadata=_NOT_IN_CSV)
    title: str | None = None
    flown: date | None = None

    @property
    def key(self) -> str | None:
        """Which turbine. Tables from before there were sites have only the id."""
        return self.turbine_key or self.turbine  # type: ignore[attr-defined]


@dataclass(frozen=True, slots=True, kw_only=True)
class PhotoRow(SurveyRow):
    path: str
    turbine: str | None
    blade: str | None
    side: str | None
    status: PhotoStatus
    reason: str | None
    width_px: int | None = None
    height_px: int | None = None
    taken_at: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    blades_px: tuple[Box, ...] | None = None
    tiles_px: tuple[Box, ...] | None = None
    findings: int | None = None
    assigned_by: str | None
    conflict: str | None
    fault: str | None = None
    blur: float | None = None
    mm_per_px: float | None
    radius_from_m: float | None = None
    radius_to_m: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class FindingRow(SurveyRow):
    path: str
    turbine: str | None
    label: str
    confidence: float
    x0_px: float
    y0_px: float
    x1_px: float
    y1_px: float
    model: str
    defect_id: str | None
    confirmed: bool
    model_label: str
    outline_px: Outline | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class DefectRow(SurveyRow):
    """An unusual spot is described by one too, which is never graded and stays out of the table."""

    defect_id: str
    turbine: str | None
    blade: str | None
    side: str | None
    label: str
    severity: int = 0
    severity_reason: str = ""
    action: str = ""
    ranked: bool = False
    confirmed: bool
    reviewer: str | None
    reviewed_severity: int | None
    model_label: str
    confidence: float
    length_cm: float | None
    width_cm: float | None
    cut_off: bool | None
    whole_blade: bool
    radius_m: float | None
    radius_from_m: float | None
    radius_to_m: float | None
    paths: tuple[str, ...]
    best_path: str
    mm_per_px: float | None = field(metadata=_NOT_IN_CSV)
    box_px: Box = field(metadata=_NOT_IN_CSV)
    crop_px: Box | None = field(metadata=_NOT_IN_CSV)
    crop_jpeg: bytes | None = field(metadata=_NOT_IN_CSV)
    patch: bytes | None = field(metadata=_NOT_IN_CSV)
    outline_px: Outline | None = field(default=None, metadata=_NOT_IN_CSV)
    in_doubt: bool = False
    note: str | None = None
    drawn: bool = False

    @property
    def needs_person(self) -> bool:
        """Its mild grade cannot be relied on."""
        return self.in_doubt and self.severity < URGENT_SEVERITY

    @property
    def is_minor(self) -> bool:
        """Such as dirt, which a report folds away."""
        return not (self.ranked or self.needs_person)


@dataclass(frozen=True, slots=True, kw_only=True)
class TurbineRow(SurveyRow):
    turbine: str | None
    status: TurbineStatus
    photos: int
    findings: int
    inspected: int
    defects: int
    severity: int | None
    worst_label: str | None
    action: str | None
    needs_review: bool
    unusual: int
    confirmed: int
    rejected: int
    refly: int
    coverage_checked: bool
    latitude: float | None
    longitude: float | None
    rotor_diameter_m: float | None
    strong_unusual: int = 0
    coverage_note: str | None = None
    dismissed: int = 0
    taken_elsewhere: int = 0

    @property
    def needs_person(self) -> bool:
        """An unusual spot may be worse than its worst defect."""
        return self.strong_unusual > 0 and (self.severity or 0) < URGENT_SEVERITY
