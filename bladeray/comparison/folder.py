"""The folder that a comparison is written to, and which files in it a comparison wrote.

Each file is its own proof, so a comparison that was killed leaves nothing in doubt. A page ends
in a digest of its name and content, and the sheet says exactly what the table does.
"""

import html
import re
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from itertools import islice

import xxhash

from bladeray.comparison.rows import ChangeRow
from bladeray.errors import BladerayError, UsageError
from bladeray.report import paths, tables
from bladeray.report.pages.wording import turbine_name
from bladeray.storage.store import Store, StoreError

_TABLE_FILE, _SHEET_FILE = "changes.parquet", "changes.csv"
_PAGES_AT_ONCE = 256
_TRACKS_FOLDER = "tracks"
_TRACK_PAGE = re.compile(rf"{_TRACKS_FOLDER}/T-[0-9A-F]{{12}}\.html")

_SEAL = re.compile(rb"\n<!-- bladeray [0-9a-f]{32} -->\n")
_SEAL_BYTES = 52
_PAGE_OF_0_1_0 = re.compile(
    rb'<!doctype html>.*<p class="eyebrow">(<a [^\n]*)?Changes between two blade inspections</p>\n'
    rb"<h1>([^<]*)</h1>.*Made by bladeray 0\.1\.0\. .*</html>",
    re.DOTALL,
)


class ComparisonFolder:
    """Opening it changes nothing, and raises UsageError if a comparison would harm any file."""

    def __init__(self, store: Store, turbines: Collection[str | None], pool: Executor) -> None:
        self._store, self._pool = store, pool
        # Which tracks there will be is not known yet, so any page with such a name is in the way.
        tracks = {e.key for e in store.list(_TRACKS_FOLDER) if _TRACK_PAGE.fullmatch(e.key)}
        needed = {paths.INDEX_FILE, *map(paths.page_key, turbines), *tracks}
        there = {e.key for e in store.list(paths.PAGES_FOLDER) if e.key.endswith(".html")}
        there |= tracks | {key for key in needed - there - tracks if store.find(key)}
        owned = zip(there, pool.map(self._owns, there), strict=True)
        self._stale = {key for key, own in owned if own}
        foreign = sorted(needed & there - self._stale)
        own_sheet = self._sheet_of_table()
        if own_sheet is None and store.find(_TABLE_FILE):
            foreign.append(_TABLE_FILE)
        if store.find(_SHEET_FILE) and (not own_sheet or self._read(_SHEET_FILE) != own_sheet):
            foreign.append(_SHEET_FILE)
        if foreign:
            others = f", like {len(foreign) - 1:,} more," if foreign[1:] else ""
            raise UsageError(
                f"{store.location}/{foreign[0]}{others} is not as a comparison wrote it, and is "
                "never replaced: give another --out, or move it away"
            )

    def write_pages(self, pages: Iterable[tuple[str, bytes]]) -> None:
        def write(page: tuple[str, bytes]) -> str:
            self._store.write_unsynced(page[0], _sealed(*page))
            return page[0]

        # Rendering and writing in turns spares the threads from contending for the interpreter.
        pages = iter(pages)
        while batch := [*islice(pages, _PAGES_AT_ONCE)]:
            self._stale.difference_update(self._pool.map(write, batch))

    def write_changes(self, rows: Sequence[ChangeRow]) -> None:
        # Beside the new table, the earlier sheet would look as if someone had edited it.
        self._store.delete(_SHEET_FILE)
        tables.write_table(self._store, _TABLE_FILE, ChangeRow, rows)
        self._store.write(_SHEET_FILE, self._sheet_of_table() or b"")

    def remove_stale_pages(self) -> None:
        """Those of an earlier comparison that have not been written again."""
        list(self._pool.map(self._store.delete, self._stale))

    def _owns(self, page_key: str) -> bool:
        if (content := self._read(page_key)) is None:
            return False
        if not content.strip(b"\0"):  # As a power cut leaves a page that was not yet on the disk.
            return True
        if _SEAL.fullmatch(content[-_SEAL_BYTES:]):
            return content == _sealed(page_key, content[:-_SEAL_BYTES])
        # Release 0.1.0 sealed nothing. Its heading tells a page from a copy under another name.
        if not (page := _PAGE_OF_0_1_0.fullmatch(content)):
            return False
        if not page[1]:
            return page_key == paths.INDEX_FILE
        name = html.unescape(page[2].decode(errors="replace"))
        turbines = [name, None] if name == turbine_name(None) else [name]
        return page_key in map(paths.page_key, turbines)

    def _sheet_of_table(self) -> bytes | None:
        """The sheet that goes with the table, or None unless that is a comparison's."""
        try:
            table = tables.read_arrow(self._store, _TABLE_FILE)
        except StoreError:
            raise
        except BladerayError:
            return None
        columns = table.column_names
        if columns != tables.schema_of(ChangeRow).names[: len(columns)]:
            return None
        return tables.csv_file(columns, [tables.csv_lines(table.to_pylist(), columns)])

    def _read(self, key: str) -> bytes | None:
        with suppress(OSError):
            return self._store.read(key)
        return None


def track_key(track_id: str) -> str:
    return f"{_TRACKS_FOLDER}/{track_id}.html"


def _sealed(key: str, page: bytes) -> bytes:
    digest = xxhash.xxh3_128_hexdigest(key.encode() + b"\n" + page)
    return page + f"\n<!-- bladeray {digest} -->\n".encode()
