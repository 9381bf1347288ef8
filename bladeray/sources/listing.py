"""The photos of a survey: a folder or prefix, or one zip, tar or photo."""

import itertools
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from bladeray.errors import BladerayError
from bladeray.sources.containers import members_of, read_member
from bladeray.sources.file import Refusal, SourceFile
from bladeray.sources.kinds import CONTAINER_SUFFIXES, litter_start, refusal_of, suffix_of
from bladeray.sources.tar_index import TarIndexes
from bladeray.sources.zip_names import check_encoding
from bladeray.storage.location import key_below, open_store, split_location
from bladeray.storage.lookahead import map_ahead
from bladeray.storage.store import Store, StoredFile

_CONTAINERS_AT_ONCE = 8


@dataclass(frozen=True)
class Source:
    store: Store
    only: StoredFile | None = None
    """Set where SOURCE names a single file."""
    zip_encoding: str | None = None

    @property
    def location(self) -> str:
        root = self.store.location
        return f"{root.rstrip('/')}/{self.only.key}" if self.only else root

    def files(
        self, leave_out: str | None = None, tar_indexes: TarIndexes | None = None
    ) -> Iterator[SourceFile]:
        """Yield every file, with zips and tars as folders, except those at `leave_out`."""
        inner = key_below(self.store.location, leave_out) if leave_out else None
        excluded = (f"{inner}/",) if inner else ()
        stored = [self.only] if self.only else self.store.list()
        wanted = (file for file in stored if not file.key.startswith(excluded))
        listed = partial(self._members, tar_indexes=tar_indexes)
        with ThreadPoolExecutor(_CONTAINERS_AT_ONCE) as pool:
            for are_containers, run in itertools.groupby(wanted, _is_container):
                if are_containers:
                    for members in map_ahead(pool, listed, run, _CONTAINERS_AT_ONCE):
                        yield from members
                else:
                    yield from map(_loose_file, run)

    def read(self, file: SourceFile) -> bytes:
        """Raises OSError or UnreadablePhotoError about the file, StoreError about the store."""
        if file.span:
            return read_member(self.store, file, *file.span)
        return self.store.read(file.key)

    def read_start(self, file: SourceFile, length: int) -> bytes:
        """At least `length` bytes, if it has that many. A member of an archive is read whole."""
        return self.read(file) if file.span else self.store.read(file.key, 0, length)

    def _members(self, stored: StoredFile, tar_indexes: TarIndexes | None) -> list[SourceFile]:
        container = _loose_file(stored)
        members = members_of(self.store, container, self.zip_encoding, tar_indexes)
        members = [*map(_unless_stored_report, members)]
        if not self.only:
            return members
        return [
            replace(each, path=each.path.removeprefix(f"{container.path}/")) for each in members
        ]


def open_source(location: str | os.PathLike[str], zip_encoding: str | None = None) -> Source:
    """Raises BladerayError unless there is something to survey."""
    store, zip_encoding = open_store(location), zip_encoding and check_encoding(zip_encoding)
    if next(store.list(), None):
        return Source(store, None, zip_encoding)
    is_whole_bucket = store.location.startswith("s3://") and store.location.count("/") == 2
    if not is_whole_bucket:
        parent, name = split_location(store.location)
        if only := parent.find(name):
            return Source(parent, only, zip_encoding)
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
    file = SourceFile(path, stored.key, stored.size_bytes, stored.version, refusal=refusal)
    return _unless_stored_report(file)


def _unless_stored_report(file: SourceFile) -> SourceFile:
    """An earlier report's records have no extensions, and would each be opened as a photo."""
    is_record = "/_records/" in f"/{file.path}" and not suffix_of(file.path)
    return replace(file, refusal=Refusal("skipped", "part of a report")) if is_record else file
