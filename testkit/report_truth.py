"""Reports made from true boxes in place of a model's, and their scores against the truth."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pyarrow.parquet as pq

from bladeray.datasets.farm.truth import DrawnFarm
from bladeray.inspection.result import Box, Finding, Inspection, Outline
from bladeray.models.card import ModelCard, View
from bladeray.photo.camera import Camera
from bladeray.photo.decode import open_photo
from bladeray.report.build import ReportContext, write_farm, write_turbine
from bladeray.report.evidence import collect
from bladeray.report.record import PhotoRecord
from bladeray.report.tables import Cells
from bladeray.sources.assignment.placement import Placement
from bladeray.storage.location import open_store

CARD = ModelCard(
    name="true boxes",
    kind="yolo",
    classes=("dirt", "oil_leakage", "pin_hole"),
    view=View(input_px=640),
)


def record_of(
    path: str,
    content: bytes,
    boxes: Iterable[tuple[str, Box]],
    blade_px: Box | None,
    placement: Placement,
    outlines: Mapping[Box, Outline] | None = None,
) -> PhotoRecord:
    photo, outlines = open_photo(content), outlines or {}
    inspection = Inspection(
        "inspected" if blade_px else "no_blade",
        photo.width_px,
        photo.height_px,
        photo.camera,
        tuple(Finding(label, 1.0, *box, CARD.name, outlines.get(box)) for label, box in boxes),
        (blade_px,) if blade_px else (),
    )
    evidence = collect(photo, inspection)
    return PhotoRecord(path, inspection.status, None, placement, inspection, evidence)


def true_records(farm: DrawnFarm, outlines: bool = False) -> list[PhotoRecord]:
    labels = {defect.id: defect.label for defect in farm.defects}
    return [
        record_of(
            photo.path,
            (farm.source / photo.path).read_bytes(),
            [(labels[name], box) for name, box in photo.defects_px.items()],
            photo.blade_px,
            Placement(photo.turbine, photo.blade, photo.side, "folder"),
            {photo.defects_px[name]: each for name, each in photo.outlines_px.items() if outlines},
        )
        for photo in farm.photos
    ]


def write_report(dest: Path, records: Sequence[PhotoRecord], context: ReportContext) -> Path:
    by_turbine = defaultdict(list)
    for record in records:
        by_turbine[record.placement.turbine].append(record)
    store = open_store(dest)
    write_farm(
        store, [write_turbine(store, *each, context) for each in by_turbine.items()], context
    )
    return dest


def without_names(records: Sequence[PhotoRecord]) -> list[PhotoRecord]:
    return [replace(each, placement=Placement(each.placement.turbine)) for each in records]


def without_metadata(records: Sequence[PhotoRecord]) -> list[PhotoRecord]:
    return [
        replace(each, inspection=each.inspection and replace(each.inspection, camera=Camera()))
        for each in records
    ]


def rows_of(table: Path) -> list[Cells]:
    return pq.read_table(table).to_pylist()


def identities(farm: DrawnFarm, dest: Path) -> list[tuple[str, str]]:
    """For each finding, the true defect's id and the reported one's."""
    true_ids = {(p.path, box): name for p in farm.photos for name, box in p.defects_px.items()}
    corners = ("x0_px", "y0_px", "x1_px", "y1_px")
    return [
        (true_ids[row["path"], tuple(row[name] for name in corners)], row["defect_id"])
        for row in rows_of(dest / "findings")
    ]


def pair_counts(ids: Sequence[tuple[str, str]]) -> tuple[int, int, int]:
    """Pairs of findings that are rightly together, together at all, and truly the same."""
    pairs = [(a[0] == b[0], a[1] == b[1]) for a, b in combinations(ids, 2)]
    return sum(map(all, pairs)), sum(each[1] for each in pairs), sum(each[0] for each in pairs)


def errors(farm: DrawnFarm, dest: Path) -> tuple[list[float], list[float]]:
    """Each reported defect's error in length, as a share, and in radius, in metres.

    A value that the report left null has an infinite error.
    """
    truths = {defect.id: defect for defect in farm.defects}
    truth_of = {reported: truths[true] for true, reported in identities(farm, dest)}
    rows = [(row, truth_of[row["defect_id"]]) for row in rows_of(dest / "defects")]
    unknown = float("inf")
    return (
        [abs((row["length_cm"] or unknown) / 100 / true.length_m - 1) for row, true in rows],
        [abs((row["radius_m"] or unknown) - true.radius_m) for row, true in rows],
    )


def verdicts(
    farms: Sequence[DrawnFarm], dests: Sequence[Path], comparison: Path
) -> list[tuple[str, set[str]]]:
    """For each defect that either year photographed: what became of it, and what was said."""
    true_ids = [
        {reported: true for true, reported in identities(*each)}
        for each in zip(farms, dests, strict=True)
    ]
    said = defaultdict(set)
    for row in rows_of(comparison / "changes.parquet"):
        for when, ids in zip(("old", "new"), true_ids, strict=True):
            if reported := row[f"{when}_defect_id"]:
                said[ids[reported]].add(row["change"])
    before, after = ({defect.id: defect for defect in farm.defects} for farm in farms)
    seen_before, seen_after = (set(ids.values()) for ids in true_ids)
    flown_again = {(photo.turbine, photo.blade, photo.side) for photo in farms[1].photos}

    def truth(name: str) -> str:
        if name not in seen_before:
            return "new"
        old = before[name]
        if name in seen_after:
            return "grown" if after[name].length_m > old.length_m else "stable"
        repaired = name not in after and (old.turbine, old.blade, old.side) in flown_again
        return "not_found" if repaired else "not_photographed"

    return [(truth(name), changes) for name, changes in said.items()]
