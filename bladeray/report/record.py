"""The one record per input file that a survey commits. Every table and page derives from it."""

from dataclasses import dataclass, field
from typing import Literal

from bladeray.inspection.result import Inspection
from bladeray.sources.assignment.placement import Placement

PhotoStatus = Literal["inspected", "no_blade", "duplicate", "skipped", "unreadable"]
KEPT_RESULT = "its results are from an earlier run, and now "
"""How the `reason` of a photo begins when it has gone missing or become unreadable."""


@dataclass(frozen=True, slots=True)
class PhotoRecord:
    path: str
    status: PhotoStatus
    reason: str | None = None
    placement: Placement = field(default_factory=Placement)
    inspection: Inspection | None = None
    evidence: bytes | None = None
    """Crops and measurements taken while the photo was decoded, packed by `report.evidence`."""
    digest: str = ""
    """Of the file's bytes, by which verdicts know it."""
