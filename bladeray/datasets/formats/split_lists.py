"""Splits that are listed beside the labels: `val.txt`, `crack_val.txt`, `val.csv` or one table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bladeray.datasets.formats.parsing import read_text
from bladeray.datasets.formats.tree import Tree
from bladeray.datasets.labels import Dataset, split_named_in, words_in
from bladeray.errors import BladerayError
from bladeray.sources.kinds import suffix_of
from bladeray.sources.sheet import read_sheet

_COLUMNS = {
    "file": ["file", "file name", "path", "image", "image name", "image id", "name", "id"],
    "split": ["split", "subset", "set"],
}
# VOC's lists for one class end each line with whether the photo shows it.
_PRESENCE = re.compile(r"(?<=\S)\s+(-1|0|1)\Z")
_NUMBERS_ALONE = re.compile(r"[\d\s.,eE+-]+")
_STRICTEST_FIRST = ("test", "val", "train")


def apply_split_lists(dataset: Dataset, tree: Tree) -> None:
    """A list outranks a folder's name."""
    listed: dict[Path, dict[str, Path]] = defaultdict(dict)
    label_files = {photo.label_file for photo in dataset.photos}
    for path in tree.with_suffix("txt", "csv", "tsv", "json"):
        if path in label_files:
            continue
        unknown = []
        try:
            for name, subset in _entries(path):
                photos = tree.named(name, path, subset)
                photos = photos or tree.named(_PRESENCE.sub("", name), path, subset)
                if not (photos and (split := split_named_in([subset]))):
                    unknown.append(f"{name} in {subset}")
                    continue
                for photo in photos:
                    listed[photo][split] = path
        except BladerayError as error:
            dataset.doubts.append(f"{error}. Its splits are not used")
        if unknown and tree.photos:
            dataset.doubts.append(
                f"{path}: {len(unknown)} line(s) name no photo, or a split other than train, "
                f"val and test, such as {unknown[0]}"
            )
    if twice := [photo for photo, splits in listed.items() if len(splits) > 1]:
        dataset.doubts.append(
            f"{len(twice)} photo(s) are listed in several splits, and are kept out of train, such "
            f"as {twice[0]} in {' and '.join(map(str, dict.fromkeys(listed[twice[0]].values())))}"
        )
    dataset.photos = [
        replace(photo, split=min(listed[photo.path], key=_STRICTEST_FIRST.index))
        if photo.path in listed
        else photo
        for photo in dataset.photos
    ]


def _entries(path: Path) -> Iterator[tuple[str, str]]:
    """Each photo that the file lists, with its subset. Other files give none."""
    words, suffix = words_in(path.stem), suffix_of(path.name)
    splits = {split for word in words if (split := split_named_in([word]))}
    is_of_splits = not {"split", "splits", "subsets"}.isdisjoint(words)
    in_image_sets = "imagesets" in (name.lower() for name in path.parent.parts[-2:])
    ends_in_one = in_image_sets or len(splits) == 1
    split = split_named_in([path.stem, *words[-1:] * ends_in_one])
    if suffix == "json":
        if is_of_splits:
            raise BladerayError(f"{path} is neither a list such as val.txt nor a table")
    elif split and suffix == "txt":
        lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
        # YOLO's labels for a photo named test_1.jpg are no list.
        if not (lines and len(lines[0].split()) > 4 and _NUMBERS_ALONE.fullmatch(lines[0])):
            yield from ((line, split) for line in lines)
    elif split or ((is_of_splits or len(splits) > 1) and not in_image_sets):
        for row in read_sheet(path, _COLUMNS, required="file" if split else "split"):
            if "file" not in row.cells:
                raise row.error("it names no file")
            yield row.cells["file"], row.cells.get("split", split or "train")
