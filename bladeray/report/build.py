"""Derive every table and page from the per-photo records, one turbine at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from bladeray.archive.store import Store
from bladeray.archive.turbine import Turbine
from bladeray.models.card import ModelCard
from bladeray.report import tables
from bladeray.report.paths import TURBINE_FOLDERS, turbine_key, turbine_keys
from bladeray.report.record import PhotoRecord


@dataclass(frozen=True)
class ReportContext:
    card: ModelCard
    registry: Sequence[Turbine] = ()
    title: str = ""


@dataclass(frozen=True)
class TurbineSummary:
    turbine: str | None
    status: str
    photos: int
    inspected: int
    findings: int
    defects: int = 0
    severity: int | None = None
    worst_label: str | None = None
    refly: tuple[str, ...] = ()


def write_turbine(
    store: Store, turbine: str | None, records: Sequence[PhotoRecord], context: ReportContext
) -> TurbineSummary:
    photos, findings = [], []
    for record in sorted(records, key=lambda each: each.path):
        row = {"path": record.path, "status": record.status, "reason": record.reason}
        row |= asdict(record.placement)
        if inspection := record.inspection:
            row = asdict(inspection) | asdict(inspection.camera) | row
            row["findings"] = len(inspection.findings)  # type: ignore[assignment]
            findings += [row | asdict(finding) for finding in inspection.findings]
        photos.append(row)
    tables.write_table(store, turbine_key("photos", turbine), photos, tables.PHOTOS)
    tables.write_table(store, turbine_key("findings", turbine), findings, tables.FINDINGS)
    inspected = sum(record.status == "inspected" for record in records)
    status = "inspected" if inspected else "not_inspected"
    return TurbineSummary(turbine, status, len(photos), inspected, len(findings))


def write_farm(
    store: Store, summaries: Iterable[TurbineSummary], context: ReportContext
) -> list[TurbineSummary]:
    farm = {summary.turbine: summary for summary in summaries}
    for turbine in context.registry:
        if turbine.id not in farm:
            farm[turbine.id] = write_turbine(store, turbine.id, [], context)
    ranked = sorted(farm.values(), key=lambda each: (-each.findings, each.turbine or ""))
    current = {key for turbine in farm for key in turbine_keys(turbine)}
    for folder in TURBINE_FOLDERS:
        for file in list(store.list(folder)):
            if file.key not in current:
                store.delete(file.key)
    tables.write_table(store, "turbines.parquet", [*map(asdict, ranked)], tables.TURBINES)
    return ranked
