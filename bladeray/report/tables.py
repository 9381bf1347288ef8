"""Reading and writing tables, whose schemas follow from the types of their rows."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import Field, fields
from datetime import date, datetime
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter, ValidationError

from bladeray.errors import BladerayError
from bladeray.storage.store import Store

FORMAT_VERSION = 1
Row = TypeVar("Row")
"""One of the dataclasses in `report.rows`."""
Cells = dict[str, Any]
"""Values by the name of their column."""

_VERSION_KEY = b"bladeray_format_version"
_ARROW_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    bytes: pa.binary(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
}
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
_AFTER_SEMICOLON = re.compile(r';(?=[ "]*[=+\-@\t\r\n])')


def schema_of(row_type: type) -> pa.Schema:
    columns = {each.name: _arrow_type(each.type) for each in _columns(row_type)}
    return pa.schema(columns, metadata={_VERSION_KEY: str(FORMAT_VERSION)})


def csv_columns(row_type: type) -> list[str]:
    return [each.name for each in _columns(row_type) if each.metadata.get("in_csv", True)]


def fields_of(instance: Any) -> Cells:
    """Of a dataclass. `asdict` would copy every value, at ten times the cost."""
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}


def row_of(row_type: type[Row], cells: Mapping[str, Any]) -> Row:
    """From the values that the table has a column for, so that adding a column is enough."""
    names = row_type.__dataclass_fields__  # type: ignore[attr-defined]
    return row_type(**{name: cells[name] for name in names if name in cells})


def write_table(store: Store, key: str, row_type: type[Row], rows: Iterable[Row]) -> None:
    file = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist([*map(fields_of, rows)], schema_of(row_type)), file)
    store.write(key, file.getvalue().to_pybytes())


def read_arrow(store: Store, key: str) -> pa.Table:
    try:
        # An Arrow thread that frees these bytes while Python exits would abort the process.
        file = pq.ParquetFile(pa.BufferReader(store.read(key)), pre_buffer=False)
        table = file.read(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise BladerayError(f"Cannot read {store.location}/{key}: {error}") from None
    version = (table.schema.metadata or {}).get(_VERSION_KEY, b"none").decode()
    if version != str(FORMAT_VERSION):
        raise BladerayError(
            f"{store.location}/{key} has format version {version}, "
            f"and this bladeray reads version {FORMAT_VERSION}"
        )
    return table


def read_table(store: Store, key: str, row_type: type[Row]) -> list[Row]:
    table = read_arrow(store, key)
    try:
        return [*map(_adapter(row_type).validate_python, table.to_pylist())]
    except ValidationError as error:
        first = error.errors()[0]
        raise BladerayError(
            f"{store.location}/{key} is damaged in the column {first['loc'][0]} ({first['msg']}): "
            f"run `bladeray report {store.location}`"
        ) from None


def csv_lines(rows: Iterable[Cells], columns: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(row[name]) for name in columns] for row in rows)
    return text.getvalue()


def csv_file(columns: Sequence[str], lines: Iterable[str]) -> bytes:
    # Without the byte-order mark, Excel misreads everything but ASCII.
    return "".join([",".join(columns), "\r\n", *lines]).encode("utf-8-sig")


def write_csv(store: Store, key: str, columns: Sequence[str], lines: Iterable[str]) -> None:
    store.write(key, csv_file(columns, lines))


def _columns(row_type: type) -> list[Field[Any]]:
    """Inherited ones come last, for programs that read a CSV file by position."""
    return sorted(fields(row_type), key=lambda each: each.name not in row_type.__annotations__)


def _arrow_type(annotation: Any) -> pa.DataType:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None:
        return _ARROW_TYPES[annotation]
    if origin is Literal:
        return _arrow_type(type(arguments[0]))
    if origin is tuple:
        return pa.list_(_arrow_type(arguments[0]))
    (required,) = (each for each in arguments if each is not type(None))
    return _arrow_type(required)


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    if isinstance(value, list | tuple):
        value = " | ".join(value)
    if isinstance(value, str):
        # Where the list separator is a semicolon, Excel starts a new cell at each one.
        return _AFTER_SEMICOLON.sub(";'", f";{value}")[1:]
    return round(value, 3) if isinstance(value, float) else value
