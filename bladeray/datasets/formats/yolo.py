"""YOLO: a data.yaml, and a text file of boxes or polygons for each photo."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from bladeray.datasets.formats.text import read_text
from bladeray.datasets.groups import GROUPS_FILE, groups_csv
from bladeray.datasets.labels import (
    Dataset,
    Label,
    LabelledPhoto,
    class_name,
    files_below,
    split_named_in,
)
from bladeray.errors import BladerayError
from bladeray.sources.kinds import PHOTO_SUFFIXES, suffix_of


def read_yolo(config_path: Path) -> Dataset:
    try:
        config = yaml.load(read_text(config_path), yaml.BaseLoader)  # a class may be named `no`
    except yaml.YAMLError as error:
        raise BladerayError(f"{config_path} is not valid YAML: {error}") from None
    names = _class_names(config, config_path)
    dataset = Dataset(tuple(dict.fromkeys(names.values())))
    if config.get("nc", str(len(names))) != str(len(names)):
        dataset.doubts.append(f"{config_path}: nc is {config['nc']}, but has {len(names)} name(s)")
    if "test" not in config:  # some exports hold a test split that they do not name
        config["test"] = "test/images" if (config_path.parent / "test/images").is_dir() else ""
    for key, entries in config.items():
        if (split := split_named_in([key])) is None or entries in ("", "null", "~"):
            continue
        for entry in entries if isinstance(entries, list) else [entries]:
            found = _locate(entry, config_path.parent, config.get("path", ""))
            if found is None and split != "test":  # exports often name a test split they lack
                raise BladerayError(f"{config_path}: cannot find {key}: {entry}")
            for path in _photos_in(found, config_path.parent) if found else ():
                labels = _read_labels(_label_path(path), names, dataset.problems)
                if labels is not None:
                    dataset.photos.append(LabelledPhoto(path, labels, split))
    if dataset.photos and not any(_label_path(photo.path).exists() for photo in dataset.photos):
        raise BladerayError(f"No label files: expected {_label_path(dataset.photos[0].path)}")
    dataset.doubts += _unpaired_files(dataset.photos)
    return dataset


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
        for parent in (link.parent, _label_path(link).parent):
            parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photo.path.absolute())
        _label_path(link).write_text(yolo_rows(classes, photo.labels))
        groups.append((link.relative_to(folder).as_posix(), photo.group))
        splits.add(photo.split)
    (folder / "data.yaml").write_text(yolo_config(classes, splits), encoding="utf-8")
    (folder / GROUPS_FILE).write_text(groups_csv(groups), encoding="utf-8")


def _unpaired_files(photos: Sequence[LabelledPhoto]) -> Iterator[str]:
    """A label file that misses its photo's name leaves that photo looking clean."""
    folders = {photo.path.parent: photo.path for photo in photos}
    for folder, example in folders.items():
        stems = {path.stem for path in folder.iterdir() if suffix_of(path.name) in PHOTO_SUFFIXES}
        labels = _label_path(example).parent
        for path in sorted(labels.glob("[!.]*.txt")) if labels != folder else ():
            if path.stem not in stems and path.name != "classes.txt":
                yield f"{path}: no photo in {folder} has this name"


def _class_names(config: Any, config_path: Path) -> dict[int, str]:
    names = config.get("names") if isinstance(config, dict) else None
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not (isinstance(names, dict) and names and all(key.isdecimal() for key in names)):
        raise BladerayError(f"{config_path}: `names` must list the classes")
    try:
        return dict(sorted((int(key), class_name(name)) for key, name in names.items()))
    except ValueError as error:
        raise BladerayError(f"{config_path}: {error}") from None


def _locate(entry: str, folder: Path, declared_root: str = "") -> Path | None:
    """Paths are often those of the machine that exported them, so try each tail of one."""
    parts = (*PureWindowsPath(declared_root).parts, *PureWindowsPath(entry).parts)
    inside = [part for part in parts if part != ".." and not part.endswith("\\")]
    tails = [folder.joinpath(*inside[start:]) for start in range(len(inside))]
    if split_named_in(inside[-2:-1]) and inside[-1] == "images":
        tails.pop()  # images/ alone would hold other splits' photos
    as_written = folder / declared_root / entry
    # Roboflow writes ../train/images for a folder beside the file, so the tails come first.
    candidates = [as_written, *tails] if Path(declared_root, entry).is_absolute() else tails
    return next((path for path in [*candidates, as_written] if path.exists()), None)


def _photos_in(location: Path, folder: Path) -> Iterator[Path]:
    if location.is_dir():
        yield from files_below(location)
        return
    for number, line in enumerate(read_text(location).splitlines(), 1):
        if not (entry := line.strip()):
            continue
        if (path := _locate(entry, location.parent) or _locate(entry, folder)) is None:
            raise BladerayError(f"{location}:{number}: cannot find {entry}")
        yield path


def _label_path(photo: Path) -> Path:
    folders = list(photo.parent.parts)
    if "images" in folders:
        folders[len(folders) - 1 - folders[::-1].index("images")] = "labels"
    beside = photo.with_suffix(".txt")
    return beside if beside.exists() else Path(*folders, beside.name)


def _read_labels(
    path: Path, names: dict[int, str], problems: list[str]
) -> tuple[Label, ...] | None:
    """None for a file that cannot be read, whose photo must not pass for a clean one."""
    try:
        lines = read_text(path).splitlines() if path.exists() else []
    except BladerayError as error:
        problems.append(str(error))
        return None
    labels = []
    for number, line in enumerate(lines, 1):
        if fields := line.split():
            try:
                labels.append(_parse_row(fields, names, f"{path}:{number}"))
            except ValueError as error:
                problems.append(f"{path}:{number}: {error}")
    return tuple(labels)


def _parse_row(fields: list[str], names: dict[int, str], origin: str) -> Label:
    try:
        class_id, *values = map(float, fields)
    except ValueError:
        raise ValueError(f"expected numbers apart by spaces, found {' '.join(fields)!r}") from None
    if not class_id.is_integer() or int(class_id) not in names:
        raise ValueError(f"class {fields[0]} is not among the {len(names)} names")
    if len(values) == 4:
        x, y, width, height = values
        values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    elif len(values) < 6 or len(values) % 2:
        raise ValueError(f"expected a class and a box or polygon, found {len(fields)} values")
    return Label.checked(names[int(class_id)], values, origin)
