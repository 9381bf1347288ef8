"""Comparison, with a real model: on altered copies of real photos, and over a drawn farm's years.

python -m benchmarks.compare_accuracy copies DATA [--seed 101] [--model MODEL] [--keep FOLDER]
python -m benchmarks.compare_accuracy years [--seed 101 ...] [--model MODEL] [--keep FOLDER]

Each photo is inspected once, and the answers are replayed into several surveys. With --keep, the
photos, answers, surveys and comparisons stay in FOLDER, and a second run needs no model.
"""

import pickle
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import numpy as np
import simplejpeg
import typer

import bladeray
from bladeray.comparison.job import compare
from bladeray.datasets.farm import ALL_LABELS, draw_farm
from bladeray.datasets.farm.truth import DrawnFarm
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import files_below
from bladeray.inspection.boxes import areas, intersections, ious
from bladeray.inspection.result import Box, Finding, Inspection, plain_boxes
from bladeray.models.folder import DEFAULT_MODEL, read_model
from bladeray.photo.camera import Camera
from bladeray.photo.decode import open_photo
from bladeray.report.matching.surface import corners_of
from bladeray.report.tables import Cells
from testkit.altered import altered
from testkit.replay import replay
from testkit.report_truth import pair_counts, rows_of

Seeds = Annotated[list[int], typer.Option()]
Inspections = dict[str, Inspection]

_SAME_IOU = 0.3
_GROWTH = 1.5

app = typer.Typer(help=__doc__)


@app.command()
def copies(
    data: Path,
    seed: Seeds = [101],  # noqa: B006
    model: str = DEFAULT_MODEL,
    keep: Path | None = None,
) -> None:
    """All the photos are given as one turbine's, with no names, order or metadata to go by."""
    files = [*files_below(data / "closeups"), *files_below(data / "wtbd")]
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    with _workplace(keep) as root:
        (originals := root / "originals/T1").mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copyfile(file, originals / file.name)
        found, labelled = _inspected(originals.parent, model), _labelled(data / "wtbd")
        for each in seed:
            source = root / f"copies-{each}"
            warps = _altered_copies(originals.parent, source, each)
            moved = {
                warps[path][0]: _moved(inspection, *warps[path][1:])
                for path, inspection in labelled.items()
            }
            for name, before, after in (
                ("The model's findings", found, _inspected(source, model)),
                ("wtbd's labels", labelled, moved),
            ):
                folder = root / f"surveys-{each}-{len(before)}"
                old = _surveyed(originals.parent, folder / "old", before)
                tallies[name] += _score_copies(old, _surveyed(source, folder / "new", after), warps)
                fewer = dict(sorted(after.items())[::2])
                removed = _score_copies(old, _surveyed(source, folder / "fewer", fewer), warps)
                tallies[f"{name}, with half the copies removed"] += removed
    for name, tally in tallies.items():
        print(
            f"{name}: {tally['paired']} of the {tally['in both']} defects in both surveys are "
            f"paired, and {tally['wrong']} of {tally['pairs']} pairs are wrong. Of "
            f"{tally['removed']} whose photo is gone, {tally['removed, not_found']} are not_found."
            f"\n  {dict(sorted(tally.items()))}"
        )


@app.command()
def years(
    seed: Seeds = [101, 102, 103, 104, 105],  # noqa: B006
    model: str = DEFAULT_MODEL,
    keep: Path | None = None,
) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    with _workplace(keep) as root:
        for each in seed:
            farms = [_drawn(root / f"farm-{each}-{year}", each, year) for year in range(3)]
            found = [_inspected(farm.source, model) for farm in farms]
            bare = [{p: replace(e, camera=Camera()) for p, e in year.items()} for year in found]
            for name, inspections in (("With poses", found), ("With no metadata", bare)):
                dests = [
                    _surveyed(farm.source, root / f"{name} {each}/{year}", own, farm.registry_csv)
                    for year, (farm, own) in enumerate(zip(farms, inspections, strict=True))
                ]
                tallies[name] += _score_years(farms, dests)
    for name, tally in tallies.items():
        f1 = 2 * tally["grouped rightly"] / (tally["grouped"] + tally["same"])
        print(
            f"{name}: {tally['one track']} of the {tally['in all years']} defects found in all "
            f"years keep one track, and {tally['wrong']} of {tally['pairs']} pairs are wrong. "
            f"{tally['grew: grown']} of {tally['grew']} that grew are called grown, "
            f"{tally['unchanged: grown']} of {tally['unchanged']} that did not, and "
            f"{tally['missed: grown']} of {tally['missed']} that the later survey missed. "
            f"Grouping has F1 {f1:.2f}.\n  {dict(sorted(tally.items()))}"
        )


