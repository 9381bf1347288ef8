"""The driver's list of files and what became of each. It is on disk, so memory stays flat."""

import itertools
import pickle
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from bladeray.errors import BladerayError
from bladeray.records.copies import Copy, originals_of
from bladeray.records.shards import FileStatus, ShardRange, has_work_key
from bladeray.report.record import KEPT_RESULT, PhotoStatus
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.file import SourceFile

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE files (
    path TEXT PRIMARY KEY, identity TEXT, size_bytes, file, refused,
    status, reason, provisional, digest, latitude, longitude, shard, start, length,
    kept_because, kept_placement
);
CREATE TABLE earlier (
    path TEXT, identity TEXT, status, reason, provisional, digest, latitude, longitude,
    shard, start, length, standing DEFAULT 0, placement
);
CREATE INDEX earlier_by_path ON earlier (path);
CREATE TABLE placements (file_id INTEGER PRIMARY KEY, turbine TEXT, placement, original);
"""
_RECORD = (
    "path, identity, status, reason, provisional, digest, latitude, longitude, shard, start, length"
)
_REPORTED, _NEWER = 1, 2
"""An earlier record's `standing`. With 0 it has been superseded or forgotten."""
_INSERT = """
INSERT OR IGNORE INTO files (path, identity, size_bytes, file, refused, status, reason)
VALUES (?, ?, ?, ?, ?, ?, ?)
"""
_SETTLE = """
UPDATE files SET status = ?3, reason = ?4, provisional = ?5, digest = ?6, latitude = ?7,
    longitude = ?8, shard = ?9, start = ?10, length = ?11
WHERE path = ?1 AND identity = ?2 AND (status IS NULL OR provisional)
"""
_DROP_UNNEEDED = """
DELETE FROM earlier
WHERE NOT length OR path IN (SELECT path FROM files WHERE status != 'unreadable')
"""
_TOUCHED = """
SELECT files.file, earlier.* FROM files JOIN earlier USING (path)
WHERE files.status IS NULL AND earlier.identity LIKE size_bytes || ':%'
"""
# Beside max(), SQLite takes the other columns from the row that has the maximum.
_LOST = """
SELECT earlier.*, max(standing), coalesce(files.reason, 'it is missing from the source') AS cause
FROM earlier LEFT JOIN files USING (path)
WHERE standing AND coalesce(files.status, 'unreadable') = 'unreadable' GROUP BY path
"""
_KEEP = f"""
INSERT INTO files ({_RECORD}, kept_because, kept_placement)
SELECT {_RECORD}, cause, placement FROM lost WHERE true
ON CONFLICT (path) DO UPDATE SET
    (status, digest, latitude, longitude, shard, start, length, kept_because, kept_placement) = (
        excluded.status, excluded.digest, excluded.latitude, excluded.longitude, excluded.shard,
        excluded.start, excluded.length, excluded.kept_because, excluded.kept_placement
    )
"""
_COPIES = """
SELECT digest, file_id, path, placement, kept_because IS NOT NULL
FROM files JOIN placements ON file_id = files.rowid
WHERE digest IN (SELECT digest FROM files GROUP BY digest HAVING count(digest) > 1) ORDER BY digest
"""
_ROWS = """
SELECT path, status, reason, placement, digest, kept_because, original, shard, start, length
FROM files JOIN placements ON file_id = files.rowid
ORDER BY turbine IS NULL, turbine, path
"""
_ALSO_FILED = "the same photo is also filed as "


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


class FileToPlace(NamedTuple):
    id: int
    path: str
    status: PhotoStatus
    reason: str | None
    position: tuple[float, float] | None
    kept: Placement | None
    """Where the last run had it, if it is now missing or unreadable."""


