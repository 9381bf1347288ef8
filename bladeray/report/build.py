"""Derive every table and page from the per-photo records, one turbine at a time."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median

from bladeray.archive.store import Store
from bladeray.archive.turbine import Turbine
from bladeray.report import paths, tables
from bladeray.report.defects import Defect, find_defects
from bladeray.report.pages.render import farm_page, turbine_page
from bladeray.report.record import PhotoRecord
from bladeray.report.refly import Refly, refly_list
from bladeray.report.shots import Shot, shots_of
from bladeray.report.summary import ReportContext, TurbineStatus, TurbineSummary
from bladeray.report.tables import Row, fields_of

__all__ = ["ReportContext", "TurbineSummary", "write_farm", "write_turbine"]

_NOT_FOR_SPREADSHEETS = {"mm_per_px", "box_px", "crop_px", "crop_jpeg", "patch"}
_DEFECT_COLUMNS = [name for name in tables.DEFECTS.names if name not in _NOT_FOR_SPREADSHEETS]
_REFLY_COLUMNS = ["turbine", "blade", "side", "problem", "detail", "path"]
_UNSEEN_PHOTO = dict.fromkeys(tables.PHOTOS.names)
_WORST_KEPT = 2


def write_turbine(
    store: Store, turbine: str | None, records: Sequence[PhotoRecord], context: ReportContext
) -> TurbineSummary:
    """Write one turbine's tables and page."""
    entry = next((each for each in context.registry if each.id == turbine), None)
    shots = shots_of(records, entry)
    by_path = {shot.record.path: shot for shot in shots}
    photos = [_photo_row(record, by_path.get(record.path)) for record in records]
    photos.sort(key=lambda photo: photo["path"])
    defects = find_defects(shots, context.card.kind == "scn", entry, context.rules)
    diameter_m = entry.rotor_diameter_m if entry else None
    refly = refly_list(photos, diameter_m, context.rules, one_turbine=turbine is not None)
    summary = _summarise(turbine, entry, photos, defects, refly)

    for folder, rows, schema in (
        ("photos", photos, tables.PHOTOS),
        ("findings", _finding_rows(turbine, defects), tables.FINDINGS),
        ("defects", [defect.row for defect in defects], tables.DEFECTS),
    ):
        tables.write_table(store, paths.table_key(folder, turbine), rows, schema)
    store.write(paths.page_key(turbine), turbine_page(summary, defects, photos, by_path, context))
    return summary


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
        "classes": context.card.classes,
        "flown": [time.isoformat() for time in times[:1] + times[-1:]],
    }
    tables.write_table(store, paths.TURBINES_FILE, [each.row for each in ranked], tables.TURBINES)
    tables.write_csv(store, "defects.csv", _DEFECT_COLUMNS, [each.defects_csv for each in ranked])
    tables.write_csv(store, "refly.csv", _REFLY_COLUMNS, [tables.csv_lines(refly, _REFLY_COLUMNS)])
    store.write(paths.RULES_FILE, context.rules.text.encode())
    store.write(paths.ABOUT_FILE, json.dumps(about, indent=2).encode() + b"\n")
    store.write(paths.INDEX_FILE, farm_page(ranked, times, context))
    return ranked


def _photo_row(record: PhotoRecord, shot: Shot | None) -> Row:
    row = _UNSEEN_PHOTO | fields_of(record.placement)
    if inspection := record.inspection:
        row |= fields_of(inspection) | fields_of(inspection.camera)
        row["findings"] = len(inspection.findings) if record.status == "inspected" else None
    if shot:
        row["radius_from_m"], row["radius_to_m"] = shot.covered_m() or (None, None)
        row["blur"] = shot.evidence.quality and shot.evidence.quality.blur
        row |= {"fault": shot.fault, "mm_per_px": shot.mm_per_px()}
    return row | {"path": record.path, "status": record.status, "reason": record.reason}


def _finding_rows(turbine: str | None, defects: Sequence[Defect]) -> list[Row]:
    rows = [
        fields_of(sighting.finding)
        | {
            "path": sighting.shot.record.path,
            "turbine": turbine,
            "defect_id": defect.row["defect_id"],
        }
        for defect in defects
        for sighting in defect.sightings
    ]
    return sorted(rows, key=lambda row: (row["path"], -row["confidence"], row["defect_id"]))


def _summarise(
    turbine: str | None,
    entry: Turbine | None,
    photos: Sequence[Row],
    defects: Sequence[Defect],
    refly: Sequence[Refly],
) -> TurbineSummary:
    inspected = [photo for photo in photos if photo["status"] == "inspected"]
    status: TurbineStatus = "incomplete" if refly else "inspected"
    ranked = [defect.row for defect in defects if defect.row["ranked"]]
    counts = Counter(row["severity"] for row in ranked)
    times = [photo["taken_at"] for photo in photos if photo["taken_at"]]
    return TurbineSummary(
        turbine=turbine,
        status=status if inspected else "not_inspected",
        photos=len(photos),
        inspected=len(inspected),
        findings=sum(len(defect.sightings) for defect in defects),
        defects=len(defects),
        by_severity=tuple(counts[severity] for severity in range(5, 0, -1)),
        worst=tuple(ranked[:_WORST_KEPT]),
        refly=tuple(refly),
        coverage_checked=any(photo["blade"] and photo["side"] for photo in inspected),
        position=None if turbine is None else _position(entry, photos),
        rotor_diameter_m=entry.rotor_diameter_m if entry else None,
        flown=(min(times), max(times)) if times else None,
        defects_csv=tables.csv_lines([defect.row for defect in defects], _DEFECT_COLUMNS),
    )


def _position(entry: Turbine | None, photos: Sequence[Row]) -> tuple[float, float] | None:
    """From the registry, or else the middle of the flight."""
    if entry and entry.latitude is not None and entry.longitude is not None:
        return entry.latitude, entry.longitude
    located = [photo for photo in photos if photo["latitude"] is not None]
    if not located:
        return None
    return median(p["latitude"] for p in located), median(p["longitude"] for p in located)
