"""Tell from their content which formats a folder's files are in, and read each."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bladeray.datasets.formats.coco import is_coco, read_coco
from bladeray.datasets.formats.collector import (
    COUNT_AS_TRAIN,
    MALFORMED,
    Collector,
    fault_in,
    labels_beyond,
)
from bladeray.datasets.formats.createml import is_createml, read_createml
from bladeray.datasets.formats.cvat import is_cvat, read_cvat
from bladeray.datasets.formats.folders import read_class_folders
from bladeray.datasets.formats.label_studio import is_label_studio, read_label_studio
from bladeray.datasets.formats.labelme import is_labelme, read_labelme
from bladeray.datasets.formats.masks import has_masks, read_masks
from bladeray.datasets.formats.parsing import read_json, read_xml, start_of
from bladeray.datasets.formats.split_lists import apply_split_lists
from bladeray.datasets.formats.tree import UNREAD_SUFFIXES, Tree
from bladeray.datasets.formats.voc import is_voc, read_voc
from bladeray.datasets.formats.vott import is_vott, read_vott
from bladeray.datasets.formats.yolo_layouts import read_by_config, read_by_names, yolo_configs
from bladeray.datasets.labels import Dataset, Format, LabelledPhoto, split_named_in, words_in
from bladeray.errors import BladerayError
from bladeray.sources.kinds import PHOTO_SUFFIXES, suffix_of


class _Reader(NamedTuple):
    format: Format
    title: str
    suffix: str
    recognises: Callable[[Any], bool]
    read: Callable[[Collector, Path, Any], None]


_READERS = (
    _Reader("coco", "COCO", "json", is_coco, read_coco),
    _Reader("cvat", "CVAT", "xml", is_cvat, read_cvat),
    _Reader("label-studio", "Label Studio", "json", is_label_studio, read_label_studio),
    _Reader("voc", "Pascal VOC", "xml", is_voc, read_voc),
    _Reader("labelme", "labelme", "json", is_labelme, read_labelme),
    _Reader("vott", "VoTT", "json", is_vott, read_vott),
    _Reader("createml", "CreateML", "json", is_createml, read_createml),
)
"""Where a folder holds several, the earliest is believed."""
_PARSERS: dict[str, Callable[[Path], Any]] = {"json": read_json, "xml": read_xml}
_FILE_FOR_EACH_PHOTO = ("yolo", "voc", "labelme", "createml")
EXPECTED = (
    f"expected YOLO, {', '.join(reader.title for reader in _READERS)}, or images/ beside masks/"
)

_OTHER_FORMATS = {
    "Datumaro's own format": rb'"dm_format_version"|"items"\s*:\s*\[.*"annotations"',
    "the format of the VGG Image Annotator": rb"_via_|shape_attributes",
    "Supervisely's format": rb'"classTitle"',
    "COCO's format for a model's results": rb'\A\s*\[.{0,400}"image_id"',
    "Label Studio's CSV": rb"\A[^\n]*annotation_id",
    "a table of boxes": rb"\A[^\n{<]*(x_?min|bbox|\bx1\b)",
    "an unknown format": rb'["<](b\w*box|boxes|annotations|polygons?|regions|shapes)[">]',
}
_LIKE_LABELS = re.compile(rb'annotation|instances|coco|"images"|"categories"', re.I)
"""In the name or at the start of a file that cannot be parsed."""
_NAMED_LIKE_LABELS = re.compile(r"label|annot|class|jsonl\Z", re.I)
_ROBOFLOW_MASK = re.compile(r"\.rf\.[0-9a-f]+_mask\.png\Z")
_SNIFFED_BYTES = 2**14


def read_labels(path: Path, *, photos_needed: bool = True) -> Dataset:
    """From a folder, or from one label file or data.yaml in it."""
    tree = Tree(_root_of(path))
    reading = _Reading(tree, photos_needed)
    if path.is_dir():
        dataset = reading.of_folder()
    elif suffix_of(path.name) in _PARSERS:
        dataset = reading.of_file(path)
    elif suffix_of(path.name) in ("yaml", "yml"):
        dataset = reading.of_config(path)
    else:
        remedy = "unpack it" if suffix_of(path.name) in ("zip", "tar", "gz") else "give its folder"
        raise BladerayError(f"{path} is not a YAML, JSON or XML file of labels: {remedy}")
    dataset.root = tree.root
    _settle_splits(dataset, tree)
    if dataset.format == "yolo":
        dataset.doubts += [
            f"no photo of {split} has a label file, so they all count as showing nothing"
            for split in dataset.splits
            if not any(photo.label_file for photo in dataset.split(split))
        ]
    return dataset


def _settle_splits(dataset: Dataset, tree: Tree) -> None:
    """A set that speaks of train may keep its other photos under a name such as `eval`."""

    def speaks_of_train(photo: LabelledPhoto) -> bool:
        file = photo.label_file or photo.path
        names = {photo.split, *tree.inner_folders(file), file.stem} - {photo.path.stem}
        return any(word.startswith("train") for word in words_in(" ".join(names)))

    split = split_named_in(tree.top.relative_to(tree.root).parts) or "train"
    rest = [photo.path for photo in dataset.photos if not photo.split]
    is_said = any(COUNT_AS_TRAIN in doubt for doubt in dataset.doubts)
    if rest and split == "train" and not is_said and any(map(speaks_of_train, dataset.photos)):
        dataset.doubts.append(
            f"{rest[0]}: {len(rest)} photo(s) are in no split named train, val or test, and "
            + COUNT_AS_TRAIN
        )
    dataset.photos = [replace(photo, split=photo.split or split) for photo in dataset.photos]


def _root_of(path: Path) -> Path:
    """COCO's own layout keeps annotations/ beside the photos' folders."""
    if path.is_dir():
        return path
    apart = suffix_of(path.name) in _PARSERS and path.parent.name.lower() == "annotations"
    return path.parents[1] if apart else path.parent


class _Reading:
    def __init__(self, tree: Tree, photos_needed: bool) -> None:
        self._tree, self._photos_needed = tree, photos_needed
        self._collectors: dict[Format, Collector] = {}
        self._damaged: list[str] = []
        """Files that may hold any number of photos' labels, and cannot be read."""
        self._damaged_beside_photos: list[str] = []
        self._unread: list[str] = []
        """Files that hold labels in a format that has no reader."""
        self._doubts: list[str] = []

    def of_config(self, path: Path) -> Dataset:
        read_by_config(collector := self._collector("yolo"), path)
        return collector.dataset()

    def of_file(self, path: Path) -> Dataset:
        self._read_document(path)
        faults = [*self._damaged, *self._damaged_beside_photos, *self._unread, *self._doubts]
        if faults or not self._collectors:
            raise BladerayError(faults[0] if faults else f"{path} holds no labels: {EXPECTED}")
        (dataset,) = (collector.dataset() for collector in self._collectors.values())
        apply_split_lists(dataset, self._tree)
        return dataset

    def of_folder(self) -> Dataset:
        tree = self._tree
        for path in tree.with_suffix(*_PARSERS):
            self._read_document(path)
        for path in tree.with_suffix(*UNREAD_SUFFIXES):
            self._note_other_format(path)
        if mask := next(filter(_is_class_mask, tree.photos), None):
            self._unread.append(_not_read(mask, "masks by class"))
        found = [
            self._collectors[x.format].dataset() for x in _READERS if x.format in self._collectors
        ]
        configs = yolo_configs(tree)
        # A data.yaml further down, away from the other labels, is some tool's conversion of them.
        files = {photo.label_file or tree.root for each in found for photo in each.photos}
        if configs and all(any(x.is_relative_to(y.parent) for y in configs) for x in files):
            if len(configs) > 1:
                raise BladerayError(
                    f"{tree.root} holds several datasets: name one, such as {configs[0]}"
                )
            dataset = self.of_config(configs[0])
            for other in found:
                _add_other(dataset, other, may_grow=False)
            self._doubts += [*self._damaged, *self._damaged_beside_photos]
        else:
            dataset = self._without_config(found)
            dataset.doubts += [f"{path} is not read: name it to read it" for path in configs]
            dataset.problems += self._damaged_beside_photos
            apply_split_lists(dataset, tree)
        dataset.doubts += [*self._unread, *self._doubts]
        return dataset

    def _without_config(self, found: Sequence[Dataset]) -> Dataset:
        if self._damaged:
            raise BladerayError(self._damaged[0])
        masks = read_masks(self._tree) if has_masks(self._tree) else None
        if masks and (masks.photos or not (found or self._unread)):
            found = [masks, *found]
        try:
            labelled = {photo.path for each in found for photo in each.photos}
            read_by_names(collector := self._collector("yolo"), labelled)
            found = [*found, collector.dataset()]
        except BladerayError as error:
            if not any(each.photos for each in found):
                raise
            self._doubts.append(str(error))
        found = [each for each in found if each.photos or each.problems or each.doubts]
        if found:
            dataset, *others = sorted(found, key=lambda each: not each.photos)
            for other in others:
                _add_other(dataset, other, may_grow=True)
                dataset.doubts += other.doubts
            return dataset
        if faults := [*self._unread, *self._damaged_beside_photos, *self._doubts]:
            raise BladerayError(faults[0])
        root = self._tree.root
        if self._collectors or any(
            "images" in map(str.lower, self._tree.folders(x)[:2]) for x in self._tree.photos
        ):
            raise BladerayError(f"{root} has no labels that bladeray reads: {EXPECTED}")
        dataset = read_class_folders(self._tree)
        # One folder of photos beside such a file is some tool's export, and no class.
        if len({photo.labels and photo.labels[0].name for photo in dataset.photos}) < 2:
            for path in self._tree.files:
                is_photo = suffix_of(path.name) in PHOTO_SUFFIXES
                if not is_photo and _NAMED_LIKE_LABELS.search(path.name):
                    raise BladerayError(_not_read(path, "an unknown format"))
        return dataset

    def _collector(self, form: Format) -> Collector:
        return Collector(self._tree, form, photos_needed=self._photos_needed)

    def _read_document(self, path: Path) -> None:
        suffix = suffix_of(path.name)
        try:
            content = _PARSERS[suffix](path)
        except BladerayError as error:
            if self._tree.beside(path):
                self._damaged_beside_photos.append(str(error))
            elif split_named_in([path.stem]) or _LIKE_LABELS.search(
                os.fsencode(path.stem) + start_of(path)
            ):
                self._damaged.append(str(error))
            else:
                self._doubts.append(str(error))
            return
        reader = next((x for x in _READERS if x.suffix == suffix and x.recognises(content)), None)
        if reader is None:
            self._note_other_format(path)
            return
        if reader.format not in self._collectors:
            self._collectors[reader.format] = self._collector(reader.format)
        try:
            reader.read(self._collectors[reader.format], path, content)
        except MALFORMED as error:
            self._damaged.append(f"{path} is not a sound {reader.title} file: {fault_in(error)}")

    def _note_other_format(self, path: Path) -> None:
        start = start_of(path, _SNIFFED_BYTES)
        names = (x for x, mark in _OTHER_FORMATS.items() if re.search(mark, start, re.I | re.S))
        if name := "TFRecord" if suffix_of(path.name) == "tfrecord" else next(names, None):
            self._unread.append(_not_read(path, name))


