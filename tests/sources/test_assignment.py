import re
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladeray.errors import UsageError
from bladeray.sources.assignment.assigner import Assigner
from bladeray.sources.assignment.dates import DATE, date_in
from bladeray.sources.assignment.names import name_key
from bladeray.sources.assignment.pattern import Pattern
from bladeray.sources.assignment.positions import TurbineIndex, metres_between, reach_m
from bladeray.sources.assignment.registry import Registry
from bladeray.sources.assignment.turbine import Turbine

REGISTRY = [Turbine("T1", 55.0, 8.0, 90, 120), Turbine("T2", 55.004, 8.0), Turbine("T3")]
AT_T1, AT_T2, AT_SEA = (55.0003, 8.0004), (55.0041, 8.0), (56.0, 7.0)


def names(assigner, path):
    placement = assigner.place(path)
    return placement.turbine, placement.blade, placement.side


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("T1/Blade A/LE/DJI_0001.JPG", ("T1", "A", "LE")),
        ("01/blade_2/Trailing Edge/a.jpg", ("01", "2", "TE")),
        ("WTG-07.zip/export/B/pressure side/a.jpg", ("WTG-07", "B", "PS")),
        ("T1.tar/T1/BladeC-SS/a.jpg", ("T1", "C", "SS")),
        ("T1/BladeB_TE_0004.jpg", ("T1", "B", "TE")),
        ("T1/B2/L.E./a.jpg", ("T1", "2", "LE")),
        ("T1/Rotorblatt 03/Saugseite/a.jpg", ("T1", "3", "SS")),
        ("T1/blade_0004.jpg", ("T1", None, None)),
        ("T1/Blades/Tele/a.jpg", ("T1", None, None)),
        ("A/a.jpg", ("A", None, None)),
        ("DCIM/100MEDIA/DJI_0001.JPG", (None, None, None)),
        ("DCIM/DJI_202506171124_001/a.jpg", (None, None, None)),
        ("2024-05-17/T1/DCIM/101MEDIA/a.jpg", ("T1", None, None)),
        ("17.05.2024/T1/a.jpg", ("T1", None, None)),
        ("17 May 2024/T1/a.jpg", ("T1", None, None)),
        ("20240517_1030.zip/T1/a.jpg", ("T1", None, None)),
        ("2024/05/17/12/a.jpg", ("12", None, None)),
        ("2024/T1/a.jpg", ("T1", None, None)),
        ("2024/Blade A/a.jpg", ("2024", "A", None)),
        ("3072661/a.jpg", ("3072661", None, None)),
        ("Blade A/LE/a.jpg", (None, "A", "LE")),
        ("__MACOSX/T1/._a.jpg", (None, None, None)),
        ("T1/._a.jpg", ("T1", None, None)),
        ("T9.zip", ("T9", None, None)),
        ("T9.tar.gz", ("T9", None, None)),
        ("a.jpg", (None, None, None)),
    ],
)
def test_folders_name_turbine_blade_and_side(path, expected):
    assert names(Assigner(), path) == expected


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("{turbine}Blade{blade}*", "x/a.zip/ASP18BladeB1704104143.jpg", ("ASP18", "B", None)),
        ("{turbine}Blade{blade}*", "a.zip/WTG-20_06.jpg", (None, None, None)),
        ("{turbine}Blade{blade}*", "T1BladeA/a.jpg", (None, None, None)),
        ("{turbine}/{side}/*", "farm/T1.zip/leading edge/a.jpg", ("T1", None, "LE")),
        ("{turbine}.zip/*", "farm/T1.zip/a.jpg", ("T1", None, None)),
        ("site/{turbine}/", "site/T1/a.jpg", ("T1", None, None)),
        ("{turbine}_*.jpg", "T1_a_b.JPG", ("T1", None, None)),
        ("*_{turbine}_{blade}", "x_T1_A.jpeg", ("T1", "A", None)),
        ("{turbine}/{turbine}_{blade}_*", "T_1/T_1_A_2.jpg", ("T_1", "A", None)),
        ("{turbine}/{blade}/*", "T1/Blade 1/a.jpg", ("T1", "1", None)),
        ("*/{turbine}/...", "x/T1.zip/y/B/a.jpg", ("T1", "B", None)),
        ("b{blade}_*", "T1/LE/b2_7.jpg", ("T1", "2", "LE")),
        ("({turbine})+*", "(T1)+a.jpg", ("T1", None, None)),
    ],
)
def test_patterns_read_the_end_of_the_path(pattern, path, expected):
    assert names(Assigner(Pattern(pattern)), path) == expected


