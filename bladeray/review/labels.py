"""`bladeray export labels`: a survey's photos and boxes as one dataset, in YOLO and in COCO."""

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

from bladeray.datasets.formats.coco import CocoImage, coco_json
from bladeray.datasets.formats.yolo import yolo_config, yolo_rows
from bladeray.datasets.groups import GROUPS_FILE, groups_csv
from bladeray.datasets.labels import Label
from bladeray.errors import BladerayError, UsageError
from bladeray.records.destination import open_survey
from bladeray.records.ledger import CatalogueRow
from bladeray.records.reviewed import FinishedSurvey
from bladeray.report import tables
from bladeray.report.outlines import area_px
from bladeray.report.spots import Spot
from bladeray.review.baselines import Baseline, ExportedBox, new_export_id, write_baseline
from bladeray.review.export_folder import (
    ABOUT_FILE,
    BOXES_FILE,
    COCO_FILE,
    CONFIG_FILE,
    DIGEST_LENGTH,
    IMAGES_FOLDER,
    LABELS_FOLDER,
    ExportFolder,
)
from bladeray.review.originals import Originals
from bladeray.review.reviewed_photos import ReviewedPhoto, reviewed_photos
from bladeray.storage.location import Location, key_below, open_store
from bladeray.storage.lookahead import map_ahead
from bladeray.storage.store import StoreError

FORMAT_VERSION = 2

_BOX_COLUMNS = [
    *("file", "line", "label", "origin", "confidence", "reviewer"),
    *("turbine", "path", "site", "note"),
]
_PHOTOS_AT_ONCE = 4


@dataclass(frozen=True)
class _Written:
    photo: ReviewedPhoto
    spots: Sequence[Spot]
    image: CocoImage


def export_labels(
    dest: Location,
    out: Location,
    *,
    source: Location | None = None,
    reviewed_only: bool = False,
    overwrite: bool = False,
    track: Callable[[Sequence[ReviewedPhoto]], Iterable[ReviewedPhoto]] = iter,
) -> Counter[str]:
    """Returns the counts that export.json holds. `track` can show progress over the photos."""
    survey, store = FinishedSurvey(open_survey(dest)), open_store(out)
    heading = survey.heading
    originals = Originals(heading.summary.settings, source)
    if key_below(open_store(originals.location).location, store.location) is not None:
        raise UsageError("The copies would be among the photos, and be surveyed: change --out")
    folder = ExportFolder(store, [*map(_stem, survey.photos)], overwrite)
    found = reviewed_photos(survey, only_reviewed=reviewed_only)
    photos = [each for each in found if each.has("confirmed") or not each.is_in_doubt]
    if not photos:
        raise BladerayError(
            f"No photo in {survey.store.location} has a verdict or a named finding to export: "
            "run `bladeray review` first"
        )
    originals.require_any(each.row for each in photos)
    named = {spot.label for photo in photos for spot in photo.boxed}
    known = heading.card.named_classes
    classes = [*known, *sorted(named.difference(known))]

    folder.clear()
    with ThreadPoolExecutor(_PHOTOS_AT_ONCE) as pool:
        write = partial(_write_photo, folder, originals, classes)
        written = [*filter(None, map_ahead(pool, write, track(photos), _PHOTOS_AT_ONCE))]
    boxes = [*_box_rows(written)]
    counts = Counter(box["origin"] for box in boxes)
    counts.update(
        photos=len(written),
        photos_unreviewed=sum(not each.photo.is_reviewed for each in written),
        photos_in_doubt=sum(each.photo.is_in_doubt for each in written),
        left_out_in_doubt=len(found) - len(photos),
        left_out_gone=len(photos) - len(written),
    )
    exported = {each.photo.row.digest: [*map(ExportedBox.of, each.spots)] for each in written}
    baseline = Baseline(export_id=new_export_id(), photos=exported)
    with suppress(StoreError):  # A survey that is only read from takes no import either.
        write_baseline(survey.store, baseline)
    about = {
        "format_version": FORMAT_VERSION,
        "export_id": baseline.export_id,
        "survey": survey.store.location,
        "model": heading.card.name,
        "classes": classes,
        "counts": counts,
    }
    files = _lists(classes, written, boxes)
    files[ABOUT_FILE] = json.dumps(about, indent=2).encode() + b"\n"
    remark = (
        f"# {counts['confirmed'] + counts['drawn']} boxes were confirmed or drawn by a person, and "
        f"{counts['model-labelled']} are model-labelled: {BOXES_FILE} says which.\n"
    )
    # Last, so that no trainer takes an unfinished export for a dataset.
    files[CONFIG_FILE] = (remark + yolo_config(classes, ["train"])).encode()
    folder.write(files)
    folder.compact_journal()
    return counts