class TouchedFile(NamedTuple):
    """A file with the path and size of an earlier record, and another time or ETag."""

    file: SourceFile
    status: FileStatus
    body: ShardRange


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._spare_shards: set[str] = set()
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

    def recall(
        self, records: Iterable[tuple[FileStatus, ShardRange]], work_key: str
    ) -> tuple[int, int]:
        """Settle what earlier runs finished with `work_key`, and set other results aside.

        Returns how many paths have a record, and how many of their files are unchanged.
        """
        execute = self._database.execute
        self._database.executemany(
            f"INSERT INTO earlier ({_RECORD}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((*file_status, *place) for file_status, place in records),
        )
        earlier = map(_record, execute(f"SELECT {_RECORD} FROM earlier"))
        self.settle(each for each in earlier if has_work_key(each[1].shard, work_key))
        count = "SELECT count(DISTINCT path) FROM earlier"
        (recorded,) = execute(count).fetchone()
        (unchanged,) = execute(f"{count} JOIN files USING (path, identity)").fetchone()
        execute(_DROP_UNNEEDED)
        return recorded, unchanged

    def note_reported(self, rows: Iterable[CatalogueRow], shards: Collection[str] | None) -> None:
        """Mark the results set aside that are in the last catalogue, or newer than its `shards`."""
        execute = self._database.execute
        if not (holding := {shard for (shard,) in execute("SELECT DISTINCT shard FROM earlier")}):
            return
        self._database.executemany(
            f"UPDATE earlier SET standing = {_REPORTED}, placement = ? "
            "WHERE path = ? AND shard = ? AND start = ? AND length = ?",
            (
                (pickle.dumps(_without_copy_note(row.placement)), row.path, *row.body)
                for row in rows
                if row.body and row.body.shard in holding
            ),
        )
        newer = set() if shards is None else holding.difference(shards)
        execute("CREATE TABLE newer (shard)")
        self._database.executemany("INSERT INTO newer VALUES (?)", zip(newer))
        execute(f"UPDATE earlier SET standing = {_NEWER} WHERE shard IN newer")

    def touched_files(self, work_key: str) -> Iterator[TouchedFile]:
        for pickled, *record in self._database.execute(_TOUCHED):
            file_status, body = _record(record)
            if has_work_key(body.shard, work_key):
                yield TouchedFile(pickle.loads(pickled), file_status, body)

    def lost_count(self) -> int:
        """Photos with an earlier result, which are now missing or unreadable."""
        return self._database.execute(f"SELECT count(*) FROM ({_LOST})").fetchone()[0]

    def keep_lost(self) -> None:
        """Give those photos their earlier results back. Call it once nothing is pending."""
        execute = self._database.execute
        execute(f"CREATE TABLE lost AS {_LOST}")
        # With these, neither a damaged file nor a duplicate that returns is inspected again.
        spare = execute(
            "SELECT shard FROM files WHERE path IN (SELECT path FROM lost) "
            "UNION SELECT shard FROM earlier WHERE digest IN (SELECT digest FROM lost)"
        )
        self._spare_shards = {shard for (shard,) in spare}
        execute(_KEEP)

    def kept_by_turbine(self) -> dict[str | None, int]:
        query = """
        SELECT turbine, count(*) FROM files JOIN placements ON file_id = files.rowid
        WHERE kept_because IS NOT NULL GROUP BY turbine
        """
        return dict(self._database.execute(query).fetchall())

    def photo_count(self) -> int:
        return self._database.execute("SELECT count(*) FROM files WHERE NOT refused").fetchone()[0]

    def files(self) -> Iterator[SourceFile]:
        return self._unpickled("ORDER BY rowid")

    def pending_files(self) -> Iterator[SourceFile]:
        return self._unpickled("WHERE status IS NULL ORDER BY rowid")

    def same_sized_files(self) -> Iterator[SourceFile]:
        """The photos that are as large as another, where one of them is pending."""
        return self._unpickled(
            "WHERE NOT refused AND size_bytes IN (SELECT size_bytes FROM files "
            "GROUP BY size_bytes HAVING count(*) > max(1, count(status)))"
        )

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
        shards = {shard for (shard,) in self._database.execute("SELECT DISTINCT shard FROM files")}
        return {*filter(None, shards | self._spare_shards)}

    def files_to_place(self) -> Iterator[FileToPlace]:
        query = "SELECT rowid, path, status, reason, latitude, longitude, kept_placement FROM files"
        for *columns, latitude, longitude, kept in self._database.execute(query):
            position = None if None in (latitude, longitude) else (latitude, longitude)
            yield FileToPlace._make((*columns, position, kept and pickle.loads(kept)))

    def place(self, placements: Iterable[tuple[int, Placement]]) -> list[tuple[str, ...]]:
        """Each comes with its file's id. Returns the paths of photos that turbines share."""
        self._database.executemany(
            "INSERT INTO placements VALUES (?, ?, ?, NULL)",
            ((file_id, at.key, pickle.dumps(at)) for file_id, at in placements),
        )
        # Read from a copy, since marking changes the tables that it came from.
        self._database.execute(f"CREATE TABLE copies AS {_COPIES}")
        rows, shared = self._database.execute("SELECT * FROM copies ORDER BY rowid"), []
        for _, same in itertools.groupby(rows, lambda row: row[0]):
            copies = [Copy(row[1], row[2], pickle.loads(row[3]), row[4]) for row in same]
            originals = originals_of(copies)
            self._mark_copies(copies, originals)
            if len(originals) > 1:
                shared.append(tuple(each.path for each in originals.values()))
        return shared

    def rows(self) -> Iterator[CatalogueRow]:
        """The files as they were placed, turbine by turbine."""
        for row in self._database.execute(_ROWS):
            path, status, reason, pickled, digest, kept_because, original, *place = row
            placement = pickle.loads(pickled)
            if kept_because:
                reason = KEPT_RESULT + kept_because
            if original:
                yield CatalogueRow(path, "duplicate", f"the same bytes as {original}", placement)
            elif place[-1]:
                yield CatalogueRow(
                    path, status, reason, placement, ShardRange(*place), digest.hex()
                )
            else:
                yield CatalogueRow(path, status, reason, placement)

    def _mark_copies(self, copies: Sequence[Copy], originals: dict[str | None, Copy]) -> None:
        execute = self._database.execute
        for copy in copies:
            original = originals.get(copy.placement.key) or next(iter(originals.values()))
            if copy is original:
                other = next((each for each in originals.values() if each is not copy), None)
                if other and not copy.placement.conflict:
                    noted = replace(copy.placement, conflict=_ALSO_FILED + other.path)
                    query = "UPDATE placements SET placement = ? WHERE file_id = ?"
                    execute(query, (pickle.dumps(noted), copy.file_id))
            elif copy.is_kept:  # Its turbine has the photo under another name, so nothing is lost.
                execute("DELETE FROM files WHERE rowid = ? AND file IS NULL", (copy.file_id,))
                execute(
                    "UPDATE files SET status = 'unreadable', length = 0, kept_because = NULL "
                    "WHERE rowid = ?",
                    (copy.file_id,),
                )
            else:
                query = "UPDATE placements SET original = ? WHERE file_id = ?"
                execute(query, (original.path, copy.file_id))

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


def _record(columns: Sequence[Any]) -> tuple[FileStatus, ShardRange]:
    return FileStatus(*columns[:8]), ShardRange(*columns[8:11])


def _without_copy_note(placement: Placement) -> Placement:
    is_noted = (placement.conflict or "").startswith(_ALSO_FILED)
    return replace(placement, conflict=None) if is_noted else placement


@contextmanager
def open_ledger() -> Iterator[Ledger]:
    try:
        # An empty name is a temporary file that goes when the process does, however it ends.
        with closing(sqlite3.connect("")) as database:
            yield Ledger(database)
    except sqlite3.OperationalError as error:
        raise BladerayError(f"Cannot keep the list of files in TMPDIR: {error}") from error
