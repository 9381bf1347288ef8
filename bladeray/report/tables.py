"""The declared schema of each table, and reading and writing them as parquet."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bladeray.archive.store import Store
from bladeray.errors import BladerayError

FORMAT_VERSION = 1
Row = dict[str, Any]

_VERSION_KEY = b"bladeray_format_version"
_TEXT, _NUMBER, _COUNT = pa.string(), pa.float64(), pa.int64()
_BOXES = pa.list_(pa.list_(_NUMBER))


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
)
TURBINES = _schema(turbine=_TEXT, status=_TEXT, photos=_COUNT, findings=_COUNT)


def write_table(store: Store, key: str, rows: Sequence[Row], schema: pa.Schema) -> None:
    """Columns that a row lacks are null, and keys that the schema lacks are left out."""
    file = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows, schema), file)
    store.write(key, file.getvalue().to_pybytes())


def read_table(store: Store, key: str) -> list[Row]:
    try:
        table = pq.ParquetFile(pa.BufferReader(store.read(key))).read()
    except (OSError, pa.ArrowException) as error:
        raise BladerayError(f"Cannot read {store.location}/{key}: {error}") from None
    version = (table.schema.metadata or {}).get(_VERSION_KEY, b"none").decode()
    if version != str(FORMAT_VERSION):
        raise BladerayError(
            f"{store.location}/{key} has format version {version}, "
            f"and this bladeray reads version {FORMAT_VERSION}"
        )
    return table.to_pylist()
