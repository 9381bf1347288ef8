"""YOLO's label files: a row for each box, polygon or pose, in fractions of the photo."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from bladeray.datasets.formats.collector import Collector
from bladeray.datasets.formats.parsing import read_text
from bladeray.datasets.groups import GROUPS_FILE, groups_csv
from bladeray.datasets.labels import Label, LabelledPhoto

_VISIBILITIES = frozenset([0, 1, 2])


@dataclass(frozen=True)
class RowFormat:
    names: Mapping[int, str]
    keypoint_values: int | None = None
    """How many follow the box, where `kpt_shape` says."""


def add_yolo_photo(
    collector: Collector, photo: Path, label_file: Path | None, rows: RowFormat, split: str
) -> None:
    """A photo whose label file cannot be read is left out, lest it pass for a clean one."""
    with collector.faults_of(label_file):
        labels = []
        for number, line in enumerate(read_text(label_file).splitlines() if label_file else [], 1):
            if fields := line.split():
                with collector.faults_of(origin := f"{label_file}:{number}"):
                    labels.append(label := _parse_row(fields, rows, origin))
                    if label.attributes and not label.is_box:
                        doubt = "polygon(s) end in an odd value, which is taken as a confidence"
                        collector.count(doubt, origin)
        collector.add(LabelledPhoto(photo, tuple(labels), split, label_file=label_file))


def label_path(photo: Path) -> Path:
    """Where ultralytics looks, unless there is a file beside the photo."""
    folders = list(photo.parent.parts)
    if "images" in folders:
        folders[len(folders) - 1 - folders[::-1].index("images")] = "labels"
    beside = photo.with_suffix(".txt")
    return beside if beside.exists() else Path(*folders, beside.name)


def yolo_rows(classes: Sequence[str], labels: Sequence[Label]) -> str:
    """One photo's label file. Ultralytics misreads a file that mixes boxes and polygons."""
    only_boxes, rows = all(label.is_box for label in labels), []
    for label in labels:
        x0, y0, x1, y1 = label.box
        box = [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]
        values = " ".join(f"{value:.7f}" for value in (box if only_boxes else label.outline.flat))
        rows.append(f"{classes.index(label.name)} {values}\n")
    return "".join(rows)


def yolo_config(classes: Sequence[str], splits: Iterable[str]) -> str:
    """The data.yaml for images/SPLIT beside labels/SPLIT."""
    config = {split: f"images/{split}" for split in sorted({*splits})} | {"names": list(classes)}
    return yaml.safe_dump(config, allow_unicode=True)


def write_yolo(classes: tuple[str, ...], photos: Iterable[LabelledPhoto], folder: Path) -> None:
    """Write labels, groups and links to the photos, which stay where they are."""
    groups, splits = [], set()
    for photo in photos:
        link = folder / "images" / photo.split / photo.path.name
        for parent in (link.parent, label_path(link).parent):
            parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photo.path.absolute())
        label_path(link).write_text(yolo_rows(classes, photo.labels))
        groups.append((link.relative_to(folder).as_posix(), photo.group))
        splits.add(photo.split)
    (folder / "data.yaml").write_text(yolo_config(classes, splits), encoding="utf-8")
    (folder / GROUPS_FILE).write_text(groups_csv(groups), encoding="utf-8")


def _parse_row(fields: list[str], rows: RowFormat, origin: str) -> Label:
    try:
        class_id, *values = map(float, fields)
    except ValueError:
        found = " ".join(fields[:20])
        raise ValueError(f"expected numbers apart by spaces, found {found!r:.80}") from None
    if not class_id.is_integer() or int(class_id) not in rows.names:
        raise ValueError(f"class {fields[0]} is not among the {len(rows.names)} names")
    if len(values) < 4:
        raise ValueError(f"expected a class and a box or polygon, found {len(fields)} values")
    if (keypoint_values := _keypoint_values(values, rows)) is None:
        if _may_end_in_confidence_and_id(values, fields[-1]):
            raise ValueError(
                "the row seems to end in a confidence and a track's id, which look like one more "
                "point. Save it with only one of them or, if it is a triangle, end it in 1.0"
            )
        points, rest = values[: len(values) // 2 * 2], values[len(values) // 2 * 2 :]
    else:
        (x, y, width, height), rest = values[:4], values[4 + keypoint_values :]
        points = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    label = Label.checked(rows.names[int(class_id)], points, origin)
    if not rest:
        return label
    if fields[-1].isdecimal() and rest[0] != 1:  # CVAT and ultralytics' tracker add an id.
        return replace(label, shape_id=fields[-1])
    if not 0 <= rest[0] <= 1:
        raise ValueError(f"the last value, {fields[-1]}, is neither a confidence nor a track's id")
    return replace(label, attributes={"score": fields[-1]})


def _may_end_in_confidence_and_id(values: list[float], last_field: str) -> bool:
    """A polygon can end in 1 too, on the photo's lower edge, but it is rarely a triangle."""
    if len(values) % 2 or not last_field.isdecimal() or max(values[:-1]) > 1:
        return False
    return values[-1] > 1 or (values[-1] == 1 and len(values) == 6 and 0 < values[-2] < 1)


def _keypoint_values(values: list[float], rows: RowFormat) -> int | None:
    """How many values after a box are keypoints. None if the row is a polygon."""
    if (more := len(values) - 4) < 2:
        return 0
    if rows.keypoint_values is not None:
        if more - rows.keypoint_values not in (0, 1):
            expected = 5 + rows.keypoint_values
            raise ValueError(f"expected {expected} values by kpt_shape, found {len(values) + 1}")
        return rows.keypoint_values
    # Without kpt_shape, a pose shows by its visibilities: no polygon has a coordinate of 2.
    flags = {*values[6::3]}
    return more if more % 3 == 0 and flags <= _VISIBILITIES and (2 in flags or more % 2) else None