@pytest.mark.parametrize("pattern", ["", "*.jpg", "{turbin}*", "{turbine", "{turbine}}"])
def test_a_bad_pattern_is_a_usage_error(pattern):
    with pytest.raises(UsageError, match="--pattern"):
        Pattern(pattern)


ids = st.text(st.characters(exclude_characters="/|"), min_size=1, max_size=12)


@given(above=st.lists(ids, max_size=3), turbine=ids, blade=ids, rest=ids)
def test_a_pattern_gives_back_any_ids(above, turbine, blade, rest):
    path = "/".join([*above, f"{turbine}|{blade}|{rest}|.jpg"])
    assert Pattern("{turbine}|{blade}|*").match(path) == {"turbine": turbine, "blade": blade}


@given(path=st.text("ab_/.", max_size=14))
def test_a_field_is_the_shortest_that_fits_and_crosses_no_slash(path):
    name = path.rpartition("/")[2]
    end = name.find("_", 1)
    assert Pattern("{turbine}_*").match(path) == ({"turbine": name[:end]} if end > 0 else None)


@pytest.mark.parametrize(
    ("path", "position", "turbine", "assigned_by", "conflict"),
    [
        ("T1/a.jpg", AT_T1, "T1", "folder", None),
        ("T1/a.jpg", None, "T1", "folder", None),
        ("farm/T3/a.jpg", AT_SEA, "T3", "folder", None),
        ("DCIM/a.jpg", AT_T2, "T2", "gps", None),
        ("card 1/a.jpg", AT_T1, "T1", "gps", None),
        ("a.jpg", AT_SEA, None, None, None),
        ("card 1/a.jpg", AT_SEA, None, None, "at no turbine"),
        ("T1/a.jpg", AT_T2, "T1", "folder", "named T1, but taken at T2"),
        ("T1/a.jpg", (54.99, 8.0), "T1", "folder", "taken 1,112 m from it"),
    ],
)
def test_positions_assign_and_contradict(path, position, turbine, assigned_by, conflict):
    placement = Assigner(registry=Registry(REGISTRY)).place(path, position)
    assert (placement.turbine, placement.assigned_by) == (turbine, assigned_by)
    assert conflict in placement.conflict if conflict else placement.conflict is None


@given(st.text("aT01 -_.üu\u0308", min_size=1, max_size=8))
def test_a_names_key_ignores_case_and_composition_but_no_digit(name):
    assert name_key(name) == name_key(normalize("NFD", name).swapcase())
    assert re.findall(r"\d+", name_key(name)) == re.findall(r"\d+", name)


@given(st.lists(st.from_regex(DATE, fullmatch=True) | st.text(), max_size=3))
def test_any_folders_give_a_real_date_or_none(folders):
    assert (found := date_in(folders)) is None or not found.is_far_from(found)


spots = st.tuples(st.floats(60, 60.005), st.floats(179.995, 180) | st.floats(-180, -179.995))


@given(towers=st.lists(spots, min_size=1, max_size=6), position=spots)
def test_the_map_finds_what_a_full_search_does(towers, position):
    registry = [Turbine(str(number), *tower) for number, tower in enumerate(towers)]
    nearest = min(registry, key=lambda each: metres_between(each.position, position))
    expected = nearest if metres_between(nearest.position, position) <= reach_m(nearest) else None
    found = TurbineIndex(registry).at(position)
    assert (found and metres_between(found.position, position)) == (
        expected and metres_between(expected.position, position)
    )