def _not_read(path: Path, form: str) -> str:
    return f"{path} holds labels in {form}, which bladeray does not read: export them as COCO"


def _is_class_mask(path: Path) -> bool:
    """As Pascal VOC, CVAT and Roboflow name them."""
    return "SegmentationClass" in path.parts or bool(_ROBOFLOW_MASK.search(path.name))


def _add_other(dataset: Dataset, other: Dataset, *, may_grow: bool) -> None:
    """A folder may hold the same labels in two formats, or some photos' labels in each."""
    places = {photo.path: place for place, photo in enumerate(dataset.photos)}
    copies = {*map(_name_and_size, dataset.photos)}
    unread = []
    for photo in other.photos:
        known = dataset.photos[places[photo.path]] if photo.path in places else None
        if known is None and may_grow and photo.label_file and _name_and_size(photo) not in copies:
            dataset.photos.append(photo)
        elif known and not known.label_file and other.format in _FILE_FOR_EACH_PHOTO:
            dataset.photos[places[photo.path]] = replace(photo, split=known.split)
        elif labels_beyond(known.labels if known else (), photo.labels):
            unread.append(photo.label_file)
    used = {label.name for photo in dataset.photos for label in photo.labels}
    dataset.classes += tuple(sorted(used.difference(dataset.classes)))
    dataset.doubts += other.problems
    if unread:
        dataset.doubts.append(
            f"{unread[0]}: {len(unread)} photo(s) have {other.format} labels that are not used, "
            f"as the folder's {dataset.format} labels come first"
        )


def _name_and_size(photo: LabelledPhoto) -> tuple[str, int]:
    return photo.path.name, photo.path.stat().st_size if photo.path.exists() else 0
