"""Read labelled photos from a folder or a bucket, in whichever format they are."""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

from bladeray.datasets.bucket_copy import mirrored
from bladeray.datasets.formats.detection import EXPECTED, read_labels
from bladeray.datasets.groups import GROUPS_FILE, with_groups
from bladeray.datasets.labels import Dataset, read_pixels
from bladeray.errors import BladerayError
from bladeray.storage.location import Location, open_store

_LINES_SHOWN = 10
_log = logging.getLogger(__name__)


def read_dataset(
    data: Location, *, skip_bad_labels: bool = False, photos_needed: bool = True
) -> Dataset:
    """As `read_any`, for work that needs boxes."""
    dataset = read_any(data, skip_bad_labels=skip_bad_labels, photos_needed=photos_needed)
    if dataset.format == "folders":
        raise BladerayError(f"{data} has no boxes that bladeray reads: {EXPECTED}")
    return dataset


def read_any(
    data: Location, *, skip_bad_labels: bool = False, photos_needed: bool = True
) -> Dataset:
    """Read a dataset's folder, its data.yaml or one label file. It may hold a folder per class.

    Faulty labels are an error that lists them. With `skip_bad_labels` they are left out, as are
    damaged photos, and listed in the dataset's `problems`. Its `doubts` are logged as warnings.
    Without `photos_needed`, a photo that is named but absent gets a path that does not exist.
    """
    dataset = read_leniently(data, photos_needed=photos_needed)
    if dataset.problems and not skip_bad_labels:
        raise _refusal(data, dataset)
    if skip_bad_labels and photos_needed:
        with ThreadPoolExecutor() as pool:
            damage = [*pool.map(_damage, (photo.path for photo in dataset.photos))]
        dataset.problems += filter(None, damage)
        dataset.photos = [x for x, fault in zip(dataset.photos, damage, strict=True) if not fault]
        if not dataset.photos:
            raise _refusal(data, dataset)
    if dataset.doubts:
        _warn_once(f"Warning: check these in {data}:{_listed(dataset.doubts)}")
    return dataset


def read_leniently(data: Location, *, photos_needed: bool = True) -> Dataset:
    """All that can be read, with the rest in `problems` and `doubts`."""
    dataset = read_labels(local_copy(data), photos_needed=photos_needed)
    if not dataset.photos:
        raise _refusal(data, dataset)
    checked = frozenset(dataset.classes)
    photos = with_groups(dataset.photos, _groups_folder(dataset))
    dataset.photos = [replace(photo, checked_classes=checked) for photo in photos]
    return dataset


def joined(datasets: Sequence[Dataset]) -> Dataset:
    """One dataset from several. Each photo stays silent about the other sets' classes."""
    return Dataset(
        tuple(dict.fromkeys(name for each in datasets for name in each.classes)),
        [photo for each in datasets for photo in each.photos],
        [problem for each in datasets for problem in each.problems],
    )


def local_copy(data: Location) -> Path:
    if str(data).startswith("s3://"):
        return mirrored(open_store(data))
    if not Path(data).exists():
        raise BladerayError(f"{data} does not exist")
    return Path(os.path.abspath(data))  # noqa: PTH100  # resolve() would follow links


def _groups_folder(dataset: Dataset) -> Path:
    """An export that was unpacked one folder down has its groups there."""
    shared = Path(os.path.commonpath({photo.path.parent for photo in dataset.photos}))
    folders = [x for x in (shared, *shared.parents) if x.is_relative_to(dataset.root)]
    return next((x for x in folders[::-1] if (x / GROUPS_FILE).exists()), dataset.root)


def _refusal(data: Location, dataset: Dataset) -> BladerayError:
    if not dataset.problems:
        return BladerayError(f"{data} holds no labelled photos{_listed(dataset.doubts)}")
    remedy = ", or leave them out with --skip-bad-labels" if dataset.photos else ""
    return BladerayError(
        f"{data} has {len(dataset.problems)} bad label(s). Correct them{remedy}."
        + _listed(dataset.problems)
    )


def _listed(lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _LINES_SHOWN} more"] * (len(lines) > _LINES_SHOWN)
    return "".join(f"\n  {line}" for line in [*lines[:_LINES_SHOWN], *more])


def _damage(path: Path) -> str | None:
    """Only decoding finds a file that was cut short. The smallest scale will do."""
    try:
        read_pixels(path, 1)
    except BladerayError as error:
        return str(error)
    return None


@cache
def _warn_once(message: str) -> None:
    """One command reads its data several times."""
    _log.warning("%s", message)
