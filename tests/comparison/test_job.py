import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb
import pytest

from bladeray.cli.main import main
from bladeray.comparison.job import compare
from bladeray.comparison.rows import MEANINGS, ChangeRow
from bladeray.errors import BladerayError, UsageError
from bladeray.records.catalogue import CATALOGUE_KEY
from bladeray.report.defects.doubt import ASK_A_PERSON
from bladeray.report.tables import schema_of
from testkit import report_truth as truth
from tests.comparison.scenes import Shot, changes, compared, crack, surveyed
from tests.report.conftest import two_years  # noqa: F401
from tests.report.records import record, report

MANUAL = (Path(__file__).parents[2] / "docs/compare.md").read_text("utf-8")


def said(rows, *columns):
    return [tuple(row[name] for name in ("change", *columns)) for row in rows]


def test_a_drawn_year_is_told_right(two_years, tmp_path, capsys):  # noqa: F811
    farms, _, dests = zip(*two_years, strict=True)
    with pytest.raises(SystemExit, match="0"):
        main(["compare", *map(str, dests), "--out", str(tmp_path)])
    verdicts = truth.verdicts(farms, dests, tmp_path)
    assert len({true for true, _ in verdicts}) == 5
    assert sum(said == {true} for true, said in verdicts) >= 0.9 * len(verdicts)
    assert "not photographed" in capsys.readouterr().out


def test_with_no_scale_nothing_is_stable(tmp_path):
    records = [record("a", labels=["dirt", "crack"]), record("b", None, labels=["crack"])]
    assert said(changes(tmp_path, records, records), "growth") == [("found_again", None)] * 3


def test_growth_raises_the_severity(tmp_path):
    rows = changes(tmp_path, [crack("a")], [crack("b", 80, 20.4)])
    assert said(rows, "growth", "severity", "matched_by") == [("grown", 1, 5, "position")]


def test_the_same_file_name_a_year_later_is_not_the_same_defect(tmp_path):
    rows = changes(tmp_path, [crack("a")], [crack("a", radius_m=35)])
    assert said(rows) == [("new",), ("not_photographed",)]
    assert len({row["track_id"] for row in rows}) == 2


@pytest.mark.parametrize(
    ("later", "classes", "change"),
    [
        (record("b", "T1", "A", "LE", radius_m=20, mm_per_px=2), ("crack",), "not_found"),
        (record("b", "T1", "A", "LE", radius_m=21, mm_per_px=2), ("crack",), "cannot_tell"),
        (record("b", "T1", "A", "LE", radius_m=20, mm_per_px=20), ("crack",), "cannot_tell"),
        (record("b", "T1", "A", "LE", radius_m=20, mm_per_px=2), ("dirt",), "cannot_tell"),
        (record("b", "T1", "A", "LE"), ("crack",), "cannot_tell"),
        (record("b", "T1"), ("crack",), "cannot_tell"),
        (record("b", "T1", "A", "LE", radius_m=40), ("crack",), "not_photographed"),
        (record("b", "T1", "A", "TE"), ("crack",), "not_photographed"),
        (record("b", "T1", "B", "LE"), ("crack",), "not_photographed"),
        (record("b", "T2", "A", "LE"), ("crack",), "not_photographed"),
    ],
)
def test_a_defect_is_gone_only_if_its_place_was_seen(tmp_path, later, classes, change):
    card = truth.CARD.model_copy(update={"classes": classes})
    rows = changes(tmp_path, [crack("a")], [later], card=card)
    assert said(rows, "is_open") == [(change, change != "not_found")]


def test_a_position_error_common_to_a_blade_makes_nothing_new(tmp_path):
    old, new = (
        [crack(f"{year}-{radius_m}", radius_m=radius_m + error_m) for radius_m in (8, 17, 30)]
        for year, error_m in ((1, 0), (2, 2.2))
    )
    assert said(changes(tmp_path, old, new)) == [("stable",)] * 3


def test_a_milder_name_is_one_row_that_keeps_its_severity(tmp_path):
    (row,) = changes(tmp_path, [crack("a")], [crack("b", label="paint_off")])
    assert (row["old_label"], row["label"], row["severity"]) == ("crack", "paint_off", 4)
    assert "class changed" in row["note"]