def _stem(row: CatalogueRow) -> str:
    """Cameras reuse names, and tools stumble on all but ASCII. The digest keeps each name apart."""
    words = f"{row.placement.turbine or ''} {PurePosixPath(row.path).stem}"
    return "_".join([*re.findall(r"[A-Za-z0-9-]+", words[:100]), row.digest[:DIGEST_LENGTH]])


def _write_photo(
    folder: ExportFolder, originals: Originals, classes: Sequence[str], photo: ReviewedPhoto
) -> _Written | None:
    if not (file := originals.read(photo.row)):
        return None
    stem = _stem(photo.row)
    size_px = np.array([file.width_px, file.height_px] * 2)
    spots, labels = [], []
    for spot in photo.boxed:
        with suppress(ValueError):  # A box with no area teaches nothing.
            labels.append(Label.checked(spot.label, spot.as_reviewed.box_px / size_px))
            spots.append(spot)
    name = f"{stem}.{file.suffix}"
    rows = yolo_rows(classes, labels).encode()
    folder.write({f"{IMAGES_FOLDER}/{name}": file.content, f"{LABELS_FOLDER}/{stem}.txt": rows})
    extras = [_extras(spot) for spot in spots]
    return _Written(photo, spots, CocoImage(name, file.width_px, file.height_px, labels, extras))


def _extras(spot: Spot) -> tables.Cells:
    score, attributes = round(spot.finding.confidence, 3), {"origin": "model-labelled"}
    if spot.verdict:
        origin = "drawn" if spot.is_drawn else "confirmed"
        score, attributes = 1.0, {"origin": origin, "reviewer": spot.verdict.reviewer}
    if spot.note:
        attributes["note"] = spot.note
    # CVAT's importer refuses an annotation that lacks a segmentation, even if it is only a box.
    extras: tables.Cells = {"score": score, "attributes": attributes, "segmentation": []}
    if len(outline_px := spot.as_reviewed.outline_px or ()) >= 3:
        extras["segmentation"] = [np.round(outline_px, 2).ravel().tolist()]
        extras["area"] = round(area_px(outline_px), 2)
    return extras


def _box_rows(written: Sequence[_Written]) -> Iterator[tables.Cells]:
    for each in written:
        row, image = each.photo.row, each.image
        for line, (label, extra) in enumerate(zip(image.labels, image.extras, strict=True), 1):
            yield {
                "file": f"{IMAGES_FOLDER}/{image.file_name}",
                "line": line,
                "label": label.name,
                "confidence": extra["score"],
                "reviewer": None,
                "turbine": row.placement.turbine,
                "path": row.path,
                "site": row.placement.site,
                "note": None,
                **extra["attributes"],
            }


def _lists(
    classes: Sequence[str], written: Sequence[_Written], boxes: Sequence[tables.Cells]
) -> dict[str, bytes]:
    files = {
        COCO_FILE: coco_json(classes, [each.image for each in written]).encode(),
        BOXES_FILE: tables.csv_file(_BOX_COLUMNS, [tables.csv_lines(boxes, _BOX_COLUMNS)]),
    }
    groups = [
        # The prefix keeps a spreadsheet from reading a name as a formula or a number.
        (f"{IMAGES_FOLDER}/{each.image.file_name}", f"turbine {turbine}")
        for each in written
        if (turbine := each.photo.row.placement.key) is not None
    ]
    if groups:
        files[GROUPS_FILE] = groups_csv(groups).encode()
    return files
