"""The folder that a comparison is written to, and which files in it a comparison wrote.

Each file is its own proof, so a comparison that was killed leaves nothing in doubt. A page ends
in a digest of its name and content, and the sheet says exactly what the table does.
"""

import html
import re
from collections.abc import Collection, Sequence
from contextlib import suppress

import xxhash

from bladeray.errors import BladerayError, UsageError
from bladeray.report import paths, tables
from bladeray.report.pages.wording import turbine_name
from bladeray.report.rows import ChangeRow
from bladeray.storage.store import Store, StoreError

_TABLE_FILE, _SHEET_FILE = "changes.parquet", "changes.csv"

_SEALED = re.compile(rb"(.*)\n<!-- bladeray [0-9a-f]{32} -->\n", re.DOTALL)
_PAGE_OF_0_1_0 = re.compile(
    rb'<!doctype html>.*<p class="eyebrow">(<a [^\n]*)?Changes between two blade inspections</p>\n'
    rb"<h1>([^<]*)</h1>.*Made by bladeray 0\.1\.0\. .*</html>",
    re.DOTALL,
)


class ComparisonFolder:
    """Opening it changes nothing, and raises UsageError if a comparison would harm any file."""

    def __init__(self, store: Store, turbines: Collection[str | None]) -> None:
        self._store = store
        self._pages = {paths.INDEX_FILE, *map(paths.page_key, turbines)}
        foreign = [key for key in sorted(self._pages) if store.find(key) and not self._owns(key)]
        own_sheet = self._sheet_of_table()
        if own_sheet is None and store.find(_TABLE_FILE):
            foreign.append(_TABLE_FILE)
        if store.find(_SHEET_FILE) and self._read(_SHEET_FILE) != own_sheet:
            foreign.append(_SHEET_FILE)
        if foreign:
            others = f", like {len(foreign) - 1:,} more," if foreign[1:] else ""
            raise UsageError(
                f"{store.location}/{foreign[0]}{others} is not as a comparison wrote it, and is "
                "never replaced: give another --out, or move it away"
            )

    def write_page(self, key: str, page: bytes) -> None:
        self._store.write(key, _sealed(key, page))

    def write_changes(self, rows: Sequence[ChangeRow]) -> None:
        # Beside the new table, the earlier sheet would look as if someone had edited it.
        self._store.delete(_SHEET_FILE)
        tables.write_table(self._store, _TABLE_FILE, ChangeRow, rows)
        self._store.write(_SHEET_FILE, self._sheet_of_table() or b"")

    def remove_stale_pages(self) -> None:
        for key in {file.key for file in self._store.list(paths.PAGES_FOLDER)} - self._pages:
            if key.endswith(".html") and self._owns(key):
                self._store.delete(key)

    def _owns(self, page_key: str) -> bool:
        content = self._read(page_key)
        if sealed := _SEALED.fullmatch(content):
            return content == _sealed(page_key, sealed[1])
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

    def _read(self, key: str) -> bytes:
        """What cannot be read proves nothing, and so reads as empty."""
        with suppress(OSError):
            return self._store.read(key)
        return b""


def _sealed(key: str, page: bytes) -> bytes:
    digest = xxhash.xxh3_128_hexdigest(key.encode() + b"\n" + page)
    return page + f"\n<!-- bladeray {digest} -->\n".encode()