def test_blades_that_are_named_differently_are_pointed_out(tmp_path):
    dests = [
        report(tmp_path / blade, [crack(blade, label="pin_hole", blade=blade)]) for blade in "A1"
    ]
    (caution,) = compare(dests, tmp_path / "out").cautions
    assert "names differ (A, then 1)" in caution
    rows = truth.rows_of(tmp_path / "out/changes.parquet")
    assert said(rows) == [("cannot_tell",)] * 2
    assert all("names differ" in row["note"] for row in rows)


def test_a_defect_that_became_an_unusual_spot_is_not_called_gone(tmp_path):
    spot = crack("b", label="unusual")
    (row,) = changes(tmp_path, [crack("a", label="pin_hole")], [spot])
    assert (row["change"], row["action"]) == ("cannot_tell", ASK_A_PERSON)


def test_a_track_outlasts_a_year_with_no_photo_and_a_later_survey(tmp_path):
    years = [crack("a")], [crack("b", 80)], [record("c", "T2")], [crack("d", 80)]
    rows = changes(tmp_path / "four", *years)
    assert said(rows, "severity", "is_latest") == [
        ("stable", 4, True),
        ("not_photographed", 5, False),
        ("grown", 5, False),
    ]
    assert rows[0]["old_survey"].endswith("/1")
    (of_two,) = changes(tmp_path / "two", *years[:2])
    assert {row["track_id"] for row in rows} == {of_two["track_id"]}


def at_site(site, found):
    return replace(found, placement=replace(found.placement, site=site))


def test_turbines_are_matched_within_their_site(tmp_path):
    both = [at_site("North", crack("a")), at_site("South", crack("b", radius_m=30))]
    rows = changes(tmp_path / "sites", both[:1], both[1:])
    assert sorted(said(rows, "site")) == [("new", "South"), ("not_photographed", "North")]
    assert said(changes(tmp_path / "named", [crack("c")], both[:1]), "site") == [
        ("stable", "North")
    ]


def test_surveys_are_put_in_the_order_of_their_dates(tmp_path):
    new, old = (
        report(tmp_path / f"{year}", [crack(f"{year}", length_px)], flown=date(year, 5, 1))
        for year, length_px in ((2026, 80), (2025, 40))
    )
    (caution,) = compare([new, old], tmp_path / "out").cautions
    assert "swapped" in caution
    rows = truth.rows_of(tmp_path / "out/changes.parquet")
    assert said(rows, "old_flown", "flown") == [("grown", date(2025, 5, 1), date(2026, 5, 1))]


def test_only_finished_surveys_are_compared(tmp_path):
    dest = surveyed(tmp_path, 0, [Shot(1)])
    with pytest.raises(UsageError, match="two surveys or more"):
        compare([dest], tmp_path / "out")
    with pytest.raises(UsageError, match="no finished survey"):
        compare([tmp_path, dest], tmp_path / "out")
    (dest / CATALOGUE_KEY).unlink()
    with pytest.raises(BladerayError, match="unfinished"):
        compare([dest, dest], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_manual_explains_every_column_and_change():
    first_cells = " ".join(re.findall(r"^\|[^|]*", MANUAL, re.MULTILINE))
    assert {*re.findall(r"`(\w+)`", first_cells)} >= {*schema_of(ChangeRow).names, *MEANINGS}


def test_the_manuals_queries_find_the_open_defects(tmp_path, monkeypatch):
    """T1 is flown twice, and its crack at 30 m is missed by the second flight. T2 is flown once."""
    elsewhere = record("c", "T2", labels=["lightning", "dirt"])
    years = {2025: [crack("a"), crack("b", radius_m=30), elsewhere], 2026: [crack("d")]}
    dests = [
        report(tmp_path / f"campaigns/{year}", records, title="Nordvik", flown=date(year, 5, 1))
        for year, records in years.items()
    ]
    compared(tmp_path, dests)
    (tmp_path / "history").mkdir()
    (tmp_path / "out").rename(tmp_path / "history/nordvik")
    monkeypatch.chdir(tmp_path)
    tracked, latest = (
        duckdb.sql(e).df() for e in re.findall(r"```sql\n(.*?)```", MANUAL, re.S)[:2]
    )
    assert sorted(tracked["label"]) == ["crack", "crack", "lightning"]
    assert all(each.startswith("T-") for each in tracked["track_id"])
    assert sorted(latest["label"]) == ["crack", "lightning"]
