import re
from dataclasses import dataclass

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladeray.report import tables
from bladeray.report.paths import LONGEST_STEM, file_stem, table_key, turbine_of
from bladeray.storage.location import open_store


@dataclass
class Named:
    turbine: str | None


AWKWARD = [
    *["01", "1", "a", "A", "_a", ".a", ".", "..", "../x", "a/b", "a%2Fb", "a\\b", "k=v", "*"],
    *["[1]", "con", "CON", "NUL", "", " ", "no~turbine", "a~1", "Süd", "Su\u0308d", "지단"],
    *["x" * 300, "x" * 301, "X" * 300, "ß", "ss", "\u212a", "K", None],
]
ids = st.text() | st.text("aA_.%~/ 01") | st.text(min_size=60)


@given(st.sets(ids, max_size=30))
def test_no_two_ids_share_a_name_on_a_disk_that_ignores_case(turbines):
    turbines |= {each.swapcase() for each in turbines} | set(AWKWARD)
    assert len({file_stem(each).casefold() for each in turbines}) == len(turbines)


@given(ids | st.sampled_from(AWKWARD))
def test_a_name_is_short_visible_inside_its_folder_and_reversible(turbine):
    stem = file_stem(turbine)
    assert re.fullmatch(r"(?!_)[A-Za-z0-9_%~-]+", stem)
    assert len(stem) <= LONGEST_STEM
    assert stem.upper() not in {"CON", "NUL"}
    assert "~~" in stem or turbine_of(stem) == turbine


def test_a_usual_id_is_its_own_name():
    assert table_key("photos", "WTG-07_2") == "photos/WTG-07_2.parquet"


@pytest.mark.parametrize(
    "read",
    [
        lambda folder: pq.read_table(folder)["turbine"].to_pylist(),
        lambda folder: pd.read_parquet(folder, dtype_backend="pyarrow")["turbine"].to_numpy(
            object, na_value=None
        ),
        lambda folder: pl.read_parquet(folder)["turbine"],
        lambda folder: [
            row[0] for row in duckdb.sql(f"select turbine from '{folder}/*.parquet'").fetchall()
        ],
    ],
    ids=["pyarrow", "pandas", "polars", "duckdb"],
)
def test_a_folder_reads_as_one_table(tmp_path, read):
    for turbine in AWKWARD:
        key = table_key("findings", turbine)
        tables.write_table(open_store(tmp_path), key, Named, [Named(turbine)])
    assert sorted(read(tmp_path / "findings"), key=repr) == sorted(AWKWARD, key=repr)
