"""Write a whole dataset, with copies of its photos."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import PurePosixPath

from bladeray.datasets.formats.coco import CocoImage, coco_json
from bladeray.datasets.formats.voc import voc_xml
from bladeray.datasets.formats.yolo import yolo_config, yolo_rows
from bladeray.datasets.groups import GROUPS_FILE, groups_csv
from bladeray.datasets.labels import Dataset, Format, LabelledPhoto
from bladeray.datasets.leaks.fingerprints import Progress, in_threads
from bladeray.models.scn.network import NO_DEFECT
from bladeray.storage.store import Store

_Placed = tuple[LabelledPhoto, PurePosixPath]


def written_format(read_format: Format) -> Format:
    """A labelling tool's own format becomes COCO, which keeps outlines and attributes."""
    return read_format if read_format in ("yolo", "voc", "masks", "folders") else "coco"


def write_dataset(dataset: Dataset, store: Store, progress: Progress) -> None:
    """Photos are copied, not linked, because some trainers rewrite them in place."""
    dataset = replace(dataset, format=written_format(dataset.format))
    placed = [*_placed(dataset)]

    def write(entry: _Placed) -> None:
        photo, key = entry
        store.write(str(key), photo.path.read_bytes())
        beside = f"{photo.split}/{key.stem}"
        if dataset.format == "yolo":
            store.write(f"labels/{beside}.txt", yolo_rows(dataset.classes, photo.labels).encode())
        elif dataset.format == "voc":
            store.write(f"{beside}.xml", voc_xml(*_described(entry)[:4]).encode())
        elif dataset.format == "masks" and photo.mask_path:
            store.write(f"masks/{beside}.png", photo.mask_path.read_bytes())

    # First, so that a run that breaks off leaves no photo without its group.
    store.write(GROUPS_FILE, groups_csv((str(key), x.group) for x, key in placed).encode())
    in_threads(write, placed, progress, "Writing")
    for key, text in _indexes(dataset, placed):
        store.write(key, text.encode())


def _placed(dataset: Dataset) -> Iterator[_Placed]:
    """Cameras reuse names, and labels are matched by stem, so repeated stems get a number."""
    taken = set()
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
    for photo in dataset.photos:
        folder = PurePosixPath("images" * (dataset.format in ("yolo", "masks")), photo.split)
        if dataset.format == "folders":
            folder /= photo.labels[0].name if photo.labels else NO_DEFECT
        stem = photo.path.stem
        while (folder, stem.casefold()) in taken:
            stem = f"{photo.path.stem} ({next(numbers[photo.path.stem])})"
        taken.add((folder, stem.casefold()))
        yield photo, folder / f"{stem}{photo.path.suffix}"


def _indexes(dataset: Dataset, placed: Sequence[_Placed]) -> Iterator[tuple[str, str]]:
    if dataset.format == "yolo":
        yield "data.yaml", yolo_config(dataset.classes, dataset.splits)
    for split in dataset.splits if dataset.format == "coco" else ():
        images = (_described(entry) for entry in placed if entry[0].split == split)
        yield f"{split}/_annotations.coco.json", coco_json(dataset.classes, images)


def _described(entry: _Placed) -> CocoImage:
    photo, opened = entry[0], entry[0].open()
    return CocoImage(entry[1].name, opened.width_px, opened.height_px, photo.labels)
