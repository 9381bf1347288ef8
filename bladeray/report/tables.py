"""The declared schema of each table, and reading and writing them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bladeray.errors import BladerayError
from bladeray.storage.store import Store

FORMAT_VERSION = 1
Row = dict[str, Any]

_VERSION_KEY = b"bladeray_format_version"
_TEXT, _NUMBER, _COUNT, _FLAG = pa.string(), pa.float64(), pa.int64(), pa.bool_()
_BOX = pa.list_(_NUMBER)
_BOXES = pa.list_(_BOX)
_POINTS = pa.list_(pa.list_(_NUMBER))


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns, metadata={_VERSION_KEY: str(FORMAT_VERSION)})


PHOTOS = _schema(
    path=_TEXT,
    turbine=_TEXT,
    blade=_TEXT,
    side=_TEXT,
    status=_TEXT,
    reason=_TEXT,
    width_px=_COUNT,
    height_px=_COUNT,
    taken_at=pa.timestamp("us"),
    latitude=_NUMBER,
    longitude=_NUMBER,
    blades_px=_BOXES,
    tiles_px=_BOXES,
    findings=_COUNT,
    assigned_by=_TEXT,
    conflict=_TEXT,
    fault=_TEXT,
    blur=_NUMBER,
    mm_per_px=_NUMBER,
    radius_from_m=_NUMBER,
    radius_to_m=_NUMBER,
)
FINDINGS = _schema(
    path=_TEXT,
    turbine=_TEXT,
    label=_TEXT,
    confidence=_NUMBER,
    x0_px=_NUMBER,
    y0_px=_NUMBER,
    x1_px=_NUMBER,
    y1_px=_NUMBER,
    model=_TEXT,
    defect_id=_TEXT,
    confirmed=_FLAG,
    model_label=_TEXT,
    outline_px=_POINTS,
)
DEFECTS = _schema(
    defect_id=_TEXT,
    turbine=_TEXT,
    blade=_TEXT,
    side=_TEXT,
    label=_TEXT,
    severity=_COUNT,
    severity_reason=_TEXT,
    action=_TEXT,
    ranked=_FLAG,
    confirmed=_FLAG,
    reviewer=_TEXT,
    reviewed_severity=_COUNT,
    model_label=_TEXT,
    confidence=_NUMBER,
    length_cm=_NUMBER,
    width_cm=_NUMBER,
    cut_off=_FLAG,
    whole_blade=_FLAG,
    radius_m=_NUMBER,
    radius_from_m=_NUMBER,
    radius_to_m=_NUMBER,
    paths=pa.list_(_TEXT),
    best_path=_TEXT,
    mm_per_px=_NUMBER,
    box_px=_BOX,
    crop_px=_BOX,
    crop_jpeg=pa.binary(),
    patch=pa.binary(),
    outline_px=_POINTS,
)
TURBINES = _schema(
    turbine=_TEXT,
    status=_TEXT,
    photos=_COUNT,
    findings=_COUNT,
    inspected=_COUNT,
    defects=_COUNT,
    severity=_COUNT,
    worst_label=_TEXT,
    action=_TEXT,
    needs_review=_FLAG,
    unusual=_COUNT,
    confirmed=_COUNT,
    rejected=_COUNT,
    refly=_COUNT,
    coverage_checked=_FLAG,
    latitude=_NUMBER,
    longitude=_NUMBER,
    rotor_diameter_m=_NUMBER,
)
CHANGES = _schema(
    turbine=_TEXT,
    blade=_TEXT,
    side=_TEXT,
    label=_TEXT,
    change=_TEXT,
    note=_TEXT,
    severity=_COUNT,
    action=_TEXT,
    confirmed=_FLAG,
    radius_m=_NUMBER,
    growth=_NUMBER,
    old_length_cm=_NUMBER,
    new_length_cm=_NUMBER,
    old_defect_id=_TEXT,
    new_defect_id=_TEXT,
)

_AFTER_SEMICOLON = re.compile(r';(?=[ "]*[=+\-@\t\r\n])')


def fields_of(instance: Any) -> Row:
    """A dataclass as a row. `asdict` would copy every value, at ten times the cost."""
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}


def write_table(store: Store, key: str, rows: Sequence[Row], schema: pa.Schema) -> None:
    """Columns that a row lacks are null, and keys that the schema lacks are left out."""
    file = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows, schema), file)
    store.write(key, file.getvalue().to_pybytes())


def read_table(store: Store, key: str) -> list[Row]:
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
    return table.to_pylist()


def csv_lines(rows: Iterable[Row], columns: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(row[name]) for name in columns] for row in rows)
    return text.getvalue()


def csv_file(columns: Sequence[str], lines: Iterable[str]) -> bytes:
    # Without the byte-order mark, Excel misreads everything but ASCII.
    return "".join([",".join(columns), "\r\n", *lines]).encode("utf-8-sig")


def write_csv(store: Store, key: str, columns: Sequence[str], lines: Iterable[str]) -> None:
    store.write(key, csv_file(columns, lines))


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    if isinstance(value, list | tuple):
        value = " | ".join(value)
    if isinstance(value, str):
        # Where the list separator is a semicolon, Excel starts a new cell at each one.
        return _AFTER_SEMICOLON.sub(";'", f";{value}")[1:]
    return round(value, 3) if isinstance(value, float) else value
