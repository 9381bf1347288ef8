"""What one survey holds of one turbine: its photos, its defects and each view of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Self

import simplejpeg

from bladeray.inspection.result import UNUSUAL, Finding
from bladeray.report.appearance import Appearance
from bladeray.report.evidence import Evidence, unpack
from bladeray.report.geometry import Span
from bladeray.report.matching.landmarks import Landmarks
from bladeray.report.matching.places import Extent
from bladeray.report.record import PhotoRecord
from bladeray.report.rows import DefectRow, FindingRow, PhotoRow

_FILLING_SHARE = 0.6
_STANDARD_SIDES = {"LE", "TE", "PS", "SS"}


@dataclass(eq=False)
class SurveyedPhoto:
    row: PhotoRow
    record: PhotoRecord | None
    """None where only the survey's tables were kept."""
    views: list["DefectView"] = field(default_factory=list)

    @property
    def size_px(self) -> tuple[int, int]:
        return self.row.width_px or 1, self.row.height_px or 1

    @property
    def span_m(self) -> Span | None:
        start_m, end_m = self.row.radius_from_m, self.row.radius_to_m
        return None if start_m is None or end_m is None else (start_m, end_m)

    @property
    def usable(self) -> bool:
        return self.row.status == "inspected" and not self.flaw

    @property
    def flaw(self) -> str | None:
        """Whether it is too coarse depends on the defect that is sought in it."""
        if self.row.fault != "coarse":
            return self.row.fault
        return self.evidence.quality.fault if self.evidence.quality else None

    @property
    def digest(self) -> str:
        return self.record.digest if self.record else ""

    @cached_property
    def evidence(self) -> Evidence:
        return unpack(self.record.evidence if self.record else None)

    @cached_property
    def landmarks(self) -> Landmarks:
        """Release 0.1.0 stored none, but did keep a small picture of each photo with findings."""
        evidence, inspection = self.evidence, self.record and self.record.inspection
        if evidence.landmarks is None and evidence.overview_jpeg and inspection:
            return Landmarks.of(simplejpeg.decode_jpeg(evidence.overview_jpeg), inspection)
        return evidence.landmarks or Landmarks()

    def add(self, finding: Finding | FindingRow, defect: "SurveyedDefect | None") -> "DefectView":
        box_px = (finding.x0_px, finding.y0_px, finding.x1_px, finding.y1_px)
        region = Extent.of(box_px, finding.outline_px, self.size_px)
        self.views.append(DefectView(self, region, finding.label, finding.confidence, defect))
        return self.views[-1]


@dataclass(frozen=True, eq=False)
class DefectView:
    photo: SurveyedPhoto
    region: Extent
    label: str
    confidence: float
    defect: "SurveyedDefect | None"
    """None for an unusual spot, and for a finding that the model dismissed."""


@dataclass(eq=False)
class SurveyedDefect:
    row: DefectRow
    views: list[DefectView] = field(default_factory=list)

    @cached_property
    def appearance(self) -> Appearance | None:
        """What fills much of its photo has no look of its own, only that of the blade's shape."""
        fills = any(e.region.length_px > _FILLING_SHARE * max(e.photo.size_px) for e in self.views)
        return Appearance(self.row.patch) if self.row.patch and not fills else None

    @cached_property
    def labels(self) -> set[str]:
        """A model is apt to repeat the mistake that a reviewer corrected in the other survey."""
        return {self.row.label, self.row.model_label} - {UNUSUAL}

    @cached_property
    def reach_m(self) -> Span | None:
        """Between which distances from the hub its middle lies."""
        row = self.row
        if row.radius_m is not None:
            return row.radius_m, row.radius_m
        return (row.radius_from_m or 0.0, row.radius_to_m) if row.radius_to_m else None


@dataclass(frozen=True, eq=False)
class Visit:
    defects: Sequence[SurveyedDefect] = ()
    photos: Sequence[SurveyedPhoto] = ()
    """Those that a model looked at."""
    classes: Sequence[str] = ()
    flown: date | None = None

    @classmethod
    def of(
        cls,
        defects: Iterable[DefectRow],
        findings: Iterable[FindingRow],
        photos: Iterable[PhotoRow],
        records: Iterable[PhotoRecord],
        classes: Sequence[str],
        flown: date | None,
    ) -> Self:
        record_of = {record.path: record for record in records}
        by_path = {
            row.path: SurveyedPhoto(row, record_of.get(row.path))
            for row in photos
            if row.status == "inspected" or row.findings
        }
        by_id = {row.defect_id: SurveyedDefect(row) for row in defects}
        for finding in findings:
            defect = by_id.get(finding.defect_id or "")
            view = by_path[finding.path].add(finding, defect)
            if defect:
                defect.views.append(view)
        for photo in by_path.values():
            if photo.record and photo.record.inspection:
                for dismissal in photo.record.inspection.dismissed:
                    photo.add(dismissal.finding, None)
        return cls([*by_id.values()], [*by_path.values()], classes, flown)


@dataclass(frozen=True)
class Naming:
    """Whether two visits' names for blades and sides can be compared."""

    clash: str | None = None
    """Says how they differ."""
    blades_differ: bool = False
    sides_differ: bool = False

    @classmethod
    def of(cls, old: Visit, new: Visit) -> Self:
        blades, sides = (
            [sorted({getattr(e.row, part) for e in visit.photos} - {None}) for visit in (old, new)]
            for part in ("blade", "side")
        )
        # A and then B are two blades, whereas A and then 1 may well be one.
        styles = [{*map(_style, each)} for each in blades]
        blades_differ = _disjoint(*blades) and (styles[0] != styles[1] or "other" in styles[0])
        sides_differ = _disjoint(*sides) and not _STANDARD_SIDES.issuperset(sides[0] + sides[1])
        clashes = [
            f"the {part}' names differ ({', '.join(names[0])}, then {', '.join(names[1])})"
            for part, names, differ in (
                ("blades", blades, blades_differ),
                ("sides", sides, sides_differ),
            )
            if differ
        ]
        return cls(" and ".join(clashes) or None, blades_differ, sides_differ)

    def place(self, row: DefectRow | PhotoRow) -> tuple[str | None, str | None]:
        """Its blade and side, as far as the other visit would know them."""
        return None if self.blades_differ else row.blade, None if self.sides_differ else row.side

    def agree(self, first: DefectRow | PhotoRow, second: DefectRow | PhotoRow) -> bool:
        """Whether they could be on one side of one blade."""
        return may_be_one(self.place(first), self.place(second))


def may_be_one(first: Sequence[str | None], second: Sequence[str | None]) -> bool:
    return all(a is None or b is None or a == b for a, b in zip(first, second, strict=True))


def _disjoint(first: Sequence[str], second: Sequence[str]) -> bool:
    return bool(first and second) and set(first).isdisjoint(second)


def _style(blade: str) -> str:
    if re.fullmatch("[1-3]", blade):
        return "number"
    return "letter" if re.fullmatch("[A-C]", blade) else "other"
