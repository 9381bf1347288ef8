from dataclasses import replace

import pytest

from bladeray.report.geometry import shots_of
from bladeray.report.verdicts import Review
from tests.report.records import FACING, record


def ranges_m(records):
    return [shot.range_m for shot in shots_of(records, None, Review())]


@pytest.mark.parametrize(
    ("outline", "range_m"),
    [
        (((350, 0), (400, 0), (650, 800), (600, 800)), 10),
        (((350, 0), (400, 0), (420, 500), (650, 800), (380, 800)), None),
        (((495, 0), (495, 800)), 10),
    ],
    ids=["slanting", "beside the middle", "a thin tip"],
)
def test_the_laser_is_trusted_on_the_blades_outline_and_not_in_all_its_box(outline, range_m):
    found = record("a", camera=FACING)
    found = replace(found, inspection=replace(found.inspection, blade_outlines_px=(outline,)))
    assert ranges_m([found]) == [range_m]


@pytest.mark.parametrize(
    ("measured", "trusted"),
    [
        ([10, 10, 17, 10, 10], [10] * 5),
        ([10, 17, 10, None, 10], [10] * 5),
        ([10, 10.5, 11.5, 12, 12], [10, 10.5, 11.5, 12, 12]),
    ],
)
def test_a_range_well_behind_its_neighbours_is_the_towers(measured, trusted):
    cameras = [
        replace(FACING, relative_altitude_m=50 + 3 * at, range_m=range_m)
        for at, range_m in enumerate(measured)
    ]
    records = [record(str(at), "T1", "A", "LE", camera=each) for at, each in enumerate(cameras)]
    assert ranges_m(records) == pytest.approx(trusted)