@contextmanager
def _workplace(keep: Path | None) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield keep or Path(folder)


def _inspected(source: Path, model: str) -> Inspections:
    kept = source.with_name(f"{source.name}-{read_model(model).fingerprint}.pickle")
    if not kept.exists():
        files = files_below(source)
        paths = [file.relative_to(source).as_posix() for file in files]
        answers = bladeray.load_model(model).inspect_all(files)
        kept.write_bytes(pickle.dumps(dict(zip(paths, answers, strict=True))))
    return pickle.loads(kept.read_bytes())


def _surveyed(source: Path, dest: Path, found: Inspections, turbines: Path | None = None) -> Path:
    """Of just those photos of `source` that were inspected."""
    for path in found:
        (link := dest.with_name(f"{dest.name} photos") / path).parent.mkdir(
            parents=True, exist_ok=True
        )
        if not link.exists():
            link.hardlink_to(source / path)
    return replay(
        dest.with_name(f"{dest.name} photos"), dest, found, turbines=turbines, title="Benchmark"
    )


def _altered_copies(
    originals: Path, source: Path, seed: int
) -> dict[str, tuple[str, np.ndarray, tuple[int, int]]]:
    """By each original's path: its copy's path, the homography to it, and its size."""
    if not (kept := source.with_suffix(".pickle")).exists():
        random, files, warps = np.random.default_rng(seed), files_below(originals), {}
        (source / "T1").mkdir(parents=True, exist_ok=True)
        for file, number in zip(files, random.permutation(len(files)), strict=True):
            copy, homography = altered(open_photo(file.read_bytes()).pixels(), random)
            (source / f"T1/{number}.jpg").write_bytes(simplejpeg.encode_jpeg(copy, 88))
            warps[f"T1/{file.name}"] = (f"T1/{number}.jpg", homography, copy.shape[1::-1])
        kept.write_bytes(pickle.dumps(warps))
    return pickle.loads(kept.read_bytes())


def _labelled(folder: Path) -> Inspections:
    inspections = {}
    for each in read_dataset(folder).photos:
        photo = open_photo(each.path.read_bytes())
        size_px = (photo.width_px, photo.height_px)
        findings = (Finding("crack", 1, *e, "labels") for e in plain_boxes(each.boxes_px(*size_px)))
        inspections[f"T1/{each.path.name}"] = Inspection(
            "inspected", *size_px, Camera(), (*findings,)
        )
    return inspections


def _moved(inspection: Inspection, homography: np.ndarray, size_px: tuple[int, int]) -> Inspection:
    boxes_px = (_carried(corners_of(e.box_px), homography, size_px) for e in inspection.findings)
    findings = tuple(Finding("crack", 1, *box, "labels") for box in boxes_px if box)
    return Inspection("inspected", *size_px, Camera(), findings)


def _carried(
    points_px: np.ndarray, homography: np.ndarray, size_px: tuple[int, int], least: float = 0.25
) -> Box | None:
    """Its box in the copy, if more than the `least` share of it is left there."""
    moved_px = cv2.perspectiveTransform(np.array(points_px, float)[None], homography)[0]
    whole = np.hstack([moved_px.min(axis=0), moved_px.max(axis=0)])
    x0, y0, x1, y1 = whole.clip(0, size_px * 2).tolist()
    return (x0, y0, x1, y1) if (x1 - x0) * (y1 - y0) > least * areas(whole) else None


def _score_copies(
    old: Path, new: Path, warps: Mapping[str, tuple[str, np.ndarray, tuple[int, int]]]
) -> Counter[str]:
    """A defect is in both if its box, carried into the copy, is about that of a finding there."""
    out = new.with_name(f"{new.name} changes")
    compare([old, new], out)
    photos, later = {row["path"] for row in rows_of(new / "photos")}, _named_findings(new)
    same: dict[str, set[str]] = defaultdict(set)
    touching: dict[str, set[str]] = defaultdict(set)
    shown: set[str] = set()
    for row in _named_findings(old):
        path, homography, size_px = warps[row["path"]]
        shown |= {row["defect_id"]} if path in photos else set()
        box_px = _carried(row["outline_px"] or corners_of(_box(row)), homography, size_px, 0)
        for other in (each for each in later if box_px and each["path"] == path):
            iou = ious(np.array([box_px]), np.array([_box(other)])).item()
            touching[row["defect_id"]] |= {other["defect_id"]} if iou > 0 else set()
            same[row["defect_id"]] |= {other["defect_id"]} if iou >= _SAME_IOU else set()
    tally: Counter[str] = Counter()
    for row in rows_of(out / "changes.parquet"):
        before, after = row["old_defect_id"], row["new_defect_id"]
        tally[f"{'old' if before else 'new'} {row['change']}"] += 1
        tally["closed"] += not row["is_open"]
        if before and after:
            tally.update({"pairs": 1, "wrong": after not in touching[before]})
        if before and same[before]:
            tally.update({"in both": 1, "paired": after in touching[before]})
        if before and before not in shown:
            tally.update(["removed", f"removed, {row['change']}"])
    return tally


