"""Derive every table and page from the per-photo records, one turbine at a time."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Self

from bladeray.inspection.result import UNUSUAL
from bladeray.report import paths, tables
from bladeray.report.defects.doubt import is_strong
from bladeray.report.defects.rows import Defect, find_defects
from bladeray.report.geometry import Shot, shots_of
from bladeray.report.pages.render import farm_page, turbine_page
from bladeray.report.record import PhotoRecord
from bladeray.report.refly import refly_list
from bladeray.report.rows import DefectRow, FindingRow, PhotoRow, TurbineRow, TurbineStatus
from bladeray.report.summary import ReportContext, TurbineSummary
from bladeray.report.tables import Cells, fields_of, row_of
from bladeray.sources.assignment.turbine import Turbine
from bladeray.storage.store import Store

__all__ = ["ReportContext", "TurbineReport", "TurbineSummary", "write_farm", "write_turbine"]

_DEFECT_COLUMNS = tables.csv_columns(DefectRow)
_REFLY_COLUMNS = ["turbine", "blade", "side", "problem", "detail", "path"]
_VERDICT_COLUMNS = [
    *("turbine", "path", "decision", "label", "severity", "reviewer", "reviewed_at"),
    *("model", "model_label", "confidence", "x0_px", "y0_px", "x1_px", "y1_px"),
]
_WORST_KEPT = 2


@dataclass(frozen=True)
class TurbineReport:
    turbine: str | None
    entry: Turbine | None
    shots: Sequence[Shot]
    photos: Sequence[PhotoRow]
    defects: Sequence[Defect]
    unusual: Sequence[Defect]
    context: ReportContext

    @classmethod
    def of(
        cls, turbine: str | None, records: Sequence[PhotoRecord], context: ReportContext
    ) -> Self:
        entry = next((each for each in context.registry if each.id == turbine), None)
        shots = shots_of(records, entry, context.review)
        by_path = {shot.record.path: shot for shot in shots}
        photos = [_photo_row(record, by_path.get(record.path)) for record in records]
        photos.sort(key=lambda photo: photo.path)
        defects, unusual = find_defects(
            shots, context.card.traits.boxes_whole_blades, entry, context.rules
        )
        return cls(turbine, entry, shots, photos, defects, unusual, context)

    def write(self, store: Store) -> TurbineSummary:
        """Its tables and its page."""
        findings = _finding_rows([*self.defects, *self.unusual])
        key = partial(paths.table_key, turbine=self.turbine)
        tables.write_table(store, key("photos"), PhotoRow, self.photos)
        tables.write_table(store, key("findings"), FindingRow, findings)
        tables.write_table(store, key("defects"), DefectRow, [each.row for each in self.defects])
        summary = self._summarise(len(findings))
        page = turbine_page(
            summary, self.defects, self.unusual, self.photos, self.shots, self.context
        )
        store.write(paths.page_key(self.turbine), page)
        return summary

    def _summarise(self, findings: int) -> TurbineSummary:
        photos, rows = self.photos, [defect.row for defect in self.defects]
        diameter_m = self.entry.rotor_diameter_m if self.entry else None
        refly = refly_list(photos, diameter_m, self.context.rules, self.turbine is not None)
        inspected = [photo for photo in photos if photo.status == "inspected"]
        status: TurbineStatus = "incomplete" if refly else "inspected"
        ranked = [row for row in rows if row.ranked]
        counts = Counter(row.severity for row in ranked)
        times = [photo.taken_at for photo in photos if photo.taken_at]
        verdicts = _verdict_rows(self.shots)
        strong = [spot.row for spot in self.unusual if is_strong(spot.row)]
        return TurbineSummary(
            turbine=self.turbine,
            status=status if inspected else "not_inspected",
            photos=len(photos),
            inspected=len(inspected),
            findings=findings,
            defects=len(rows),
            unusual=len(self.unusual),
            strong_unusual=len(strong),
            strongest=strong[0] if strong else None,
            confirmed=sum(row.confirmed for row in rows),
            rejected=sum(row["decision"] == "rejected" for row in verdicts),
            by_severity=tuple(counts[severity] for severity in range(5, 0, -1)),
            worst=tuple(ranked[:_WORST_KEPT]),
            refly=tuple(refly),
            coverage_checked=any(photo.blade and photo.side for photo in inspected),
            position=None if self.turbine is None else _position(self.entry, photos),
            rotor_diameter_m=diameter_m,
            flown=(min(times), max(times)) if times else None,
            defects_csv=tables.csv_lines(map(fields_of, rows), _DEFECT_COLUMNS),
            verdicts_csv=tables.csv_lines(verdicts, _VERDICT_COLUMNS),
        )


def write_turbine(
    store: Store, turbine: str | None, records: Sequence[PhotoRecord], context: ReportContext
) -> TurbineSummary:
    return TurbineReport.of(turbine, records, context).write(store)


def write_farm(
    store: Store, summaries: Iterable[TurbineSummary], context: ReportContext
) -> list[TurbineSummary]:
    """Write the files that cover the farm. Returns its turbines worst first, unflown ones too."""
    farm = {summary.turbine: summary for summary in summaries}
    for turbine in context.registry:
        if turbine.id not in farm:
            farm[turbine.id] = write_turbine(store, turbine.id, [], context)
    ranked = sorted(farm.values(), key=lambda summary: summary.rank)
    times = sorted(time for summary in ranked for time in summary.flown or ())
    refly = [fields_of(item) | {"turbine": each.turbine} for each in ranked for item in each.refly]
    about = {
        "format_version": tables.FORMAT_VERSION,
        "title": context.title,
        "model": context.card.name,
        "classes": context.card.named_classes,
        "flown": [time.isoformat() for time in times[:1] + times[-1:]],
        "review": context.review.stamp,
    }
    tables.write_table(store, paths.TURBINES_FILE, TurbineRow, [each.row for each in ranked])
    tables.write_csv(store, "defects.csv", _DEFECT_COLUMNS, [each.defects_csv for each in ranked])
    tables.write_csv(store, "refly.csv", _REFLY_COLUMNS, [tables.csv_lines(refly, _REFLY_COLUMNS)])
    tables.write_csv(store, "verdicts.csv", _VERDICT_COLUMNS, [e.verdicts_csv for e in ranked])
    store.write(paths.ABOUT_FILE, json.dumps(about, indent=2).encode() + b"\n")
    store.write(paths.INDEX_FILE, farm_page(ranked, times, context))
    return ranked


def _photo_row(record: PhotoRecord, shot: Shot | None) -> PhotoRow:
    cells = fields_of(record.placement)
    if inspection := record.inspection:
        cells |= fields_of(inspection) | fields_of(inspection.camera) | {"findings": None}
    if shot:
        standing = sum(spot.decision != "rejected" for spot in shot.spots)
        cells["findings"] = standing if standing or record.status == "inspected" else None
        cells["radius_from_m"], cells["radius_to_m"] = shot.covered_m() or (None, None)
        cells["blur"] = shot.evidence.quality and shot.evidence.quality.blur
        cells |= {"fault": shot.fault, "mm_per_px": shot.mm_per_px()}
    return row_of(PhotoRow, cells | fields_of(record))


def _finding_rows(defects: Sequence[Defect]) -> list[FindingRow]:
    rows = [
        FindingRow(
            **fields_of(sighting.finding),
            path=sighting.shot.record.path,
            turbine=defect.row.turbine,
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
        fields_of(verdict.finding)
        | vars(verdict)
        | {
            "turbine": shot.record.placement.turbine,
            "path": shot.record.path,
            "model_label": verdict.finding.label,
            "reviewed_at": verdict.reviewed_at.isoformat(timespec="seconds"),
        }
        for shot in shots
        for spot in shot.spots
        if (verdict := spot.verdict)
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
