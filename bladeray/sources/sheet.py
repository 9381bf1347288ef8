"""A table as a spreadsheet saves it: CSV or .xlsx, title rows, blank rows, decimal commas."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from bladeray.errors import UsageError
from bladeray.sources.workbook import ZIP_SIGNATURE, worksheet_rows, worksheets
from bladeray.storage.location import read_file

MAX_SHEET_MB = 64
MAX_SHEET_ROWS = 2**20
"""As many as Excel holds."""

_LONGEST_LINE = 100_000
_OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11\xe0"
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "-9999"}


@dataclass(frozen=True, slots=True)
class SheetRow:
    origin: str
    line: int
    cells: dict[str, str]
    """By column, without the empty ones."""

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self.origin}, line {self.line}: {problem}")

    def number(self, column: str, lowest: float, highest: float) -> float | None:
        """The ranges in use end below 1,000, so a comma or a point is always the decimal one."""
        text = self.cells.get(column, "")
        plain = (
            unicodedata.normalize("NFKC", text).replace(",", ".").replace("−", "-").strip("'° m")
        )
        if re.sub(r"\.0+\Z", "", plain).lower() in _NO_VALUE:
            return None
        try:
            value = float(plain)
        except ValueError:
            raise self.error(f"{column} is {text!r}, which is not a plain number") from None
        if math.isnan(value) or not lowest <= value <= highest:
            raise self.error(f"{column} is {text}, outside {lowest:g} to {highest:g}")
        return value


class _Table(NamedTuple):
    """One way to read a file: a delimiter of a CSV file, or a sheet of a workbook."""

    name: str
    rows: Callable[[], Iterator[tuple[int, list[str]]]]
    """Each with its line."""


class _Header(NamedTuple):
    table: _Table
    line: int
    cells: list[str]
    places: dict[str, int]


def read_sheet(
    location: str | os.PathLike[str], columns: Mapping[str, Sequence[str]], required: str
) -> Iterator[SheetRow]:
    """Yield the rows below the header. `columns` gives each column's names, best first."""
    origin, content = os.fspath(location), read_file(location, MAX_SHEET_MB)
    if content.startswith(_OLD_EXCEL_SIGNATURE):
        raise UsageError(f"{origin} is an .xls file, or has a password: save it as .xlsx or CSV")
    if is_workbook := content.startswith(ZIP_SIGNATURE):
        sheets = worksheets(content, origin)
        tables = [_Table(each.title, partial(worksheet_rows, each, origin)) for each in sheets]
    else:
        tables = [_Table(each, partial(_csv_rows, content, each, origin)) for each in _DELIMITERS]

    headers = [*filter(None, (_header_of(table, columns, required) for table in tables))]
    if not headers:
        names = ", ".join(columns[required])
        raise UsageError(f"{origin} needs a header row with a {required} column (one of: {names})")
    header = max(headers, key=_merit)
    rivals = [each.table.name for each in headers if len(each.places) == len(header.places)]
    if is_workbook and len(rivals) > 1:
        raise UsageError(
            f"{origin} has such a table on the sheets {' and '.join(rivals)}. "
            "Hide all but one, or put them on one sheet with a site column"
        )
    keys = [*map(_key, header.cells)]
    for column, place in header.places.items():
        if keys.count(keys[place]) > 1:
            raise UsageError(f"{origin} has two {column} columns: remove one")
    return _rows_below(header, origin, is_workbook)


def _header_of(
    table: _Table, columns: Mapping[str, Sequence[str]], required: str
) -> _Header | None:
    candidates = (
        _Header(table, line, cells, places)
        for line, cells in islice(table.rows(), _HEADER_WITHIN_ROWS)
        if required in (places := _places(cells, columns))
    )
    return max(candidates, key=_merit, default=None)


def _merit(header: _Header) -> tuple[int, int]:
    """The header is the row, and the delimiter the one, that give the most known columns."""
    return len(header.places), len(header.cells)


def _rows_below(header: _Header, origin: str, is_workbook: bool) -> Iterator[SheetRow]:
    for line, cells in header.table.rows():
        if line > MAX_SHEET_ROWS:
            raise UsageError(f"{origin} has more than the limit of {MAX_SHEET_ROWS:,} rows")
        if line <= header.line or cells == header.cells or not any(map(str.strip, cells)):
            continue
        named = {name: cells[at].strip() for name, at in header.places.items() if at < len(cells)}
        row = SheetRow(origin, line, {name: cell for name, cell in named.items() if cell})
        if not is_workbook and any(map(str.strip, cells[len(header.cells) :])):
            raise row.error(
                f"there are {len(cells)} cells under {len(header.cells)} headings: "
                f"put quotes round any value that holds {header.table.name!r}"
            )
        if any("\n" in cell for cell in row.cells.values()):
            raise row.error("a cell runs over several lines: is a quote left open?")
        yield row


def _csv_rows(content: bytes, delimiter: str, origin: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(_lines(content, origin), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, cells) for cells in reader)
    except UnicodeDecodeError:
        raise UsageError(f"{origin} is not UTF-8 text: save it as “CSV UTF-8”") from None
    except csv.Error as error:
        raise UsageError(f"{origin} is not a valid CSV file: {error}") from None


def _lines(content: bytes, origin: str) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")
    while line := text.readline(_LONGEST_LINE + 1):
        if len(line) > _LONGEST_LINE:
            raise UsageError(f"{origin} has a line above the limit of {_LONGEST_LINE:,} characters")
        yield line


def _places(header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Where two columns go by the same names, the first gets the better."""
    unused = {_key(heading): at for at, heading in reversed([*enumerate(header)])}
    places = {}
    for column, names in columns.items():
        if key := next((key for key in map(_key, names) if key in unused), None):
            places[column] = unused.pop(key)
    return places


def _key(heading: str) -> str:
    """`Hub height (m)` and `hub_height_m` are one heading."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", heading)).lower()
