"""A tar has no index, so a survey keeps the one that it made of each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgpack
import xxhash

from bladeray.sources.file import SourceFile
from bladeray.storage.store import Store


class TarEntry(NamedTuple):
    name: str
    header_offset: int
    span: tuple[int, int] | None
    """The start and length of its content. None where it is not a regular file."""


@dataclass(frozen=True)
class TarIndexes:
    """Only a cache: an index that is missing, damaged or of another version is made again."""

    store: Store
    folder: str
    renews_all: bool = False

    def read(self, tar: SourceFile) -> list[TarEntry] | None:
        if not self.renews_all:
            with suppress(OSError, ValueError, TypeError):
                identity, entries = msgpack.unpackb(self.store.read(self._key(tar)), use_list=False)
                if identity == tar.identity:
                    return [TarEntry(*each) for each in entries]
        return None

    def write(self, tar: SourceFile, entries: Sequence[TarEntry]) -> None:
        self.store.write(self._key(tar), msgpack.packb((tar.identity, entries)))

    def _key(self, tar: SourceFile) -> str:
        return f"{self.folder}/{xxhash.xxh3_128_hexdigest(tar.path.encode())}"
