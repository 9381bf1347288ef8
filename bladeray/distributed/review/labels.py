"""`bladeray export labels`: a survey's photos and boxes as one dataset, in YOLO and in COCO."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from bladeray.archive.location import key_below, open_store
from bladeray.archive.lookahead import map_ahead
from bladeray.archive.store import Store
from bladeray.datasets.formats.coco import CocoImage, coco_json
from bladeray.datasets.formats.yolo import yolo_config, yolo_rows
from bladeray.datasets.groups import GROUPS_FILE, groups_csv
from bladeray.datasets.labels import Label
from bladeray.distributed.records.destination import open_survey
from bladeray.distributed.records.ledger import Row
from bladeray.distributed.records.reviewed import FinishedSurvey, Location
from bladeray.distributed.review.originals import Originals
from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.result import UNUSUAL
from bladeray.report import tables
from bladeray.report.spots import Spot
from bladeray.report.verdicts import VerdictLog

FORMAT_VERSION = 1
CONFIG_FILE = "data.yaml"

_ABOUT_FILE, _BOXES_FILE, _COCO_FILE = (
    "export.json",
    "boxes.csv",
    "annotations/instances_train.json",
)
_IMAGES, _LABELS = "images/train", "labels/train"
_BOX_COLUMNS = ["file", "line", "label", "origin", "confidence", "reviewer", "turbine", "path"]
_PHOTOS_AT_ONCE = 4


@dataclass(frozen=True)
class _Photo:
    row: Row
    spots: Sequence[Spot]

    @property
    def boxed(self) -> list[Spot]:
        return [
            each for each in self.spots if each.decision != "rejected" and each.label != UNUSUAL
        ]

    @property
    def is_in_doubt(self) -> bool:
        """What has no box is learnt as sound blade, which an open unusual spot may not be."""
        return any(each.decision == "open" and each.label == UNUSUAL for each in self.spots)

    def has(self, *decisions: str) -> bool:
        return any(each.decision in decisions for each in self.spots)


@dataclass(frozen=True)
class _Written:
    photo: _Photo
    image: CocoImage


def export_labels(
    dest: Location,
    out: Location,
    *,
    source: Location | None = None,
    reviewed_only: bool = False,
    overwrite: bool = False,
    track: Callable[[Sequence[_Photo]], Iterable[_Photo]] = iter,
) -> Counter[str]:
    """Returns the counts that export.json holds. `track` can show progress over the photos."""
    survey, store = FinishedSurvey(open_survey(dest)), open_store(out)
    heading = survey.heading
    originals = Originals(source or heading.summary.settings.source)
    _check_suitable(store, originals, overwrite)
    items = survey.items(VerdictLog(survey.store).review, only_reviewed_photos=reviewed_only)
    runs = itertools.groupby(items, lambda item: item.photo)
    found = [_Photo(row, [item.spot for item in run]) for row, run in runs]
    photos = [each for each in found if each.has("confirmed") or not each.is_in_doubt]
    if not photos:
        raise BladerayError(
            f"No photo in {survey.store.location} has a verdict or a named finding to export: "
            "run `bladeray review` first"
        )
    if not originals.holds_any(each.row for each in photos):
        raise BladerayError(
            f"None of the photos can be read in {originals.location}: give --source if they moved"
        )
    named = {spot.label for photo in photos for spot in photo.boxed}
    known = heading.card.named_classes
    classes = [*known, *sorted(named.difference(known))]

    about = {"format_version": FORMAT_VERSION, "survey": survey.store.location}
    _clear(store)
    store.write(_ABOUT_FILE, json.dumps(about).encode())
    with ThreadPoolExecutor(_PHOTOS_AT_ONCE) as pool:
        write = partial(_write_photo, store, originals, classes)
        written = [*filter(None, map_ahead(pool, write, track(photos), _PHOTOS_AT_ONCE))]
    boxes = [*_box_rows(written)]
    counts = Counter(box["origin"] for box in boxes)
    counts.update(
        photos=len(written),
        photos_unreviewed=sum(not each.photo.has("confirmed", "rejected") for each in written),
        photos_in_doubt=sum(each.photo.is_in_doubt for each in written),
        left_out_in_doubt=len(found) - len(photos),
        left_out_gone=len(photos) - len(written),
    )
    _write_lists(store, classes, written, boxes)
    about |= {"model": heading.card.name, "classes": classes, "counts": counts}
    store.write(_ABOUT_FILE, json.dumps(about, indent=2).encode() + b"\n")
    remark = (
        f"# {counts['confirmed']} boxes were confirmed by a person, and "
        f"{counts['model-labelled']} are model-labelled: {_BOXES_FILE} says which.\n"
    )
    # Last, so that no trainer takes an unfinished export for a dataset.
    store.write(CONFIG_FILE, (remark + yolo_config(classes, ["train"])).encode())
    return counts


def _check_suitable(store: Store, originals: Originals, overwrite: bool) -> None:
    if key_below(open_store(originals.location).location, store.location) is not None:
        raise UsageError("The copies would be among the photos, and be surveyed: change --out")
    if store.find(_ABOUT_FILE):
        if store.find(CONFIG_FILE) and not overwrite:
            raise UsageError(
                f"{store.location} holds an export, which may have been edited since: "
                "choose another --out, or replace it with --overwrite"
            )
    elif any(not file.key.startswith(".") for file in store.list()):
        raise UsageError(f"{store.location} holds other files: give an empty folder as --out")


def _clear(store: Store) -> None:
    old = [file.key for folder in (_IMAGES, _LABELS) for file in store.list(folder)]
    for key in (CONFIG_FILE, _COCO_FILE, GROUPS_FILE, *old):
        store.delete(key)


def _write_photo(
    store: Store, originals: Originals, classes: Sequence[str], photo: _Photo
) -> _Written | None:
    if not (file := originals.read(photo.row)):
        return None
    # Cameras reuse names, and tools stumble on all but ASCII. The digest keeps each name apart.
    words = f"{photo.row.placement.turbine or ''} {PurePosixPath(photo.row.path).stem}"
    stem = "_".join([*re.findall(r"[A-Za-z0-9-]+", words[:100]), photo.row.digest[:12]])
    size_px = np.array([file.width_px, file.height_px] * 2)
    spots, labels = [], []
    for spot in photo.boxed:
        with suppress(ValueError):  # A box with no area teaches nothing.
            labels.append(Label.checked(spot.label, spot.finding.box_px / size_px))
            spots.append(spot)
    name = f"{stem}.{file.suffix}"
    store.write(f"{_IMAGES}/{name}", file.content)
    store.write(f"{_LABELS}/{stem}.txt", yolo_rows(classes, labels).encode())
    extras = [_extras(spot) for spot in spots]
    return _Written(photo, CocoImage(name, file.width_px, file.height_px, labels, extras))


def _extras(spot: Spot) -> tables.Row:
    score, attributes = round(spot.finding.confidence, 3), {"origin": "model-labelled"}
    if spot.verdict:
        score, attributes = 1.0, {"origin": "confirmed", "reviewer": spot.verdict.reviewer}
    # CVAT's importer refuses an annotation that lacks a segmentation.
    return {"score": score, "attributes": attributes, "segmentation": []}


def _box_rows(written: Sequence[_Written]) -> Iterator[tables.Row]:
    for each in written:
        row, image = each.photo.row, each.image
        for line, (label, extra) in enumerate(zip(image.labels, image.extras, strict=True), 1):
            yield {
                "file": f"{_IMAGES}/{image.file_name}",
                "line": line,
                "label": label.name,
                "confidence": extra["score"],
                "reviewer": None,
                "turbine": row.placement.turbine,
                "path": row.path,
                **extra["attributes"],
            }


def _write_lists(
    store: Store, classes: Sequence[str], written: Sequence[_Written], boxes: Sequence[tables.Row]
) -> None:
    store.write(_COCO_FILE, coco_json(classes, [each.image for each in written]).encode())
    tables.write_csv(store, _BOXES_FILE, _BOX_COLUMNS, [tables.csv_lines(boxes, _BOX_COLUMNS)])
    groups = [
        # The prefix keeps a spreadsheet from reading a name as a formula or a number.
        (f"{_IMAGES}/{each.image.file_name}", f"turbine {turbine}")
        for each in written
        if (turbine := each.photo.row.placement.turbine) is not None
    ]
    if groups:
        store.write(GROUPS_FILE, groups_csv(groups).encode())
