"""Every table of a survey, for comparing one run with another."""

import pyarrow as pa
import pyarrow.parquet as pq

from bladeray.storage.location import open_store


def read_tables(dest: str) -> dict[str, pa.Table]:
    store = open_store(dest)
    keys = [file.key for file in store.list() if file.key.endswith(".parquet")]
    return {key: pq.read_table(pa.BufferReader(store.read(key))) for key in keys}
