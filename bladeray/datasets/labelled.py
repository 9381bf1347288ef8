"""Read labelled photos from a folder or a bucket, in whichever format they are."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from bladeray.datasets.formats.coco import coco_files, read_coco
from bladeray.datasets.formats.folders import read_class_folders
from bladeray.datasets.formats.masks import read_masks
from bladeray.datasets.formats.voc import read_voc
from bladeray.datasets.formats.yolo import read_yolo
from bladeray.datasets.groups import with_groups
from bladeray.datasets.labels import Dataset, files_below
from bladeray.errors import BladerayError
from bladeray.storage.location import open_store
from bladeray.storage.store import StoredFile

_PROBLEMS_SHOWN = 10
_EXPECTED = (
    "expected a data.yaml (YOLO), JSON annotations (COCO), XML annotations (Pascal VOC), "
    "or images/ beside masks/"
)


def read_dataset(data: str | os.PathLike[str], *, skip_bad_labels: bool = False) -> Dataset:
    """As `read_any`, for work that needs boxes."""
    dataset = read_any(data, skip_bad_labels=skip_bad_labels)
    if dataset.format == "folders":
        raise BladerayError(f"{data} has no boxes that bladeray reads: {_EXPECTED}")
    return dataset


def read_any(data: str | os.PathLike[str], *, skip_bad_labels: bool = False) -> Dataset:
    """Read a dataset's folder, its data.yaml or one COCO file. It may hold a folder per class.

    Faulty labels are an error that lists them. With `skip_bad_labels` they are left out, and
    listed in the dataset's `problems`.
    """
    path = local_copy(data)
    dataset = _read_any_format(path)
    if dataset.problems and not (skip_bad_labels and dataset.photos):
        shown = "".join(f"\n  {problem}" for problem in dataset.problems[:_PROBLEMS_SHOWN])
        remedy = ", or leave them out with --skip-bad-labels" if dataset.photos else ""
        raise BladerayError(
            f"{data} has {len(dataset.problems)} bad label(s). Correct them{remedy}.{shown}"
        )
    if not dataset.photos:
        raise BladerayError(f"{data} holds no labelled photos")
    checked = frozenset(dataset.classes)
    dataset.root = _root_of(path)
    photos = with_groups(dataset.photos, dataset.root)
    dataset.photos = [replace(photo, checked_classes=checked) for photo in photos]
    return dataset


def joined(datasets: Sequence[Dataset]) -> Dataset:
    """One dataset from several. Each photo stays silent about the other sets' classes."""
    return Dataset(
        tuple(dict.fromkeys(name for each in datasets for name in each.classes)),
        [photo for each in datasets for photo in each.photos],
        [problem for each in datasets for problem in each.problems],
    )


def local_copy(data: str | os.PathLike[str]) -> Path:
    """Training reads each photo many times, so a bucket's dataset is copied to the cache once."""
    if not str(data).startswith("s3://"):
        if not Path(data).exists():
            raise BladerayError(f"{data} does not exist")
        return Path(os.path.abspath(data))  # noqa: PTH100  # resolve() would follow links
    store = open_store(data)
    files = sorted(store.list(), key=lambda file: file.key)
    identity = hashlib.sha256(repr((store.location, files)).encode()).hexdigest()[:16]
    folder = user_cache_path("bladeray", ensure_exists=True) / "datasets" / identity
    copy = open_store(folder)

    def fetch(file: StoredFile) -> None:
        if ".." not in Path(file.key).parts and not (folder / file.key).exists():
            copy.write(file.key, store.read(file.key))

    with FileLock(f"{folder}.lock"), ThreadPoolExecutor(16) as pool:
        list(pool.map(fetch, files))
    return folder


def _root_of(path: Path) -> Path:
    """COCO's own layout keeps annotations/ beside the photos' folders."""
    if path.is_dir():
        return path
    apart = path.suffix == ".json" and path.parent.name.lower() == "annotations"
    return path.parents[1] if apart else path.parent


def _read_any_format(path: Path) -> Dataset:
    if path.is_file():
        return read_coco(_root_of(path), [path]) if path.suffix == ".json" else read_yolo(path)
    configs = [each for each in sorted(path.glob("[!.]*.y*ml")) if b"names" in each.read_bytes()]
    if len(configs) > 1:
        raise BladerayError(f"{path} holds several datasets: name one, such as {configs[0]}")
    if configs := configs or [*path.glob("data.yaml")]:
        return read_yolo(configs[0])
    if (path / "images").is_dir() and (path / "masks").is_dir():
        return read_masks(path)
    if paths := coco_files(path):
        return read_coco(path, paths)
    if paths := files_below(path, {"xml"}):
        return read_voc(path, paths)
    if any(path.glob("images")) or any(path.glob("*/images")):
        raise BladerayError(f"{path} has no labels that bladeray reads: {_EXPECTED}")
    return read_class_folders(path)
