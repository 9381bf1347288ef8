"""With no pose, no names and no scale, unless a test gives one."""

import shutil
from dataclasses import replace

import msgpack
import pytest

from bladeray.report import evidence
from testkit.report_truth import rows_of
from tests.comparison.scenes import Mark, Shot, compared, flown, reflown, surveyed

SHOT = Shot(1)


def test_forty_unchanged_defects_are_each_paired_with_itself(tmp_path):
    places = [(130, 50), (190, 95), (130, 145), (190, 190)]
    shots = [Shot(n, tuple(Mark(at_px=at, length_px=22) for at in places)) for n in range(10)]
    rows = flown(tmp_path, shots, [reflown(each) for each in shots[::-1]])
    assert [row["change"] for row in rows] == ["found_again"] * 40
    old, new = ({e["defect_id"]: e for e in rows_of(tmp_path / f"{y}/defects")} for y in (0, 1))
    for row in rows:
        before, after = old[row["old_defect_id"]], new[row["new_defect_id"]]
        assert int(before["best_path"][-5]) == 9 - int(after["best_path"][-5])
        assert abs(before["box_px"][1] - after["box_px"][1]) < 30


@pytest.mark.parametrize(
    ("later", "change", "is_open"),
    [
        (reflown(SHOT, marks=(Mark(drawn=False, reported=False),)), "not_found", False),
        (reflown(SHOT, marks=(Mark(reported=False),)), "not_found", True),
        (reflown(SHOT, marks=(), shift_px=(0, 125)), "cannot_tell", True),
        (reflown(SHOT, marks=(), gain=0.15), "cannot_tell", True),
        (Shot(2, ()), "cannot_tell", True),
        (Shot(2, (), ground=1000), "cannot_tell", True),
        (reflown(SHOT, marks=(Mark("unusual"),)), "cannot_tell", True),
    ],
    ids=["repaired", "missed", "out of view", "dark", "elsewhere", "same ground", "unusual"],
)
def test_not_found_needs_the_place_itself(tmp_path, later, change, is_open):
    (row,) = flown(tmp_path, [SHOT], [later])
    assert (row["change"], row["is_open"]) == (change, is_open)


def test_a_defect_under_another_class_is_one_row(tmp_path):
    stain = Shot(1, (Mark("paint_off"),))
    (row,) = flown(tmp_path, [stain], [reflown(stain, marks=(Mark("oil_leakage"),))])
    assert (row["old_label"], row["label"], row["severity"]) == ("paint_off", "oil_leakage", 3)


def test_a_crack_within_an_old_stain_is_new(tmp_path):
    stain = Shot(1, (Mark("paint_off", length_px=110),))
    rows = flown(tmp_path, [stain], [reflown(stain, marks=(*stain.marks, Mark(length_px=10)))])
    assert {(e["label"], e["change"]) for e in rows} == {
        ("crack", "new"),
        ("paint_off", "found_again"),
    }


@pytest.mark.parametrize("was_there", [False, True])
def test_a_new_crack_in_a_stain_says_whether_its_marks_were_there(tmp_path, was_there):
    stain, crack = (
        Mark("paint_off", (160, 100), 130, drawn=False),
        Mark(at_px=(160, 101), length_px=16),
    )
    shot = Shot(1, (stain, replace(crack, drawn=was_there, reported=False)))
    rows = flown(tmp_path, [shot], [reflown(shot, marks=(stain, crack))])
    (note,) = (row["note"] for row in rows if row["change"] == "new")
    assert "(paint off) in its place" in note and ("its marks" in note) == was_there


def test_growth_needs_a_scale(tmp_path):
    scaled = replace(SHOT, mm_per_px=4)
    longer = (Mark(length_px=54),)
    years = [scaled], [reflown(scaled)], [reflown(scaled, turn_deg=-5, marks=longer)]
    grown, stable = flown(tmp_path / "scaled", *years)
    assert (stable["change"], grown["change"]) == ("stable", "grown")
    assert (stable["growth"], grown["growth"]) == pytest.approx((0, 0.8), abs=0.15)
    assert stable["track_id"] == grown["track_id"]
    (row,) = flown(tmp_path / "bare", [SHOT], [reflown(SHOT, marks=longer)])
    assert (row["change"], row["growth"]) == ("found_again", None)
    assert "1.8 times as long" in row["note"]


def test_the_pieces_of_a_defect_share_its_track_and_show_no_growth(tmp_path):
    whole = Mark(length_px=100)
    pieces = [Mark(at_px=(x, 120), length_px=40, drawn=False) for x in (135, 185)]
    shot = Shot(1, (replace(whole, reported=False), *pieces), mm_per_px=4)
    rows = flown(tmp_path, [shot], [reflown(shot, marks=(whole,))])
    assert [row["change"] for row in rows] == ["found_again"] * 2
    assert len({row["track_id"] for row in rows}) == 1


def test_an_end_at_a_photos_border_does_not_hide_growth_under_another_class(tmp_path):
    whole = Shot(1, (Mark(length_px=60),), mm_per_px=4)
    end = Mark("erosion", length_px=26, drawn=False)
    border = replace(whole, marks=(Mark(length_px=60, reported=False), end), shift_px=(0, -115))
    rows = flown(
        tmp_path, [whole, border], [reflown(whole, marks=(Mark("erosion", length_px=130),))]
    )
    assert {(e["old_label"], e["change"]) for e in rows} == {
        ("crack", "grown"),
        ("erosion", "found_again"),
    }


def test_what_was_an_unusual_spot_is_no_growth(tmp_path):
    spot, part = Mark("unusual", length_px=90), Mark(length_px=30, drawn=False)
    shot = Shot(1, (spot, part), mm_per_px=4)
    (row,) = flown(tmp_path, [shot], [reflown(shot, marks=(replace(spot, label="crack"),))])
    assert (row["change"], row["growth"]) == ("found_again", None)


def test_a_defect_on_spotless_paint_is_known_by_its_own_look(tmp_path):
    shots = [Shot(n, (Mark(length_px=24),), weathered=False) for n in range(6)]
    dests = [surveyed(tmp_path, 0, shots), surveyed(tmp_path, 1, [*map(reflown, shots)])]
    assert {row["change"] for row in compared(tmp_path, dests)} == {"found_again"}
    for dest in dests:
        shutil.rmtree(dest / "_records")
    rows = compared(tmp_path, dests)
    assert {row["change"] for row in rows} <= {"found_again", "cannot_tell"}
    assert sum(row["matched_by"] == "appearance" for row in rows) >= 3


def test_a_survey_with_no_landmarks_is_matched_by_its_small_pictures(tmp_path, monkeypatch):
    collect = evidence.collect
    with monkeypatch.context() as patch:
        as_released = lambda *given: msgpack.packb(msgpack.unpackb(collect(*given))[:3])  # noqa: E731
        patch.setattr(evidence, "collect", as_released)
        old = surveyed(tmp_path, 0, [SHOT])
    (row,) = compared(tmp_path, [old, surveyed(tmp_path, 1, [reflown(SHOT, marks=())])])
    assert (row["change"], row["matched_by"]) == ("not_found", "photos")


def test_views_in_one_survey_are_grouped_by_the_blade_around_them(tmp_path):
    dots = Shot(1, (Mark("pin_hole", (140, 170), 4), Mark("pin_hole", (190, 190), 4)))
    shots = [dots, reflown(dots, shift_px=(0, -110)), replace(dots, stretch=2)]
    views = [len(row["paths"]) for row in rows_of(surveyed(tmp_path, 0, shots) / "defects")]
    assert sorted(views) == [1, 1, 2, 2]
