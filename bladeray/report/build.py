"""Derive every table and page from the per-photo records, one turbine at a time."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import cached_property, partial
from statistics import median
from typing import Self, TypeVar

from bladeray.inspection.result import UNUSUAL
from bladeray.report import paths, tables
from bladeray.report.defects.dismissed import dismissed_spots, with_urgent_dismissals
from bladeray.report.defects.doubt import is_strong
from bladeray.report.defects.rows import Defect, find_defects
from bladeray.report.geometry import Shot, shots_of
from bladeray.report.pages.render import FIRST_ROW, MOST_FIRST, farm_page, turbine_page
from bladeray.report.record import PhotoRecord
from bladeray.report.refly import fault_of
from bladeray.report.rows import (
    DefectRow,
    FindingRow,
    PhotoRow,
    SurveyRow,
    TurbineRow,
)
from bladeray.report.rules import URGENT_SEVERITY, Rules
from bladeray.report.spots import standing
from bladeray.report.strays import coverage_without_strays
from bladeray.report.summary import ReportContext, TurbineSummary
from bladeray.report.tables import Cells, fields_of, row_of
from bladeray.sources.assignment.turbine import Turbine
from bladeray.storage.store import Store

__all__ = ["ReportContext", "TurbineReport", "TurbineSummary", "write_farm", "write_turbine"]

_DEFECT_COLUMNS = tables.csv_columns(DefectRow)
_SURVEY_COLUMNS = tables.csv_columns(SurveyRow)
_REFLY_COLUMNS = ["turbine", "blade", "side", "problem", "detail", "path", *_SURVEY_COLUMNS]
_VERDICT_COLUMNS = [
    *("turbine", "path", "decision", "label", "severity", "reviewer", "reviewed_at"),
    *("model", "model_label", "confidence", "x0_px", "y0_px", "x1_px", "y1_px"),
    *("note", "merge_id", "split"),
    *_SURVEY_COLUMNS,
]

Row = TypeVar("Row", bound=SurveyRow)


@dataclass(frozen=True)
class TurbineReport:
    key: str | None
    site: str | None
    turbine: str | None
    entry: Turbine | None
    shots: Sequence[Shot]
    photos: Sequence[PhotoRow]
    defects: Sequence[Defect]
    unusual: Sequence[Defect]
    context: ReportContext

    @classmethod
    def of(cls, key: str | None, records: Sequence[PhotoRecord], context: ReportContext) -> Self:
        site, turbine = None, key
        if entry := context.entries.get(key):
            site, turbine = entry.site, entry.id
        elif records and key is not None:
            site, turbine = records[0].placement.site, records[0].placement.turbine
        shots = shots_of(records, entry, context.review)
        shots = with_urgent_dismissals(shots, entry, context.rules)
        by_path = {shot.record.path: shot for shot in shots}
        photos = [_photo_row(record, by_path.get(record.path), context.rules) for record in records]
        photos.sort(key=lambda photo: photo.path)
        defects, unusual = find_defects(
            shots, context.card.traits.boxes_whole_blades, entry, context.rules
        )
        return cls(key, site, turbine, entry, shots, photos, defects, unusual, context)

    def write(self, store: Store) -> TurbineSummary:
        """Its tables and its page."""
        findings = _finding_rows([*self.defects, *self.unusual])
        key = partial(paths.table_key, turbine=self.key)
        tables.write_table(store, key("photos"), PhotoRow, self._dated(self.photos))
        tables.write_table(store, key("findings"), FindingRow, self._dated(findings))
        defects = self._dated(each.row for each in self.defects)
        tables.write_table(store, key("defects"), DefectRow, defects)
        page = turbine_page(
            self.summary, self.defects, self.unusual, self.photos, self.shots, self.context
        )
        store.write(paths.page_key(self.key), page)
        return self.summary

    @cached_property
    def flown(self) -> tuple[datetime, datetime] | None:
        times = [photo.taken_at for photo in self.photos if photo.taken_at]
        if self.context.flown and self.photos:
            times = [datetime.combine(self.context.flown, time())]
        return (min(times), max(times)) if times else None

    @property
    def _survey_cells(self) -> Cells:
        return {
            "turbine_key": self.key,
            "title": self.context.title,
            "flown": self.flown and self.flown[0].date(),
        }

    def _dated(self, rows: Iterable[Row]) -> list[Row]:
        cells = self._survey_cells
        return [replace(row, **cells) for row in rows]

    @cached_property
    def summary(self) -> TurbineSummary:
        photos, rows = self.photos, [defect.row for defect in self.defects]
        diameter_m = self.entry.rotor_diameter_m if self.entry else None
        coverage = coverage_without_strays(self.key, photos, self.shots, diameter_m, self.context)
        inspected = [photo for photo in photos if photo.status == "inspected"]
        ranked = [row for row in rows if row.ranked]
        counts = Counter(row.severity for row in ranked)
        urgent = sum(row.severity >= URGENT_SEVERITY for row in ranked)
        verdicts = [row | self._survey_cells for row in _verdict_rows(self.shots)]
        strong = [spot.row for spot in self.unusual if is_strong(spot.row)]
        return TurbineSummary(
            key=self.key,
            site=self.site,
            turbine=self.turbine,
            status=coverage.status,
            photos=len(photos),
            inspected=len(inspected),
            findings=sum(len(each.sightings) for each in (*self.defects, *self.unusual)),
            defects=len(rows),
            unusual=len(self.unusual),
            strong_unusual=len(strong),
            strongest=strong[0] if strong else None,
            confirmed=sum(row.confirmed for row in rows),
            rejected=sum(row["decision"] == "rejected" for row in verdicts),
            dismissed=sum(len(dismissed_spots(shot)) for shot in self.shots),
            taken_elsewhere=sum(shot.record.placement.taken_elsewhere for shot in self.shots),
            by_severity=tuple(counts[severity] for severity in range(5, 0, -1)),
            worst=tuple(ranked[: max(FIRST_ROW, min(urgent, MOST_FIRST))]),
            refly=coverage.refly,
            coverage_note=coverage.note,
            coverage_checked=any(photo.blade and photo.side for photo in inspected),
            position=None if self.turbine is None else _position(self.entry, photos),
            rotor_diameter_m=diameter_m,
            flown=self.flown,
            defects_csv=tables.csv_lines(map(fields_of, self._dated(rows)), _DEFECT_COLUMNS),
            verdicts_csv=tables.csv_lines(verdicts, _VERDICT_COLUMNS),
        )


def write_turbine(
    store: Store, key: str | None, records: Sequence[PhotoRecord], context: ReportContext
) -> TurbineSummary:
    return TurbineReport.of(key, records, context).write(store)


def write_farm(
    store: Store, summaries: Iterable[TurbineSummary], context: ReportContext
) -> list[TurbineSummary]:
    """Write the files that cover the farm. Returns its turbines worst first, unflown ones too."""
    farm = {summary.key: summary for summary in summaries}
    for key in context.entries.keys() - farm.keys():
        farm[key] = write_turbine(store, key, [], context)
    ranked = sorted(farm.values(), key=lambda summary: summary.rank)
    times = sorted(each for summary in ranked for each in summary.flown or ())
    rows = [replace(each.row, title=context.title) for each in ranked]
    refly = [
        fields_of(row) | fields_of(item)
        for each, row in zip(ranked, rows, strict=True)
        for item in each.refly
    ]
    about = {
        "format_version": tables.FORMAT_VERSION,
        "title": context.title,
        "model": context.card.name,
        "classes": context.card.named_classes,
        "flown": [each.isoformat() for each in times[:1] + times[-1:]],
        "review": context.review.stamp,
    }
    tables.write_table(store, paths.TURBINES_FILE, TurbineRow, rows)
    tables.write_csv(store, "defects.csv", _DEFECT_COLUMNS, [each.defects_csv for each in ranked])
    tables.write_csv(store, "refly.csv", _REFLY_COLUMNS, [tables.csv_lines(refly, _REFLY_COLUMNS)])
    tables.write_csv(store, "verdicts.csv", _VERDICT_COLUMNS, [e.verdicts_csv for e in ranked])
    store.write(paths.ABOUT_FILE, json.dumps(about, indent=2).encode() + b"\n")
    store.write(paths.INDEX_FILE, farm_page(ranked, times, context))
    return ranked


def _photo_row(record: PhotoRecord, shot: Shot | None, rules: Rules) -> PhotoRow:
    cells = fields_of(record.placement)
    if inspection := record.inspection:
        cells |= fields_of(inspection) | fields_of(inspection.camera) | {"findings": None}
    if shot:
        findings = len(standing(shot.spots))
        cells["findings"] = findings if findings or record.status == "inspected" else None
        cells["radius_from_m"], cells["radius_to_m"] = shot.covered_m() or (None, None)
        cells["blur"] = shot.evidence.quality and shot.evidence.quality.blur
        cells |= {"fault": fault_of(shot, rules), "mm_per_px": shot.mm_per_px()}
    return row_of(PhotoRow, cells | fields_of(record))


def _finding_rows(defects: Sequence[Defect]) -> list[FindingRow]:
    rows = [
        FindingRow(
            **fields_of(sighting.finding),
            path=sighting.shot.record.path,
            turbine=defect.row.turbine,
            site=sighting.shot.record.placement.site,
            defect_id=None if defect.row.label == UNUSUAL else defect.row.defect_id,
            confirmed=sighting.spot.decision == "confirmed",
            model_label=sighting.spot.finding.label,
        )
        for defect in defects
        for sighting in defect.sightings
    ]
    return sorted(rows, key=lambda row: (row.path, -row.confidence, row.defect_id or ""))


def _verdict_rows(shots: Sequence[Shot]) -> list[Cells]:
    return [
        fields_of(spot.as_reviewed)
        | vars(verdict)
        | {
            "turbine": shot.record.placement.turbine,
            "site": shot.record.placement.site,
            "path": shot.record.path,
            "model_label": verdict.finding.label,
            "reviewed_at": verdict.reviewed_at.isoformat(timespec="seconds"),
        }
        for shot in shots
        for spot in shot.spots
        if (verdict := spot.said)
    ]


def _position(entry: Turbine | None, photos: Sequence[PhotoRow]) -> tuple[float, float] | None:
    """From the registry, or else the middle of the flight."""
    if entry and entry.latitude is not None and entry.longitude is not None:
        return entry.latitude, entry.longitude
    located = [(p.latitude, p.longitude) for p in photos if p.latitude is not None]
    if not located:
        return None
    latitudes, longitudes = zip(*located, strict=True)
    return median(latitudes), median(longitudes)
