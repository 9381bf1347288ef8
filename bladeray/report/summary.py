"""What the farm's files need to know of the survey and of each turbine."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import date, datetime
from functools import cached_property

from bladeray.models.card import ModelCard
from bladeray.report.defects.doubt import ASK_A_PERSON
from bladeray.report.refly import Refly
from bladeray.report.rows import DefectRow, TurbineRow, TurbineStatus
from bladeray.report.rules import URGENT_SEVERITY, Rules, default_rules
from bladeray.report.tables import row_of
from bladeray.report.verdicts import Review
from bladeray.sources.assignment.turbine import Turbine

_STATUSES_WORST_FIRST = ("not_inspected", "incomplete", "coverage_unknown", "inspected")


@dataclass(frozen=True)
class ReportContext:
    card: ModelCard
    registry: Sequence[Turbine] = ()
    rules: Rules = field(default_factory=default_rules)
    title: str = ""
    review: Review = field(default_factory=Review)
    warnings: Sequence[str] = ()
    flown: date | None = None
    """As the user gave it. It overrules the cameras' clocks."""

    @cached_property
    def entries(self) -> dict[str | None, Turbine]:
        return {each.key: each for each in self.registry}


@dataclass(frozen=True)
class TurbineSummary:
    key: str | None
    site: str | None
    turbine: str | None
    status: TurbineStatus
    photos: int
    inspected: int
    findings: int
    defects: int
    unusual: int
    """Spots that nobody has settled. They are among the findings, and not among the defects."""
    strong_unusual: int
    strongest: DefectRow | None
    """Of those strong spots."""
    confirmed: int
    """Defects."""
    rejected: int
    """Findings."""
    dismissed: int
    """Findings that the model set aside as look-alikes of rejected ones."""
    taken_elsewhere: int
    """Photos."""
    by_severity: tuple[int, ...]
    """How many ranked defects have severity 5, 4, 3, 2 and 1."""
    worst: tuple[DefectRow, ...]
    """The few worst ranked defects."""
    refly: tuple[Refly, ...]
    coverage_checked: bool
    """Whether the photos name their blades and sides, so that missing ones would be noticed."""
    coverage_note: str | None
    """Why the coverage is unknown, where it is."""
    position: tuple[float, float] | None
    rotor_diameter_m: float | None
    flown: tuple[datetime, datetime] | None
    defects_csv: str
    verdicts_csv: str

    @property
    def severity(self) -> int | None:
        return self.worst[0].severity if self.worst else None

    @property
    def rank(self) -> tuple[object, ...]:
        """Sorts worst first. Among equals, the more that is unseen or unexplained the earlier."""
        counts = [-count for count in self.by_severity]
        # Strong spots count for less than urgent defects, and for more than any others.
        counts.insert(6 - URGENT_SEVERITY, -self.strong_unusual)
        status = _STATUSES_WORST_FIRST.index(self.status)
        doubt = (status > 0, -self.unusual, status)
        return counts, self.turbine is None, doubt, self.site or "", len(self.key or ""), self.key

    @property
    def row(self) -> TurbineRow:
        latitude, longitude = self.position or (None, None)
        derived = {
            "turbine_key": self.key,
            "flown": self.flown and self.flown[0].date(),
            "severity": self.severity,
            "worst_label": self.worst[0].label if self.worst else None,
            "action": self.worst[0].action if self.worst else None,
            "needs_review": self.unusual > 0,
            "refly": len(self.refly),
            "latitude": latitude,
            "longitude": longitude,
        }
        row = row_of(TurbineRow, vars(self) | derived)
        return replace(row, action=ASK_A_PERSON) if row.needs_person else row


LAYOUT = tuple(each.name for kind in (TurbineSummary, DefectRow) for each in fields(kind))
"""A stored summary with other fields than these cannot be used, and is derived again."""
