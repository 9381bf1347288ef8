"""Per-photo records, committed in files that are written once.

A shard is the length of its index, the index, and then the records' bodies. Resuming reads only
the indexes, and a turbine's report reads only the ranges that hold its photos.
"""

import struct
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import msgpack
from pydantic import TypeAdapter

from bladeray.inspection.result import Inspection
from bladeray.records.lease import RECORDS_FOLDER
from bladeray.report.record import PhotoStatus
from bladeray.storage.lookahead import map_ahead
from bladeray.storage.store import Store, StoredFile

SHARDS_FOLDER = f"{RECORDS_FOLDER}/shards"
REQUESTS_AT_ONCE = 16

_INDEX_LENGTH = struct.Struct("<Q")
_FIRST_READ_BYTES = 64 * 1024
_INSPECTION = TypeAdapter(Inspection)


class FileStatus(NamedTuple):
    """What became of one version of one file: all that bookkeeping needs."""

    path: str
    identity: str
    status: PhotoStatus
    reason: str | None = None
    provisional: bool = False
    """The cause may lie outside the file, so the next run tries it again."""
    digest: bytes | None = None
    latitude: float | None = None
    longitude: float | None = None


class FileResult(NamedTuple):
    file_status: FileStatus
    body: bytes = b""


class ShardRange(NamedTuple):
    shard: str
    start: int
    length: int


def pack_body(inspection: Inspection, evidence: bytes) -> bytes:
    return msgpack.packb((_INSPECTION.dump_json(inspection), evidence))


def unpack_body(body: bytes) -> tuple[Inspection, bytes]:
    inspection, evidence = msgpack.unpackb(body)
    return _INSPECTION.validate_json(inspection), evidence


def write_shard(
    store: Store, work_key: str, outcomes: Sequence[FileResult]
) -> list[tuple[FileStatus, ShardRange]]:
    key = f"{SHARDS_FOLDER}/{work_key}/{uuid.uuid4().hex}"
    entries = [(outcome.file_status, len(outcome.body)) for outcome in outcomes]
    index = msgpack.packb(entries)
    bodies = (outcome.body for outcome in outcomes)
    store.write(key, b"".join([_INDEX_LENGTH.pack(len(index)), index, *bodies]))
    return _located(key, len(index), entries)


def has_work_key(shard: str, work_key: str) -> bool:
    """Release 0.1.0 added its version to the key."""
    return shard.startswith((f"{SHARDS_FOLDER}/{work_key}/", f"{SHARDS_FOLDER}/{work_key}-"))


def read_indexes(store: Store) -> Iterator[tuple[FileStatus, ShardRange]]:
    """Yield all that was committed, with whatever settings."""
    shards = store.list(SHARDS_FOLDER)
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for index in map_ahead(pool, lambda each: _index_of(store, each), shards, REQUESTS_AT_ONCE):
            yield from index


def read_bodies(store: Store, places: Sequence[ShardRange]) -> dict[ShardRange, bytes]:
    """One request for each run of neighbours. What lies between runs is other turbines'."""
    runs: list[list[ShardRange]] = []
    for place in sorted(places):
        last = runs[-1][-1] if runs else None
        is_next = last and last.shard == place.shard
        if last and is_next and place.start - last.start - last.length <= place.length // 4:
            runs[-1].append(place)
        else:
            runs.append([place])

    def read(run: list[ShardRange]) -> dict[ShardRange, bytes]:
        first, last = run[0], run[-1]
        content = store.read(first.shard, first.start, last.start + last.length - first.start)
        return {each: content[(at := each.start - first.start) : at + each.length] for each in run}

    bodies: dict[ShardRange, bytes] = {}
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for some in pool.map(read, runs):
            bodies |= some
    return bodies


def _index_of(store: Store, shard: StoredFile) -> list[tuple[FileStatus, ShardRange]]:
    """A shard that was cut short counts as absent, and its photos are inspected again."""
    head = store.read(shard.key, 0, _FIRST_READ_BYTES)
    try:
        (length,) = _INDEX_LENGTH.unpack_from(head)
        end = min(_INDEX_LENGTH.size + length, shard.size_bytes)
        if end > len(head):
            head += store.read(shard.key, len(head), end - len(head))
        entries = msgpack.unpackb(head[_INDEX_LENGTH.size : end])
        index = _located(
            shard.key, length, [(FileStatus(*fields), size) for fields, size in entries]
        )
    except (struct.error, ValueError, TypeError):
        return []
    return [each for each in index if each[1].start + each[1].length <= shard.size_bytes]


def _located(
    key: str, index_bytes: int, entries: Sequence[tuple[FileStatus, int]]
) -> list[tuple[FileStatus, ShardRange]]:
    start, located = _INDEX_LENGTH.size + index_bytes, []
    for file_status, length in entries:
        located.append((file_status, ShardRange(key, start, length)))
        start += length
    return located
