"""Which photos and label files make a YOLO set: by a data.yaml, or by a list of classes."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

from bladeray.datasets.formats.collector import MALFORMED, Collector, fault_in
from bladeray.datasets.formats.parsing import read_json, read_text, read_yaml, start_of
from bladeray.datasets.formats.tree import Tree, folded, shared_depth
from bladeray.datasets.formats.yolo import RowFormat, add_yolo_photo, label_path
from bladeray.datasets.labels import class_name, files_below, split_named_in
from bladeray.errors import BladerayError
from bladeray.sources.kinds import PHOTO_SUFFIXES, suffix_of

_NAMES_FILE = re.compile(
    r"(predefined_|_)?(classes|labels|class_names)\.txt|.*\.(names|labels)", re.IGNORECASE
)
_NAMES_KEY = re.compile(
    rb"""(?:\A\xef\xbb\xbf|^|[{,])[ \t]*+["']?names["']?[ \t]*+:""", re.I | re.M
)
_NUMBER = re.compile(rb"[-+]?[\d.]+(?:[eE][-+]?\d+)?")
_NOT_SUBSETS = frozenset(["path", "names", "download", "yaml_file", "url", "license"])


def yolo_configs(tree: Tree) -> list[Path]:
    """Those nearest the top."""
    configs = [
        path
        for path in tree.with_suffix("yaml", "yml")
        if path.name.lower() == "data.yaml" or _NAMES_KEY.search(start_of(path, 2**21))
    ]
    top = min((len(path.parts) for path in configs), default=0)
    return [path for path in configs if len(path.parts) == top]


def label_files(tree: Tree) -> list[Path]:
    """Text files that start with a row of numbers, or that a photo or labels/ marks as labels."""

    def holds_labels(path: Path) -> bool:
        fields = start_of(path).replace(b"\0", b"").strip().split(b"\n")[0].split()
        numbers = sum(bool(_NUMBER.fullmatch(field)) for field in fields)
        is_placed = "labels" in (name.lower() for name in tree.folders(path))
        return numbers >= 4 or is_placed or bool(tree.beside(path))

    texts = [path for path in tree.with_suffix("txt") if not _NAMES_FILE.fullmatch(path.name)]
    return [*filter(holds_labels, texts)]


def read_by_config(collector: Collector, config_path: Path) -> None:
    content = read_yaml(config_path)
    config = {key.lower(): x for key, x in content.items()} if isinstance(content, dict) else {}
    rows, tree = _row_format(config, config_path), collector.tree
    collector.declare(rows.names.values())
    if config.get("nc", str(len(rows.names))) != str(len(rows.names)):
        doubt = f"{config_path}: nc is {config['nc']}, but has {len(rows.names)} name(s)"
        collector.doubts.append(doubt)
    files = label_files(tree)
    if not (tree.photos or collector.photos_needed):
        for path in files:
            add_yolo_photo(collector, path.with_suffix(".jpg"), path, rows, "")
        return
    photos = [*_listed_photos(config, config_path, tree)]
    outside = {label_path(x).parent for x, _ in photos if ".." in tree.folders(x)}
    files += [x for folder in sorted(outside) for x in sorted(folder.glob("[!.]*.txt"))]
    by_key, used = {tree.key(path): path for path in files}, set()
    for photo, subset in photos:
        usual = label_path(photo)
        used.add(label_file := usual if usual.exists() else by_key.get(tree.key(photo)))
        split = collector.split_of(subset, config_path, photo)
        add_yolo_photo(collector, photo, label_file, rows, split)
    if photos and used == {None}:
        raise BladerayError(f"No label files: expected {label_path(photos[0][0])}")
    collector.doubts += _other_orders(tree, rows, config_path)
    for path in files:
        if path in used or _NAMES_FILE.fullmatch(path.name) or not start_of(path).strip():
            continue
        if path.parent in outside or tree.beside(path):
            doubt = f"label file(s) are not read, as {config_path.name} does not lead to them"
            collector.count(doubt, path)
        else:
            collector.doubts.append(f"{path}: no photo has this name")


def _other_orders(tree: Tree, rows: RowFormat, config_path: Path) -> Iterator[str]:
    """LabelImg numbers the classes as it meets them, and the YAML file is then typed by hand."""
    numbers = {name: number for number, name in rows.names.items()}
    for path in (each for each in tree.files if each.name.lower() == "classes.txt"):
        with suppress(BladerayError):
            if any(numbers.get(name, at) != at for at, name in _listed_names(path).items()):
                yield f"{path} has the classes in another order, and {config_path.name} is believed"


def read_by_names(collector: Collector, labelled_otherwise: set[Path]) -> None:
    """As LabelImg, Label Studio, Darknet and CVAT's YOLO 1.1 write it."""
    tree, files = collector.tree, label_files(collector.tree)
    names_files = [path for path in tree.files if _NAMES_FILE.fullmatch(path.name)]
    if not names_files:
        if first := next((x for x in files if len(_NUMBER.findall(start_of(x))) >= 4), None):
            raise BladerayError(
                f"{first} seems to hold labels, but nothing names their classes. For YOLO, add a "
                "classes.txt with one name on each line. Export any other format as COCO"
            )
        return

    @cache
    def rows_in(folder: Path) -> RowFormat:
        """LabelImg writes a classes.txt into every folder, each in its own order."""
        rows = RowFormat(_listed_names(_nearest(names_files, folder)))
        collector.declare(rows.names.values())
        return rows

    by_photo = defaultdict(list)
    for path in files:
        photos = tree.beside(path)
        if len({photo.parent for photo in photos}) > 1:
            collector.problems.append(f"{path}: it could be for {photos[0]} or {photos[-1]}")
        elif photos or not collector.photos_needed:
            for photo in photos or [path.with_suffix(".jpg")]:
                by_photo[photo].append(path)
        else:
            collector.doubts.append(f"{path}: no photo has this name")
    labelled_folders = {photo.parent for photo in by_photo}
    for photo in sorted(({*tree.photos} - labelled_otherwise) | {*by_photo}) if files else ():
        if photo.parent not in labelled_folders:
            collector.count("photo(s) are left out, as none in their folder has labels", photo)
        elif photo not in by_photo:
            add_yolo_photo(
                collector, photo, None, RowFormat({}), collector.split_of("", photo, photo)
            )
        for path in by_photo.get(photo, ()):
            split = collector.split_of("", path, photo)
            add_yolo_photo(collector, photo, path, rows_in(path.parent), split)


def _nearest(names_files: Sequence[Path], folder: Path) -> Path:
    def nearness(path: Path) -> tuple[int, int, bool]:
        shared = shared_depth(path.parent, folder)
        return shared, -len(path.parts), path.name.lower() in ("classes.txt", "obj.names")

    return max(names_files, key=nearness)


def _listed_names(path: Path) -> dict[int, str]:
    """Label Studio's numbers can have gaps, which only its notes.json shows."""
    names = {}
    for number, line in enumerate(read_text(path).strip().splitlines()):
        try:
            names[number] = class_name(line)
        except ValueError as error:
            raise BladerayError(f"{path}: class {number}: {error}") from None
    if (notes := path.with_name("notes.json")).exists():
        try:
            noted = {int(x["id"]): class_name(x["name"]) for x in read_json(notes)["categories"]}
        except MALFORMED:
            return names
        return noted if [*noted.values()] == [*names.values()] else names
    return names


def _row_format(config: dict[str, Any], config_path: Path) -> RowFormat:
    names = config.get("names")
    if isinstance(names, str) and (found := _locate(names, config_path.parent, {})):
        names = {str(number): name for number, name in _listed_names(found).items()}
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not (isinstance(names, dict) and names and all(key.isdecimal() for key in names)):
        raise BladerayError(f"{config_path}: `names` must list the classes")
    try:
        numbered = dict(sorted((int(key), class_name(name)) for key, name in names.items()))
        if shape := config.get("kpt_shape"):
            return RowFormat(numbered, int(shape[0]) * int(shape[1]))
    except MALFORMED as error:
        raise BladerayError(f"{config_path}: {fault_in(error)}") from None
    return RowFormat(numbered)


def _listed_photos(
    config: dict[str, Any], config_path: Path, tree: Tree
) -> Iterator[tuple[Path, str]]:
    """Each photo with its subset. CVAT names a subset as its user did, such as `flight2`."""
    folder, root = config_path.parent, str(config.get("path", ""))
    folders = {
        parent for each in {x.parent for x in tree.files} for parent in (each, *each.parents)
    }
    known = {folded(str(path)): path for path in (*tree.files, *folders)}
    if "test" not in config and (folder / "test/images").is_dir():
        config = config | {"test": "test/images"}  # Some exports do not name their test split.
    for key, entries in config.items():
        split = split_named_in([key])
        if key in _NOT_SUBSETS or entries in ("", "null", "~"):
            continue
        for entry in entries if isinstance(entries, list) else [entries]:
            found = _locate(entry, folder, known, root) if isinstance(entry, str) else None
            if split is None and not (found and (found.is_dir() or suffix_of(entry) == "txt")):
                continue
            if found is None and split != "test":  # Exports often name a test split they lack.
                raise BladerayError(f"{config_path}: cannot find {key}: {entry!s:.200}")
            for photo in _photos_in(found, folder, known) if found else ():
                yield photo, key


def _locate(
    entry: str, folder: Path, known: Mapping[str, Path], declared_root: str = ""
) -> Path | None:
    """Paths are often those of the machine that exported them, so try each tail of one.

    `known` has the dataset's files and folders by their paths in lower case.
    """
    parts = (*PureWindowsPath(declared_root).parts, *PureWindowsPath(entry).parts)
    inside = [part for part in parts if part != ".." and not part.endswith("\\")]
    tails = [folder.joinpath(*inside[start:]) for start in range(len(inside))]
    if split_named_in(inside[-2:-1]) and inside[-1] == "images":
        tails.pop()  # images/ alone would hold other splits' photos
    as_written = folder / declared_root / entry
    # Roboflow writes ../train/images for a folder beside the file, so the tails come first.
    candidates = [as_written, *tails] if Path(declared_root, entry).is_absolute() else tails
    candidates = [*candidates, as_written]
    exact = next((path for path in candidates if os.path.lexists(path)), None)
    return exact or next(filter(None, (known.get(folded(str(path))) for path in candidates)), None)


def _photos_in(location: Path, folder: Path, known: Mapping[str, Path]) -> Iterator[Path]:
    if location.is_dir():
        yield from files_below(location)
    elif suffix_of(location.name) in PHOTO_SUFFIXES:
        yield location
    else:
        for number, line in enumerate(read_text(location).splitlines(), 1):
            if entry := line.strip():
                path = _locate(entry, location.parent, known) or _locate(entry, folder, known)
                if path is None:
                    raise BladerayError(f"{location}:{number}: cannot find {entry:.200}")
                yield path
