"""Photos under a turbine's name that show another turbine, or an earlier flight of this one."""

from collections.abc import Sequence
from dataclasses import replace

from bladeray.report.coverage import Coverage, coverage_of
from bladeray.report.geometry import Shot
from bladeray.report.refly import Refly
from bladeray.report.rows import PhotoRow
from bladeray.report.summary import ReportContext
from bladeray.sources.assignment.dates import LONGEST_SURVEY


def coverage_without_strays(
    key: str | None,
    photos: Sequence[PhotoRow],
    shots: Sequence[Shot],
    rotor_diameter_m: float | None,
    context: ReportContext,
) -> Coverage:
    """Their findings stay in the report, but they cover nothing."""
    elsewhere = {shot.record.path for shot in shots if shot.record.placement.taken_elsewhere}
    times = {p.path: p.taken_at for p in photos if p.taken_at and p.path not in elsewhere}
    earlier = set()
    if times and key is not None and not context.flown:
        last = max(times.values())
        earlier = {path for path, time in times.items() if last - time > LONGEST_SURVEY}
    own = [photo for photo in photos if photo.path not in elsewhere and photo.path not in earlier]
    coverage = coverage_of(key, own, shots, rotor_diameter_m, context.rules)

    items = []
    if elsewhere and coverage.status != "inspected":
        detail = f"{len(elsewhere):,} of its photos were taken somewhere else, and cover nothing"
        items.append(Refly("taken_elsewhere", detail, path=min(elsewhere)))
    if earlier and coverage.status != "inspected":
        first = min(times.values())
        detail = f"Its photos are dated from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
        items.append(Refly("earlier_flight", f"{detail}, and the early ones cover nothing"))
    if items and coverage.status == "not_inspected":
        return Coverage("incomplete", (*items, *(e for e in coverage.refly if e.path)))
    return replace(coverage, refly=(*items, *coverage.refly))
