import csv
import io
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from bladeray.datasets.farm import draw_farm
from bladeray.errors import BladerayError
from bladeray.report import tables
from bladeray.report.record import PhotoRecord
from bladeray.report.rows import DefectRow, FindingRow, PhotoRow, SurveyRow, TurbineRow
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.turbine import Turbine
from bladeray.storage.location import open_store
from testkit import report_truth as truth
from testkit.report_truth import rows_of
from tests.report.records import record, report

EVERY_SIDE = [(blade, side) for blade in "ABC" for side in ("LE", "PS", "TE", "SS")]


def flown(turbine, places=EVERY_SIDE, **placed):
    return [
        record(f"{turbine}/{blade}/{side}", turbine, blade, side, **placed)
        for blade, side in places
    ]


def sheet(file, **dialect):
    return list(csv.DictReader(io.StringIO(file.read_bytes().decode("utf-8-sig")), **dialect))


def refly(dest):
    return [(row["problem"], row["blade"], row["side"]) for row in sheet(dest / "refly.csv")]


def test_every_file_has_a_row_and_empty_tables_keep_their_schema(tmp_path):
    broken = PhotoRecord("b", "unreadable", "the file is empty")
    report(tmp_path, [record("a"), broken])
    assert {
        (row["path"], row["turbine"], row["status"]) for row in rows_of(tmp_path / "photos")
    } == {
        ("a", "T1", "inspected"),
        ("b", None, "unreadable"),
    }
    assert pq.read_table(tmp_path / "defects").schema == tables.schema_of(DefectRow)
    assert pq.read_table(tmp_path / "findings").schema == tables.schema_of(FindingRow)


def test_turbines_rank_by_severity_and_dirt_moves_none(tmp_path):
    records = [
        record("a", "clean"),
        record("b", "dirty", labels=["dirt"] * 9),
        record("c", "pitted", labels=["pin_hole"] * 5),
        record("d", "cracked", labels=["crack"]),
    ]
    report(tmp_path, records, registry=[Turbine("unflown")])
    assert [(r["turbine"], r["severity"]) for r in rows_of(tmp_path / "turbines.parquet")] == [
        ("cracked", 4),
        ("pitted", 2),
        ("unflown", None),
        ("clean", None),
        ("dirty", None),
    ]


@pytest.mark.parametrize(
    ("records", "status", "items"),
    [
        (flown("T1"), "coverage_unknown", []),
        (flown("T1", EVERY_SIDE[:8]), "incomplete", [("missing_blade", "C", "")]),
        (flown("T1", EVERY_SIDE[1:]), "incomplete", [("missing_side", "A", "LE")]),
        (
            flown("T1", [("771", None), ("772", None)]),
            "incomplete",
            [("missing_blade", "", ""), ("few_photos", "771", ""), ("few_photos", "772", "")],
        ),
        (flown("T1", taken_elsewhere=True), "incomplete", [("taken_elsewhere", "", "")]),
        ([record("a")], "incomplete", [("few_photos", "", "")]),
        ([], "not_inspected", [("no_photos", "", "")]),
        (
            [PhotoRecord("a", "unreadable", "cut short", Placement("T1"))],
            "not_inspected",
            [("no_photos", "", ""), ("unreadable", "", "")],
        ),
    ],
)
def test_what_is_missing_sets_the_status(tmp_path, records, status, items):
    report(tmp_path, records, registry=[Turbine("T1")])
    assert [row["status"] for row in rows_of(tmp_path / "turbines.parquet")] == [status]
    assert refly(tmp_path) == items


def test_bad_photos_are_to_be_flown_again(tmp_path):
    faults = {"LE": "blurred", "PS": "overexposed", "TE": "underexposed", "SS": "no_blade"}
    spoilt = {f"WTG-01/A/{side}": fault for side, fault in faults.items()}
    farm = draw_farm(tmp_path, turbines=1, blades="A", stations=1, width_px=640, faults=spoilt)
    dest = report(tmp_path / "report", truth.true_records(farm))
    assert {(fault, "A", side) for side, fault in faults.items()} <= set(refly(dest))


def test_a_stretch_that_no_photo_shows_is_to_be_flown_again(drawn, tmp_path):
    farm, records, dest = drawn
    report(tmp_path, records[:1] + records[3:5], registry=farm.registry)
    assert ("gap", "A", "PS") in refly(tmp_path)
    assert all(("blurred", *place) in refly(dest) for what, *place in refly(dest) if what == "gap")


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-2", "@SUM(A1)", "\t=1", " =1", "a;=1+1"])
def test_a_name_like_a_formula_stays_text_in_a_spreadsheet(tmp_path, name):
    found = record(name, name, name, labels=[name])
    report(tmp_path, [found, replace(found, path=f"{name}2", status="unreadable", inspection=None)])
    assert rows_of(tmp_path / "defects")[0]["turbine"] == name
    for file in ("defects.csv", "refly.csv"):
        assert sheet(tmp_path / file)[0]["turbine"].replace("'", "") == name
        text = (tmp_path / file).read_bytes().decode("utf-8-sig")
        for delimiter in ",;":
            cells = [c for row in csv.reader(io.StringIO(text), delimiter=delimiter) for c in row]
            assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)


def test_a_table_of_another_version_is_refused(tmp_path):
    schema = tables.schema_of(PhotoRow).with_metadata({"bladeray_format_version": "9"})
    pq.write_table(schema.empty_table(), tmp_path / "t")
    with pytest.raises(BladerayError, match="format version 9"):
        tables.read_table(open_store(tmp_path), "t", PhotoRow)


def test_a_table_may_lack_a_later_column_and_no_other(tmp_path):
    table = pq.read_table(report(tmp_path, [record("a", labels=["crack"])]) / "defects")
    pq.write_table(table.drop_columns("outline_px"), tmp_path / "earlier")
    pq.write_table(table.drop_columns("label"), tmp_path / "damaged")
    (row,) = tables.read_table(open_store(tmp_path), "earlier", DefectRow)
    assert (row.label, row.paths, row.outline_px) == ("crack", ("a",), None)
    with pytest.raises(BladerayError, match="damaged in the column label"):
        tables.read_table(open_store(tmp_path), "damaged", DefectRow)


@pytest.mark.parametrize(
    ("table", "row_type"),
    [
        ("turbines", TurbineRow),
        ("photos", PhotoRow),
        ("findings", FindingRow),
        ("defects", DefectRow),
    ],
)
def test_the_manual_explains_every_column(table, row_type):
    manual = (Path(__file__).parents[2] / "docs/tables.md").read_text("utf-8")
    section = manual.split(f"\n## {table}\n")[1].split("\n## ")[0]
    if issubclass(row_type, SurveyRow):
        section += manual.split("\n## In every table\n")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\|[^|]*", section, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(tables.schema_of(row_type).names)


READ_AND_EXIT = """
import os, sys
from bladeray.storage.location import open_store
from bladeray.report.rows import SurveyRow, TurbineRow
from bladeray.report.tables import read_table
for _ in range(20):
    if not os.fork():
        read_table(open_store(sys.argv[1]), "turbines.parquet", TurbineRow)
        sys.exit()
    assert os.wait()[1] == 0
"""


def test_a_command_can_exit_straight_after_reading_a_table(tmp_path):
    dest = report(tmp_path, flown("T1"))
    subprocess.run([sys.executable, "-c", READ_AND_EXIT, dest], check=True)
