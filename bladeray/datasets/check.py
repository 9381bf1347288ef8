"""What a labelled set holds, what is wrong with it, and what leaks between its splits."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bladeray.datasets.groups import GROUPS_FILE
from bladeray.datasets.labelled import read_leniently
from bladeray.datasets.labels import Dataset, LabelledPhoto, class_key
from bladeray.datasets.leaks.across_splits import leaks
from bladeray.datasets.leaks.fingerprints import Fingerprint, Progress, fingerprints, silently
from bladeray.datasets.leaks.links import find_links
from bladeray.inspection.boxes import areas, ious
from bladeray.models.scn.network import NO_DEFECT

FORMAT_VERSION = 1
_THINNEST_BOX_PX = 2
_SAME_BOX_IOU = 0.95
_MOST_BOXES_COMPARED = 2000


@dataclass(frozen=True)
class DatasetCheck:
    summary: dict[str, Any]
    """Ready to be written as JSON."""
    classes: tuple[str, ...]
    readable: list[LabelledPhoto]
    leaks: list[tuple[LabelledPhoto, LabelledPhoto, str]]


def check_dataset(
    data: str | os.PathLike[str], device: str = "auto", progress: Progress = silently
) -> DatasetCheck:
    dataset = read_leniently(data)
    problems, photos, prints = [*dataset.problems, *dataset.doubts], [], []
    found = fingerprints([photo.path for photo in dataset.photos], device, progress)
    for photo, each in zip(dataset.photos, found, strict=True):
        if isinstance(each, str):
            problems.append(f"{photo.path}: {each}")
        else:
            problems += _faults(photo, each)
            photos.append(photo)
            prints.append(each)
    problems += _class_faults(dataset)
    unlisted = [photo.path for photo in dataset.photos if not photo.group_is_listed]
    if unlisted and (len(unlisted) < len(dataset.photos) or (dataset.root / GROUPS_FILE).exists()):
        problems.append(f"{GROUPS_FILE}: no group for {len(unlisted)} photo(s), as {unlisted[0]}")

    links = find_links(photos, prints, progress)
    leaking = [(photos[a], photos[b], why) for a, (b, why) in leaks(photos, links).items()]
    boxed = dataset.format != "folders"
    copied = {row for link in links if link.reason in ("identical", "copy") for row in link[:2]}

    def counts(some: Sequence[LabelledPhoto]) -> dict[str, int]:
        return {
            "files": len(some),
            "boxes": boxed * sum(len(photo.labels) for photo in some),
            "unlabelled": sum(not photo.labels for photo in some),
        }

    def inside(photo: LabelledPhoto) -> str:
        return Path(os.path.relpath(photo.path, dataset.root)).as_posix()

    leaked_by_split = Counter(photo.split for photo, _, _ in leaking)
    summary = {
        "format_version": FORMAT_VERSION,
        "format": dataset.format,
        **counts(dataset.photos),
        "files_with_a_copy": len(copied),
        "splits": {
            name: counts(dataset.split(name)) | {"leaked": leaked_by_split[name]}
            for name in dataset.splits
        },
        "classes": _class_counts(dataset),
        "box_sizes": _box_sizes(photos, prints) if boxed else {},
        "problems": [
            each.replace(f"{dataset.root}{os.sep}", "") for each in dict.fromkeys(problems)
        ],
        "leaked": [inside(photo) for photo, _, _ in leaking],
        "leaks": [
            {"file": inside(photo), "split": photo.split, "reason": reason}
            | {"other": inside(other), "other_split": other.split}
            for photo, other, reason in leaking
        ],
    }
    return DatasetCheck(summary, dataset.classes, photos, leaking)


def _class_counts(dataset: Dataset) -> dict[str, dict[str, int]]:
    """Labels by class and split. In class folders, the sound photos are a class too."""
    otherwise = [NO_DEFECT] * (dataset.format == "folders")
    counts = Counter(
        (name, photo.split)
        for photo in dataset.photos
        for name in [label.name for label in photo.labels] or otherwise
    )
    names, splits = dict.fromkeys([*dataset.classes, *(x for x, _ in counts)]), dataset.splits
    return {name: {split: counts[name, split] for split in splits} for name in names}


def _box_sizes(photos: Sequence[LabelledPhoto], prints: Sequence[Fingerprint]) -> dict[str, Any]:
    """The 5th, 50th and 95th percentiles for each class."""
    rows = defaultdict(list)
    for photo, each in zip(photos, prints, strict=True):
        for label, box in zip(photo.labels, photo.boxes_px(*each.size_px), strict=True):
            rows[label.name].append([*(box[2:] - box[:2]), 100 * areas(label.box)])
    keys = ("width_px", "height_px", "percent_of_frame")
    return {
        name: dict(
            zip(keys, np.percentile(each, [5, 50, 95], axis=0).T.round(4).tolist(), strict=True)
        )
        for name, each in sorted(rows.items())
    }


def _faults(photo: LabelledPhoto, found: Fingerprint) -> Iterator[str]:
    boxes = photo.boxes_px(*found.size_px)
    for row, (label, box) in enumerate(zip(photo.labels, boxes, strict=True)):
        if not label.origin:
            continue
        if (box[2:] - box[:2]).min().round(2) < _THINNEST_BOX_PX:
            yield f"{label.origin}: the box is under {_THINNEST_BOX_PX} px across"
        overlaps = ious(box[None], boxes[: min(row, _MOST_BOXES_COMPARED)])[0]
        for earlier in np.flatnonzero(overlaps >= _SAME_BOX_IOU):
            if photo.labels[earlier].name == label.name:
                yield f"{label.origin}: the box repeats an earlier {label.name}"
                break


def _class_faults(dataset: Dataset) -> Iterator[str]:
    learnt = {label.name for photo in dataset.split("train") for label in photo.labels}
    spellings: dict[str, str] = {}
    for name in dataset.classes:
        if name not in learnt and "train" in dataset.splits:
            yield f"class {name!r} has no label in train"
        plain = class_key(name)
        if spellings.setdefault(plain, name) != name:
            yield f"classes {spellings[plain]!r} and {name!r} differ only in spelling"