def _drawn(folder: Path, seed: int, year: int) -> DrawnFarm:
    if not (kept := folder / "truth.pickle").exists():
        farm = draw_farm(
            folder,
            turbines=1,
            seed=seed,
            wear=3,
            sides=["PS", "SS"],
            stations=5,
            width_px=1440,
            labels=ALL_LABELS,
            year=year,
            growth=_GROWTH,
        )
        kept.write_bytes(pickle.dumps(farm))
    return pickle.loads(kept.read_bytes())


def _identities(farm: DrawnFarm, dest: Path) -> Iterator[tuple[str, str]]:
    """For each finding that lies on a drawn defect, the true id and the reported one.

    The model gives one finding for all of a blade's dirt, so dirt is left out.
    """
    drawn = {photo.path: photo.defects_px for photo in farm.photos}
    dirt = {each.id for each in farm.defects if each.label == "dirt"}
    for row in _named_findings(dest):
        names = [name for name in drawn[row["path"]] if name not in dirt]
        if names and row["label"] != "dirt":
            box_px, boxes_px = (
                np.array([_box(row)]),
                np.array([drawn[row["path"]][e] for e in names]),
            )
            overlaps = ious(box_px, boxes_px)[0]
            within = intersections(box_px, boxes_px)[0] / areas(box_px)
            if overlaps.max() >= 0.1 or within[overlaps.argmax()] > 0.5:
                yield names[overlaps.argmax()], row["defect_id"]


def _score_years(farms: Sequence[DrawnFarm], dests: Sequence[Path]) -> Counter[str]:
    compare(dests, out := dests[0].with_name("changes"))
    tally: Counter[str] = Counter()
    true_ids: dict[tuple[str | None, str | None], set[str]] = defaultdict(set)
    for farm, dest in zip(farms, dests, strict=True):
        ids = [*_identities(farm, dest)]
        tally.update(
            dict(zip(("grouped rightly", "grouped", "same"), pair_counts(ids), strict=True))
        )
        for true, reported in ids:
            true_ids[str(dest), reported].add(true)
    tracks, said = defaultdict(set), defaultdict(set)
    for row in rows_of(out / "changes.parquet"):
        before = true_ids[row["old_survey"], row["old_defect_id"]]
        after = true_ids[row["survey"], row["new_defect_id"]]
        if before and after:
            tally.update({"pairs": 1, "wrong": before.isdisjoint(after)})
        for survey, some in ((row["old_survey"], before), (row["survey"], after)):
            for true in some:
                tracks[true, survey].add(row["track_id"])
        for true in before | after:
            said[true, row["survey"]].add(row["change"] + ("" if row["is_open"] else ", closed"))
    seen = [_union(ids for (at, _), ids in true_ids.items() if at == str(dest)) for dest in dests]
    for true in set.intersection(*seen):
        own = [tracks[true, str(dest)] for dest in dests]
        tally.update({"in all years": 1, "one track": bool(set.intersection(*own))})
        # The model sometimes reports a second defect, of another class, on the same mark.
        tally["one track and no other"] += len(_union(own)) == 1
    lengths_m = [{each.id: each.length_m for each in farm.defects} for farm in farms]
    for old, new in pairwise(range(len(farms))):
        for true in seen[old]:
            if true in seen[new]:
                fate = "grew" if lengths_m[new][true] > lengths_m[old][true] else "unchanged"
            else:
                fate = "missed" if true in lengths_m[new] else "repaired"
            tally.update([fate, *(f"{fate}: {each}" for each in said[true, str(dests[new])])])
    return tally


def _union(sets: Iterable[set[str]]) -> set[str]:
    return set().union(*sets)


def _named_findings(dest: Path) -> list[Cells]:
    return [row for row in rows_of(dest / "findings") if row["defect_id"]]


def _box(row: Cells) -> Box:
    return row["x0_px"], row["y0_px"], row["x1_px"], row["y1_px"]


if __name__ == "__main__":
    app()
