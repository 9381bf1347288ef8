"""The one record per input file that a survey commits. Every table and page derives from it."""

from dataclasses import dataclass
from typing import Literal

from bladeray.inspection.result import Inspection

PhotoStatus = Literal["inspected", "no_blade", "duplicate", "skipped", "unreadable"]


@dataclass(frozen=True, slots=True)
class Placement:
    """Where on the farm a photo was taken. It can change without a model being run again."""

    turbine: str | None = None
    blade: str | None = None
    side: str | None = None
    assigned_by: Literal["folder", "pattern", "manifest", "gps"] | None = None
    conflict: str | None = None
    """Set where the name and the position point to different turbines."""
    mm_per_px: float | None = None
    radius_m: float | None = None
    """Distance from the hub, where the manifest gives it."""


@dataclass(frozen=True, slots=True)
class PhotoRecord:
    path: str
    status: PhotoStatus
    reason: str | None = None
    placement: Placement = Placement()
    inspection: Inspection | None = None
    evidence: bytes | None = None
    """Crops and measurements taken while the photo was decoded, packed by `report.evidence`."""
