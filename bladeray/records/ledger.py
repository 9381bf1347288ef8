"""The driver's list of files and what became of each. It is on disk, so memory stays flat."""

import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

from bladeray.errors import BladerayError
from bladeray.records.shards import FileStatus, ShardRange
from bladeray.report.record import PhotoStatus
from bladeray.sources.assignment.assigner import Assigner
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.file import SourceFile

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE files (
    path TEXT PRIMARY KEY, identity TEXT, size_bytes, file, refused,
    status, reason, provisional, digest, latitude, longitude, shard, start, length
);
CREATE TABLE placements (file_id INTEGER PRIMARY KEY, turbine TEXT, in_doubt, placement);
"""
_INSERT = """
INSERT OR IGNORE INTO files (path, identity, size_bytes, file, refused, status, reason)
VALUES (?, ?, ?, ?, ?, ?, ?)
"""
_SETTLE = """
UPDATE files SET status = ?3, reason = ?4, provisional = ?5, digest = ?6, latitude = ?7,
    longitude = ?8, shard = ?9, start = ?10, length = ?11
WHERE path = ?1 AND identity = ?2 AND (status IS NULL OR provisional)
"""
# Of identical files, the original is the best-placed one, and then the one with the plainest name.
_ROWS = """
SELECT path, status, reason, placement, digest, shard, start, length,
    CASE WHEN digest IS NULL THEN path ELSE first_value(path) OVER (
        PARTITION BY digest ORDER BY turbine IS NULL, in_doubt, length(path), path
    ) END
FROM files JOIN placements ON file_id = files.rowid
ORDER BY turbine IS NULL, turbine, path
"""


class CatalogueRow(NamedTuple):
    """One input file, as the report will show it."""

    path: str
    status: PhotoStatus
    reason: str | None
    placement: Placement
    body: ShardRange | None = None
    digest: str = ""
    """Of the file's bytes, where it has a body."""


class PendingFile(NamedTuple):
    size_bytes: int
    pickled: bytes


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(_SCHEMA)

    def add(self, files: Iterable[SourceFile]) -> None:
        repeats: Counter[str] = Counter()
        for listed in files:
            file = listed
            # An archive can hold two members of one name, and each must have its row.
            while not self._insert(file):
                repeats[listed.path] += 1
                file = replace(listed, path=f"{listed.path} ({repeats[listed.path] + 1})")

    def settle(self, records: Iterable[tuple[FileStatus, ShardRange]]) -> None:
        """Take note of records. One for a file that has changed or gone is passed over."""
        self._database.executemany(
            _SETTLE, ((*file_status, *place) for file_status, place in records)
        )

    def reopen(self, path: str) -> None:
        self._database.execute("UPDATE files SET status = NULL WHERE path = ?", (path,))

    def lacks(self, path: str) -> bool:
        return not self._database.execute("SELECT 1 FROM files WHERE path = ?", (path,)).fetchone()

    def files(self) -> Iterator[SourceFile]:
        return self._unpickled("ORDER BY rowid")

    def provisional_files(self) -> Iterator[SourceFile]:
        return self._unpickled("WHERE provisional")

    def some_photos(self, count: int) -> Iterator[SourceFile]:
        return self._unpickled(f"WHERE NOT refused ORDER BY random() LIMIT {count:d}")

    def pending(self, limit: int) -> list[PendingFile]:
        query = "SELECT size_bytes, file FROM files WHERE status IS NULL ORDER BY rowid LIMIT ?"
        return [*map(PendingFile._make, self._database.execute(query, (limit,)))]

    def pending_count(self) -> int:
        query = "SELECT count(*) FROM files WHERE status IS NULL"
        return self._database.execute(query).fetchone()[0]

    def shards_in_use(self) -> set[str]:
        return {shard for (shard,) in self._database.execute("SELECT DISTINCT shard FROM files")}

    def rows(self, assigner: Assigner) -> Iterator[CatalogueRow]:
        """Place every file on the farm, and yield them turbine by turbine, with copies marked."""
        self._database.execute("DELETE FROM placements")
        self._database.executemany(
            "INSERT INTO placements VALUES (?, ?, ?, ?)", self._placements(assigner)
        )
        for path, status, reason, pickled, digest, *place, original in self._database.execute(
            _ROWS
        ):
            placement = pickle.loads(pickled)
            if original != path:
                yield CatalogueRow(path, "duplicate", f"the same bytes as {original}", placement)
            elif place[-1]:
                yield CatalogueRow(
                    path, status, reason, placement, ShardRange(*place), digest.hex()
                )
            else:
                yield CatalogueRow(path, status, reason, placement)

    def _placements(self, assigner: Assigner) -> Iterator[tuple[object, ...]]:
        query = "SELECT rowid, path, latitude, longitude FROM files"
        for file_id, path, latitude, longitude in self._database.execute(query):
            is_located = latitude is not None and longitude is not None
            placement = assigner.place(path, (latitude, longitude) if is_located else None)
            yield file_id, placement.turbine, bool(placement.conflict), pickle.dumps(placement)

    def _insert(self, file: SourceFile) -> bool:
        cursor = self._database.execute(
            _INSERT,
            (
                file.path,
                file.identity,
                min(file.size_bytes, 2**62),
                pickle.dumps(file),
                file.refusal is not None,
                *(file.refusal or (None, None)),
            ),
        )
        return cursor.rowcount == 1

    def _unpickled(self, clause: str) -> Iterator[SourceFile]:
        for (pickled,) in self._database.execute(f"SELECT file FROM files {clause}"):
            yield pickle.loads(pickled)


@contextmanager
def open_ledger() -> Iterator[Ledger]:
    try:
        # An empty name is a temporary file that goes when the process does, however it ends.
        with closing(sqlite3.connect("")) as database:
            yield Ledger(database)
    except sqlite3.OperationalError as error:
        raise BladerayError(f"Cannot keep the list of files in TMPDIR: {error}") from error
