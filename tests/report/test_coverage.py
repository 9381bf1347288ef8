import random
from dataclasses import replace
from datetime import datetime, timedelta

import msgpack
import pytest

from bladeray.report.build import _photo_row
from bladeray.report.coverage import coverage_of
from bladeray.report.geometry import shots_of
from bladeray.report.record import PhotoRecord
from bladeray.report.rules import default_rules
from bladeray.report.verdicts import Review
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.kinds import RAW
from tests.report.records import FACING, record

SIDES = [(blade, side) for blade in "ABC" for side in ("LE", "PS", "TE", "SS")]
RADII_M = (5, 11, 17)
NOON = datetime(2026, 5, 17, 12)


def photo(name, blade=None, side=None, **options):
    return record(f"{name}.jpg", blade=blade, side=side, **options)


def flight(placed=True):
    """Three photos of each side of a 40 m rotor, the first three of them of A's leading edge."""
    return [
        photo(f"{blade}{side}{at}", blade, side, radius_m=at if placed else None)
        for blade, side in SIDES
        for at in RADII_M
    ]


def unnamed(count):
    return [photo(at) for at in range(count)]


def blurred(found):
    return replace(found, path=f"bad-{found.path}", evidence=msgpack.packb([(2, 200, 0), None, []]))


def lens_cap(found):
    inspection = replace(found.inspection, status="no_blade", blades_px=())
    return replace(found, path=f"bad-{found.path}", status="no_blade", inspection=inspection)


def unreadable(found):
    return PhotoRecord(f"bad-{found.path}", "unreadable", "cut short", found.placement)


def raw(name):
    return PhotoRecord(f"raw/{name}.DNG", *RAW, Placement(turbine="T1"))


def judge(records, diameter_m=40, turbine="T1", **settings):
    rules = default_rules().model_copy(update=settings)
    shots = {shot.record.path: shot for shot in shots_of(records, None, Review())}
    rows = [_photo_row(each, shots.get(each.path), rules) for each in records]
    return coverage_of(turbine, rows, [*shots.values()], diameter_m, rules)


def outcome(records, **options):
    coverage = judge(records, **options)
    return coverage.status, [item.problem for item in coverage.refly]


def test_a_turbine_is_inspected_only_when_it_is_known_to_be_covered():
    assert outcome(flight()) == ("inspected", [])
    for coverage, why in [
        (judge(flight(placed=False)), "12 of 12 sides nothing tells whether they reach"),
        (judge(flight(), diameter_m=None), "from root to tip"),
        (judge(unnamed(40)), "do not name their blade or side"),
        (judge([photo(f"{b}{at}", b) for b in "ABC" for at in range(9)]), "name their side"),
        (judge(unnamed(1), turbine=None), "no known turbine"),
    ]:
        assert (coverage.status, coverage.refly) == ("coverage_unknown", ())
        assert why in coverage.note


def test_a_flight_plan_in_the_rules_stands_in_for_positions():
    records = flight(placed=False)
    assert outcome(records, photos_per_side=3) == ("inspected", [])
    assert outcome(records[1:], photos_per_side=3) == ("incomplete", ["few_photos"])
    assert outcome(unnamed(35), photos_per_side=3) == ("incomplete", ["few_photos"])
    assert outcome(unnamed(36), photos_per_side=3) == ("coverage_unknown", [])


@pytest.mark.parametrize(
    ("records", "problem"),
    [
        (unnamed(1), "few_photos"),
        (unnamed(11), "few_photos"),
        ([photo(blade, blade) for blade in "ABC"], "few_photos"),
        (flight(placed=False)[2:], "few_photos"),
        (unnamed(15) + [raw(f"other{at}") for at in range(40)], "raw_only"),
        (unnamed(15) + [blurred(each) for each in unnamed(16)], "few_photos"),
        (flight()[3:], "missing_side"),
        (flight()[12:], "missing_blade"),
        (flight()[:-1], "gap"),
        ([photo(at, radius_m=5) for at in range(20)], "gap"),
    ],
)
def test_what_is_known_to_be_missing_makes_it_incomplete(records, problem):
    status, problems = outcome(records)
    assert (status, problems[0]) == ("incomplete", problem)


def test_a_thumbnail_does_not_stand_for_raw_files():
    small = photo(0)
    small = replace(small, inspection=replace(small.inspection, width_px=64, height_px=48))
    coverage = judge([small, *map(raw, range(40))])
    assert coverage.status == "incomplete"
    assert [item.problem for item in coverage.refly] == ["raw_only", "few_photos", "coarse"]
    assert "40 camera raw files" in coverage.refly[0].detail
    assert outcome([*unnamed(40), *map(raw, range(40))]) == ("coverage_unknown", [])


def test_too_coarse_a_scale_covers_nothing():
    records = [*flight()[3:], photo("far", "A", "LE", radius_m=10, mm_per_px=31)]
    assert outcome(records) == ("incomplete", ["missing_side", "coarse"])
    assert outcome(records, max_mm_per_px=40) == ("inspected", [])


@pytest.mark.parametrize("spoil", [blurred, lens_cap, unreadable])
def test_a_bad_photo_matters_only_while_nothing_else_shows_its_place(spoil):
    first, *rest = flight()
    assert outcome([spoil(first), first, *rest]) == ("inspected", [])
    status, problems = outcome([spoil(first), *rest])
    assert (status, len(problems), problems[0]) == ("incomplete", 2, "gap")
    assert outcome([spoil(first), first, *rest[:-1]]) == ("incomplete", ["gap"])

    first, *rest = flight(placed=False)
    assert outcome([spoil(first), first, *rest]) == ("coverage_unknown", [])
    assert outcome([spoil(first), *rest]) == ("coverage_unknown", problems[1:])


def test_poses_tell_a_retake_without_names_or_a_registry():
    def at(name, height_m, minutes=0, **view):
        time = NOON + timedelta(minutes=minutes)
        return photo(
            name, camera=replace(FACING, relative_altitude_m=height_m, taken_at=time, **view)
        )

    rest, bad = [at(step, 3 * step) for step in range(1, 14)], blurred(at("x", 0))
    assert outcome([bad, *rest]) == ("incomplete", ["blurred"])
    assert outcome([bad, *rest, at("behind", 0, yaw_deg=180)]) == ("incomplete", ["blurred"])
    assert outcome([bad, *rest, at("again", 0.4)]) == ("coverage_unknown", [])
    assert outcome([bad, *rest, at("later", 90, minutes=600)]) == ("coverage_unknown", ["blurred"])


def test_a_photo_without_a_position_hides_no_gap():
    coverage = judge([*flight()[:-1], photo("lost", "C", "SS")])
    assert coverage.status == "coverage_unknown"
    (gap,) = coverage.refly
    assert gap.detail.startswith("No usable photo from 14 to 20 m from the hub, unless")
    assert outcome([*flight(), photo("lost", "C", "SS")]) == ("inspected", [])


@pytest.mark.parametrize("seed", range(30))
def test_a_turbine_is_inspected_exactly_when_each_place_has_a_good_photo(seed):
    chance = random.Random(seed)
    whole = flight()
    lost = chance.sample(whole, chance.choice([0, 1, 5]))
    bad = [chance.choice([blurred, lens_cap, unreadable])(each) for each in chance.sample(whole, 9)]
    records = [each for each in whole if each not in lost] + bad
    chance.shuffle(records)
    assert judge(records).status == ("incomplete" if lost else "inspected")
