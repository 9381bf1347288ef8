"""Keep copies and neighbours of a photo on one side of every split."""

import csv
import io
import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from bladeray.datasets.formats.tree import folded
from bladeray.datasets.labels import LabelledPhoto
from bladeray.errors import BladerayError
from bladeray.sources.sheet import read_sheet

GROUPS_FILE = "groups.csv"
_ROBOFLOW_COPY = re.compile(r"(_[a-z]+)?\.rf\.[0-9a-f]+$", re.IGNORECASE)


def with_groups(photos: Sequence[LabelledPhoto], root: Path) -> list[LabelledPhoto]:
    """From groups.csv in `root`. A photo that it omits is grouped with its augmented copies."""
    listed = _read_groups(root / GROUPS_FILE) if (root / GROUPS_FILE).exists() else {}
    spellings = [(folded(str(x.path)), folded(str(root / x.path.name))) for x in photos]
    if listed and photos and all(map(listed.keys().isdisjoint, spellings)):
        raise BladerayError(
            f"{root / GROUPS_FILE} names none of the photos: paths start from its own folder"
        )
    groups = [listed.get(path) or listed.get(name) for path, name in spellings]
    return [
        replace(photo, group=group or source_name(photo.path), group_is_listed=bool(group))
        for photo, group in zip(photos, groups, strict=True)
    ]


def source_name(path: Path) -> str:
    """The file's name before Roboflow exported it, without a suffix."""
    return _ROBOFLOW_COPY.sub("", path.stem)


def groups_csv(files_and_groups: Iterable[tuple[str, str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("file", "group"), *files_and_groups])
    return text.getvalue()


def assign_folds(groups: Sequence[str], fold_count: int, seed: int = 0) -> list[int]:
    """A fold for each item: whole groups, in folds of about equal size."""
    sizes = Counter(groups)
    order = sorted(sizes)
    random.Random(seed).shuffle(order)
    filled, fold_of = [0] * fold_count, {}
    for group in sorted(order, key=sizes.__getitem__, reverse=True):
        fold_of[group] = filled.index(min(filled))
        filled[fold_of[group]] += sizes[group]
    return [fold_of[group] for group in groups]


def set_aside(groups: Sequence[str], share: float, seed: int = 0) -> list[bool]:
    """Mark whole groups that come to about `share` of the items: never none, and never all."""
    sizes = Counter(groups)
    if len(sizes) < 2:
        raise BladerayError("Setting data aside needs photos from at least two groups")
    order = sorted(sizes)
    random.Random(seed).shuffle(order)
    aside, room = set(), share * len(groups)
    for group in order:
        if sizes[group] <= room:
            aside.add(group)
            room -= sizes[group]
    aside = aside or {min(order, key=sizes.__getitem__)}
    return [group in aside for group in groups]


def _read_groups(path: Path) -> dict[str, str]:
    """By each file's folded path, since the table may be typed or come from another system."""
    groups = {}
    for row in read_sheet(path, {"file": ["file"], "group": ["group"]}, required="group"):
        if "file" not in row.cells:
            raise row.error("it names no file")
        file = path.parent / PureWindowsPath(row.cells["file"]).as_posix()
        groups[folded(str(file))] = row.cells.get("group", "")
    return groups
