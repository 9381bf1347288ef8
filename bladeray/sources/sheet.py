"""A CSV file as a spreadsheet saves it: any delimiter, title rows, blank rows, decimal commas."""

import csv
import io
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bladeray.errors import UsageError
from bladeray.storage.location import read_file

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
        plain = text.replace(",", ".").replace("−", "-").strip("'° m")
        if re.sub(r"\.0+\Z", "", plain).lower() in _NO_VALUE:
            return None
        try:
            value = float(plain)
        except ValueError:
            raise self.error(f"{column} is {text!r}, which is not a plain number") from None
        if math.isnan(value) or not lowest <= value <= highest:
            raise self.error(f"{column} is {text}, outside {lowest:g} to {highest:g}")
        return value


def read_sheet(
    location: str | os.PathLike[str], columns: Mapping[str, Sequence[str]], required: str
) -> Iterator[SheetRow]:
    """Yield the rows below the header. `columns` gives each column's names, best first."""
    origin = os.fspath(location)
    try:
        text = read_file(location).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{origin} is not UTF-8 text: save it as “CSV UTF-8”") from None
    try:
        yield from _rows(text, origin, columns, required)
    except csv.Error as error:
        raise UsageError(f"{origin} is not a valid CSV file: {error}") from None


def _rows(
    text: str, origin: str, columns: Mapping[str, Sequence[str]], required: str
) -> Iterator[SheetRow]:
    # The header is the row, and the delimiter the one, that give the most known columns.
    candidates = [
        (delimiter, index, header, places)
        for delimiter in _DELIMITERS
        for index, header in zip(range(_HEADER_WITHIN_ROWS), _reader(text, delimiter), strict=False)
        if required in (places := _places(header, columns))
    ]
    if not candidates:
        names = ", ".join(columns[required])
        raise UsageError(f"{origin} needs a header row with a {required} column (one of: {names})")
    delimiter, header_index, header, places = max(
        candidates, key=lambda each: (len(each[3]), len(each[2]))
    )
    keys = [*map(_key, header)]
    for column, place in places.items():
        if keys.count(keys[place]) > 1:
            raise UsageError(f"{origin} has two {column} columns: remove one")

    reader = _reader(text, delimiter)
    for index, cells in enumerate(reader):
        if index <= header_index or cells == header or not any(map(str.strip, cells)):
            continue
        named = {name: cells[at].strip() for name, at in places.items() if at < len(cells)}
        row = SheetRow(
            origin, reader.line_num, {name: cell for name, cell in named.items() if cell}
        )
        if any(map(str.strip, cells[len(header) :])):
            raise row.error(
                f"there are {len(cells)} cells under {len(header)} headings: "
                f"put quotes round any value that holds {delimiter!r}"
            )
        if any("\n" in cell for cell in row.cells.values()):
            raise row.error("a cell runs over several lines: is a quote left open?")
        yield row


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)


def _places(header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    keys = [*map(_key, header)]
    places = {}
    for column, names in columns.items():
        if found := [keys.index(key) for key in map(_key, names) if key in keys]:
            places[column] = found[0]
    return places


def _key(heading: str) -> str:
    """`Hub height (m)` and `hub_height_m` are one heading."""
    return re.sub(r"[\W_]+", "", heading).lower()
