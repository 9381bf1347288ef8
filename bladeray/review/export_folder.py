"""The folder that labels are exported to, and which files in it an export wrote.

Each file's digest is journalled before the file is written, so even a killed export can be told
apart from what the user has added or edited since.
"""

import json
import re
import uuid
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import Any

import xxhash

from bladeray.datasets.groups import GROUPS_FILE
from bladeray.errors import UsageError
from bladeray.storage.store import Store

CONFIG_FILE = "data.yaml"
ABOUT_FILE = "export.json"
BOXES_FILE = "boxes.csv"
COCO_FILE = "annotations/instances_train.json"
IMAGES_FOLDER, LABELS_FOLDER = "images/train", "labels/train"
DIGEST_LENGTH = 12
"""A photo's name ends in so much of its digest."""

_LISTS = (CONFIG_FILE, ABOUT_FILE, BOXES_FILE, COCO_FILE, GROUPS_FILE)
_JOURNAL_FOLDER = ".bladeray/exported"
_JOURNAL_ENTRY = re.compile(rf"{re.escape(_JOURNAL_FOLDER)}/[0-9a-f]{{32}}")
_ENDS_IN_DIGEST = re.compile(rf"(.*_)?[0-9a-f]{{{DIGEST_LENGTH}}}")
_FILES_AT_ONCE = 4


class ExportFolder:
    """Opening it changes nothing, and raises UsageError if an export would harm any file.

    `stems` name the survey's photos in an export. `write` is safe to call from several threads.
    """

    def __init__(self, store: Store, stems: Collection[str], overwrite: bool) -> None:
        self._store = store
        self._written: dict[str, str] = {}
        keys = {file.key for file in store.list()}
        self._entries = [*filter(_JOURNAL_ENTRY.fullmatch, keys)]
        visible = {key for key in keys if not any(x.startswith(".") for x in key.split("/"))}
        unjournalled = _version_1_keys(store, stems)
        if visible and not self._entries and not unjournalled:
            raise UsageError(f"{store.location} holds other files: give an empty folder as --out")

        in_the_way = sorted(filter(_is_part_of_dataset, visible))
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            self._earlier = dict(zip(in_the_way, pool.map(self._digest, in_the_way), strict=True))
        journal = {pair for entry in self._entries for pair in _read_json(store, entry).items()}
        foreign = [
            key
            for key, digest in self._earlier.items()
            if (key, digest) not in journal and key not in unjournalled
        ]
        if foreign:
            others = f", like {len(foreign) - 1:,} more," if foreign[1:] else ""
            raise UsageError(
                f"{store.location}/{foreign[0]}{others} was added or edited after the export, and "
                "is never replaced: choose another --out, or move it away"
            )
        if CONFIG_FILE in keys | unjournalled and not overwrite:
            raise UsageError(
                f"{store.location} holds an export: "
                "choose another --out, or replace it with --overwrite"
            )

    def clear(self) -> None:
        """Remove the earlier export."""
        self._journal(self._earlier)
        # The config goes first, so that no trainer takes what is left for a dataset.
        for key in sorted(self._earlier, key=lambda key: key != CONFIG_FILE):
            self._store.delete(key)

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write these files, in their order."""
        digests = {key: xxhash.xxh3_128_hexdigest(content) for key, content in files.items()}
        self._journal(digests)
        self._written.update(digests)
        for key, content in files.items():
            self._store.write(key, content)

    def compact_journal(self) -> None:
        superseded = [*self._entries]
        self._journal(self._written)
        for entry in superseded:
            self._store.delete(entry)

    def _journal(self, digests: Mapping[str, str]) -> None:
        entry = f"{_JOURNAL_FOLDER}/{uuid.uuid4().hex}"
        self._store.write(entry, json.dumps(digests).encode())
        self._entries.append(entry)

    def _digest(self, key: str) -> str:
        try:
            return xxhash.xxh3_128_hexdigest(self._store.read(key))
        except OSError as error:
            raise UsageError(
                f"Cannot check {self._store.location}/{key} ({error.strerror}): "
                "choose another --out"
            ) from None


def _is_part_of_dataset(key: str) -> bool:
    """A stranger among the photos or labels would be trained on, under the new class numbers."""
    return key in _LISTS or key.startswith((f"{IMAGES_FOLDER}/", f"{LABELS_FOLDER}/"))


def _version_1_keys(store: Store, stems: Collection[str]) -> set[str]:
    """Format version 1 kept no journal, so its files are known by their names alone."""
    about = _read_json(store, ABOUT_FILE)
    if about.get("format_version") != 1 or not isinstance(about.get("survey"), str):
        return set()
    if about.keys() == {"format_version", "survey"}:  # It was interrupted.
        names = [f"{stem}.{suffix}" for stem in stems for suffix in ("jpg", "png")]
        return {ABOUT_FILE, *_photo_keys(names)}
    if about.keys() != {"format_version", "survey", "model", "classes", "counts"}:
        return set()
    try:
        names = [str(image["file_name"]) for image in _read_json(store, COCO_FILE)["images"]]
        as_exported = len(names) == about["counts"]["photos"]
    except (KeyError, TypeError):
        return set()
    if not as_exported:
        return set()
    keys = {*_LISTS, *_photo_keys(names)}
    # It wrote groups only for photos with a turbine, so that file may be the user's own.
    groups = store.read(GROUPS_FILE).splitlines()[1:] if store.find(GROUPS_FILE) else []
    if not groups or not all(b"turbine " in line for line in groups):
        keys.remove(GROUPS_FILE)
    return keys


def _photo_keys(names: Iterable[str]) -> Iterable[str]:
    for name in names:
        if _ENDS_IN_DIGEST.fullmatch(stem := PurePosixPath(name).stem):
            yield from (f"{IMAGES_FOLDER}/{name}", f"{LABELS_FOLDER}/{stem}.txt")


def _read_json(store: Store, key: str) -> dict[str, Any]:
    """What is missing or damaged proves nothing, and so reads as empty."""
    try:
        content = json.loads(store.read(key))
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
