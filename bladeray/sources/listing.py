"""The photos of a survey: a folder or prefix, or one zip, tar or photo."""

import itertools
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from bladeray.errors import BladerayError
from bladeray.sources.containers import members_of, read_member
from bladeray.sources.file import Refusal, SourceFile
from bladeray.sources.kinds import CONTAINER_SUFFIXES, litter_start, refusal_of, suffix_of
from bladeray.storage.location import key_below, open_store, split_location
from bladeray.storage.lookahead import map_ahead
from bladeray.storage.store import Store, StoredFile

_CONTAINERS_AT_ONCE = 8


@dataclass(frozen=True)
class Source:
    store: Store
    only: StoredFile | None = None
    """Set where SOURCE names a single file."""

    @property
    def location(self) -> str:
        root = self.store.location
        return f"{root.rstrip('/')}/{self.only.key}" if self.only else root

    def files(self, leave_out: str | None = None) -> Iterator[SourceFile]:
        """Yield every file, with zips and tars as folders, except those at `leave_out`."""
        inner = key_below(self.store.location, leave_out) if leave_out else None
        excluded = (f"{inner}/",) if inner else ()
        stored = [self.only] if self.only else self.store.list()
        wanted = (file for file in stored if not file.key.startswith(excluded))
        with ThreadPoolExecutor(_CONTAINERS_AT_ONCE) as pool:
            for are_containers, run in itertools.groupby(wanted, _is_container):
                if are_containers:
                    for members in map_ahead(pool, self._members, run, _CONTAINERS_AT_ONCE):
                        yield from members
                else:
                    yield from map(_loose_file, run)

    def read(self, file: SourceFile) -> bytes:
        """Raises OSError or UnreadablePhotoError about the file, StoreError about the store."""
        if file.span:
            return read_member(self.store, file, *file.span)
        return self.store.read(file.key)

    def _members(self, stored: StoredFile) -> list[SourceFile]:
        container = _loose_file(stored)
        members = members_of(self.store, container)
        if not self.only:
            return members
        return [
            replace(each, path=each.path.removeprefix(f"{container.path}/")) for each in members
        ]


def open_source(location: str | os.PathLike[str]) -> Source:
    """Raises BladerayError unless there is something to survey."""
    store = open_store(location)
    if next(store.list(), None):
        return Source(store)
    is_whole_bucket = store.location.startswith("s3://") and store.location.count("/") == 2
    if not is_whole_bucket:
        parent, name = split_location(store.location)
        if only := parent.find(name):
            return Source(parent, only)
    raise BladerayError(f"There are no files in {store.location}: it is empty or does not exist")


def _is_container(file: StoredFile) -> bool:
    is_sound = not file.problem and litter_start(file.key) is None
    return suffix_of(file.key) in CONTAINER_SUFFIXES and is_sound


def _loose_file(stored: StoredFile) -> SourceFile:
    # A name on disk need not be valid Unicode, as a table's text must be.
    path = stored.key.encode(errors="surrogateescape").decode(errors="backslashreplace")
    refusal = refusal_of(path, stored.size_bytes)
    # Whatever its name, an entry that cannot be opened may be a folder of photos.
    if stored.problem and litter_start(path) is None:
        refusal = Refusal("unreadable", stored.problem)
    return SourceFile(path, stored.key, stored.size_bytes, stored.version, refusal=refusal)
