"""Which site and turbine a delivery's photos go to, and what is said where that is in doubt."""

import io
import re
import shutil
import zipfile
from datetime import date

import pyarrow.parquet as pq
import pytest
from PIL import Image

from bladeray.errors import UsageError
from testkit.trivial_model import tiny_photo

pytestmark = pytest.mark.usefixtures("without_ray")

NORDVIK, SOLBERG = (55.0, 8.0), (56.0, 9.0)
TWO_SITES = {("Nordvik", "WTG-01"), ("Solberg", "WTG-01")}
BY_SITE = "site,turbine,lat,lon\nNordvik,WTG-01,55,8\nNordvik,WTG-02,55.01,8\nSolberg,WTG-01,56,9\n"


def photo_at(position, serial=0, taken="2026:05:17 12:00:00"):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x8825] = {1: "N", 2: (position[0], 0, 0), 3: "E", 4: (position[1], 0, 0)}
    exif[0x8769] = {0x9003: taken}
    Image.new("RGB", (640, 8), (200, 200, 200)).save(file, "JPEG", exif=exif, comment=str(serial))
    return file.getvalue()


def deliver(farm, paths, **options):
    """`paths` may map each to a position. Options that hold a table's text are saved first."""
    for path in paths:
        position = paths[path] if isinstance(paths, dict) else None
        content = photo_at(position, path) if position else tiny_photo(path)
        if ".zip/" in path:
            name, member = path.split(".zip/")
            (file := farm.source / f"{name}.zip").parent.mkdir(parents=True, exist_ok=True)
            with zipfile.ZipFile(file, "a") as archive:
                archive.writestr(member, content)
        else:
            farm.put(path, content)
    for name in options.keys() & {"turbines", "manifest"}:
        (table := farm.source.parent / f"{name}.csv").write_text(options[name], "utf-8")
        options[name] = table
    return "\n".join(farm.survey(**options).warnings)


def turbines(farm):
    rows = pq.read_table(farm.out / "turbines.parquet").to_pylist()
    return {(row["site"], row["turbine"]): row for row in rows if row["turbine"]}


@pytest.mark.parametrize(
    ("paths", "options"),
    [
        (["Nordvik/WTG-01/Blade A/a.jpg", "Solberg/WTG-01/a.jpg"], {}),
        (["x/Nordvik/2026 summer/WTG-01/a.jpg", "x/Solberg/2026 summer/WTG-01/a.jpg"], {}),
        (["Nordvik.zip/Nordvik/day 1/WTG-01/a.jpg", "2026-05-17/Solberg/WTG-01.zip/a.jpg"], {}),
        (["Nordvik/WTG-01/a.jpg", "Solberg/WTG-01/a.jpg"], {"pattern": "{turbine}/*"}),
        (["Nordvik/WTG-01/x/a.jpg", "Solberg/WTG-01/a.jpg"], {"pattern": "{site}/{turbine}/..."}),
        (["Nordvik_WTG-01_1.jpg", "Solberg_WTG-01_1.jpg"], {"pattern": "{site}_{turbine}_*"}),
        (["Nordvik/WTG-01/a.jpg", "Solberg/WTG-01/a.jpg"], {"turbines": "turbine\nWTG-01"}),
        (
            {"Nordvik/WTG-01/a.jpg": NORDVIK, "Solberg/WTG-01/a.jpg": SOLBERG},
            {"turbines": "turbine,lat,lon\nWTG-01,55,8"},
        ),
        (
            ["NORDVIK/wtg 01/a.jpg", "Solberg/WTG-01/a.jpg"],
            {"turbines": "site,turbine\nNordvik,WTG-01"},
        ),
        (
            ["a.jpg", "b.jpg"],
            {"manifest": "path,farm,wtg\na.jpg,Nordvik,WTG-01\nb.jpg,Solberg,WTG-01"},
        ),
        ({"DCIM/a.jpg": NORDVIK, "DCIM/b.jpg": SOLBERG}, {"turbines": BY_SITE}),
        ({"WTG-01/a.jpg": NORDVIK, "WTG-01/b.jpg": SOLBERG}, {"turbines": BY_SITE}),
        ({"north/WTG-01/a.jpg": NORDVIK, "Solberg/WTG01/a.jpg": None}, {"turbines": BY_SITE}),
    ],
)
def test_two_sites_each_keep_their_turbine(small_farm, paths, options):
    deliver(small_farm, paths, **options)
    assert {(row["site"], row["turbine"]) for row in small_farm.rows()} == TWO_SITES
    assert not any(row["conflict"] for row in small_farm.rows())
    assert turbines(small_farm).keys() - {("Nordvik", "WTG-02")} == TWO_SITES
    assert "Solberg/WTG-01" in (small_farm.out / "turbines/Solberg%2FWTG-01~7e.html").read_text()


@pytest.mark.parametrize(
    ("paths", "options", "expected"),
    [
        (["Nordvik/T1/a.jpg", "Nordvik/T2/a.jpg", "Nordvik/DCIM/b.jpg"], {}, "T1 T2"),
        (["day 1/T1/A/a.jpg", "day 2/T1/B/a.jpg", "photos/A07/a.jpg"], {}, "T1 A07"),
        (["north/T1/a.jpg", "south/T2/a.jpg"], {"turbines": "turbine\nT1\nT2"}, "T1 T2"),
        (
            {"Ana/T1/a.jpg": NORDVIK, "Ben/T1/a.jpg": NORDVIK},
            {"turbines": "turbine,lat,lon\nT1,55,8"},
            "T1",
        ),
        (["Solberg/WTG-01/a.jpg"], {"turbines": BY_SITE}, "WTG-01"),
        (
            ["101_NORD/A/a.jpg", "102_West/A/a.jpg"],
            {"turbines": "id\n101_NORD\n102_WEST"},
            "101_NORD 102_WEST",
        ),
        (["2001/north/a.jpg", "2002/flight1/a.jpg"], {"turbines": "id\n2001\n2002"}, "2001 2002"),
        (["2001/flight1/a.jpg", "101_Nord/A/a.jpg"], {}, "2001 101_Nord"),
        (["Su\u0308d 1/a.jpg", "Süd 1/b.jpg"], {"turbines": "turbine\nSüd 1"}, "Süd 1"),
        (
            [
                f"Farm-20260517T101500Z-1-00{n}.zip/Farm/{t}/{n}.jpg"
                for n in "12"
                for t in ("A1", "A2")
            ],
            {},
            "A1 A2",
        ),
        ([f"T1-20260517T101500Z-00{n}.zip/T1/A/{n}.jpg" for n in "12"], {}, "T1"),
        (["2026-05-17/T1/a.jpg", "2026-05-29/T1/a.jpg", "2025-05-17/T2/a.jpg"], {}, "T1 T2"),
        (["05.06.2026/T1/a.jpg", "05.12.2026/T1/a.jpg"], {}, "T1"),
    ],
)
def test_one_farm_has_plain_keys(small_farm, paths, options, expected):
    deliver(small_farm, paths, **options)
    keys = {row["turbine_key"] for row in turbines(small_farm).values()}
    assert keys == ({expected} if "Süd" in expected else {*expected.split()})


def test_the_one_top_folder_of_an_archive_is_no_turbine(small_farm):
    deliver(small_farm, ["all.zip/farm/Anna/A/a.jpg"], pattern="{turbine}/*/*")
    small_farm.source /= "all.zip"
    small_farm.survey(overwrite=True)
    assert list(small_farm.column("turbine").values()) == ["Anna"]


@pytest.mark.parametrize("inner", ["A01", "07", "Anna"])
def test_folders_that_read_two_ways_stop_with_the_pattern_for_each(small_farm, without_ray, inner):
    paths = [f"2026-05-17/Nordvik/{name}/Blade A/a.jpg" for name in (inner, "Berta")]
    with pytest.raises(UsageError, match="two ways") as stop:
        deliver(small_farm, paths)
    assert without_ray == []
    as_sites, as_turbines = re.findall(r"--pattern '([^']+)'", str(stop.value))
    small_farm.survey(pattern=as_sites)
    assert turbines(small_farm).keys() == {("Nordvik", inner), ("Nordvik", "Berta")}
    small_farm.survey(pattern=as_turbines)
    assert turbines(small_farm).keys() == {(None, "Nordvik")}


def test_a_name_of_two_sites_stops_unless_source_is_named_after_one(small_farm):
    with pytest.raises(UsageError, match="WTG-01 at Nordvik and Solberg"):
        deliver(small_farm, ["WTG-01/a.jpg"], turbines=BY_SITE)
    small_farm.source = small_farm.source.rename(small_farm.source.with_name("Solberg"))
    assert "whose sites have no photos: Nordvik" in deliver(small_farm, [], turbines=BY_SITE)
    assert turbines(small_farm).keys() == {("Solberg", "WTG-01")}


@pytest.mark.parametrize(
    "layout", ["{}-05-17/T1", "T1/17 May {}", "{}/T1", "{}/05/17/T1", "T1/DJI_{}05171124_001"]
)
def test_two_years_of_one_turbine_stop_unless_the_survey_is_dated(small_farm, layout):
    with pytest.raises(UsageError, match=r"T1 has folders dated .*2025.* and .*2026.*--flown"):
        deliver(small_farm, [f"{layout.format(year)}/a.jpg" for year in (2025, 2026)])
    small_farm.survey(flown="2026-05-17")
    assert turbines(small_farm).keys() == {(None, "T1")}


def test_two_years_by_the_cameras_clock_are_not_one_complete_flight(small_farm):
    for blade in "ABC":
        small_farm.put(f"T1/{blade}/old.jpg", photo_at(NORDVIK, blade, "2025:05:17 12:00:00"))
    assert "T1 (2025-05-17 and 2026-05-17)" in deliver(small_farm, {"T1/A/new.jpg": NORDVIK})
    assert turbines(small_farm)[None, "T1"]["status"] == "incomplete"
    assert "earlier_flight" in (small_farm.out / "refly.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("paths", "options", "warning", "count"),
    [
        (["WTG-01/a.jpg", "WTG-01/b.jpg", "wtg_01/a.jpg"], {}, "one name: wtg_01 as WTG-01", 1),
        (["T1/a.jpg", "T01/a.jpg"], {}, "kept apart: T01 and T1", 2),
        (["T1/a.jpg", "T1 (1).zip/a.jpg"], {}, "kept apart: T1 and T1 (1)", 2),
        (["Sued 1/a.jpg"], {"turbines": "turbine\nSüd 1"}, "kept apart: Sued 1 and Süd 1", 2),
        (["T9/a.jpg"], {"turbines": "turbine\nT1"}, "not in the registry: T9", 2),
        (["a.jpg", "b.jpg"], {"manifest": "path,turbine\na.jpg,T1\nb.jpg,t1"}, "kept apart", 2),
        (["T1/A/a.jpg", "T1/B/a.jpg", "T1/C/a.jpg", "T1/B1/a.jpg"], {}, "T1 (1, A, B, C)", 1),
        ({"T1/a.jpg": NORDVIK, "T1/b.jpg": SOLBERG}, {}, "may be of several turbines: T1", 1),
        ({"T1/a.jpg": NORDVIK, "T2/b.jpg": NORDVIK}, {}, "may be of one turbine: T1 and T2", 2),
    ],
)
def test_no_name_is_merged_or_split_in_silence(small_farm, paths, options, warning, count):
    assert warning in deliver(small_farm, paths, **options)
    assert len(turbines(small_farm)) == count


def test_the_index_has_a_map_of_each_site(small_farm):
    deliver(small_farm, {"a.jpg": NORDVIK, "b.jpg": SOLBERG}, turbines=BY_SITE)
    index = (small_farm.out / "index.html").read_text("utf-8")
    assert sorted(re.findall(r"Map of (\w+)</h2>", index)) == ["Nordvik", "Solberg"]
    assert "3 turbines at 2 sites" in index


def test_a_turbine_photographed_at_another_is_flagged(small_farm):
    paths = {f"Nordvik/WTG-02/{blade}/a.jpg": NORDVIK for blade in "ABC"}
    assert "3 of 3 of WTG-02 (at WTG-01)" in deliver(small_farm, paths, turbines=BY_SITE)
    row = turbines(small_farm)["Nordvik", "WTG-02"]
    assert (row["status"], row["taken_elsewhere"]) == ("incomplete", 3)
    assert "3 photos taken elsewhere" in (small_farm.out / "index.html").read_text("utf-8")


def test_documents_and_an_old_report_are_no_turbines_but_a_video_is(small_farm):
    deliver(small_farm, ["T1/a.jpg"])
    shutil.move(small_farm.out, small_farm.source / "old report")
    for path in ("flight log.txt", "logs/a.txt", "notes/README", "Anna/a.mp4", "T2/windy.txt"):
        small_farm.put(path, b"words")
    assert small_farm.survey().counts["read_in_this_run"] == 2
    assert {turbine for _, turbine in turbines(small_farm)} == {"T1", "T2", "Anna"}


def test_a_public_registry_gives_the_rows_of_this_farm(small_farm):
    rows = [f"{n},Farm {n // 5},{40 + n // 5 / 10},{8 + n % 5 / 100}" for n in range(2100)]
    table = "\n".join(["case_id,p_name,ylat,xlong", *rows, "7000,Twin,1,1", "7001,Twin,1,1"])
    assert "leaves out 2,097" in deliver(small_farm, {"1/a.jpg": NORDVIK}, turbines=table)
    assert turbines(small_farm).keys() == {("Farm 150", str(n)) for n in range(750, 755)}


def test_an_unmounted_site_keeps_its_turbine_and_its_file(small_farm, tmp_path):
    small_farm.put("Solberg/WTG-01/a.jpg", look="stained")
    deliver(small_farm, ["Nordvik/WTG-01/a.jpg"])
    pages = sorted((small_farm.out / "turbines").iterdir())
    (small_farm.source / "Solberg").rename(tmp_path / "away")
    assert "1 of Solberg/WTG-01" in deliver(small_farm, [])
    assert [row["turbine_key"] for row in small_farm.rows("defects")] == ["Solberg/WTG-01"]
    assert sorted((small_farm.out / "turbines").iterdir()) == pages


def test_a_title_and_a_date_reach_every_table_and_are_remembered(small_farm):
    small_farm.put("T1/a.jpg", look="stained")
    small_farm.survey()
    assert "Date flown unknown" in (small_farm.out / "index.html").read_text("utf-8")
    assert small_farm.rows("defects")[0]["flown"] is None
    small_farm.survey(title="Nordvik 2026", flown=date(2026, 5, 17))
    assert small_farm.survey().remembered == ["--title 'Nordvik 2026'", "--flown 2026-05-17"]
    for table in ("photos", "findings", "defects", "turbines.parquet"):
        (row,) = small_farm.rows(table)
        assert (row["title"], row["flown"]) == ("Nordvik 2026", date(2026, 5, 17))
    assert "Flown 17 May 2026" in (small_farm.out / "index.html").read_text("utf-8")
    with pytest.raises(UsageError, match="like 2026-05-17"):
        small_farm.survey(flown="05/06/2026")


def test_a_zips_encoding_is_asked_for_and_remembered(small_farm):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("XXXX1YYYY/a.jpg", tiny_photo(1))
    small_farm.put("day 1.zip", file.getvalue().replace(b"XXXX1YYYY", "能代1号機".encode("cp932")))
    with pytest.raises(UsageError, match="--zip-encoding"):
        small_farm.survey()
    small_farm.survey(zip_encoding="cp932")
    assert small_farm.survey().remembered == ["--zip-encoding cp932"]
    assert turbines(small_farm).keys() == {(None, "能代1号機")}


@pytest.mark.parametrize(
    ("first", "second", "warns"), [("Nordvik", "Solberg", True), ("day 1/A", "day 2/B", False)]
)
def test_one_name_in_file_names_at_two_sites_is_pointed_out(small_farm, first, second, warns):
    paths = [f"{first}/WTG-01_1.jpg", f"{second}/WTG-01_2.jpg"]
    said = deliver(small_farm, paths, pattern="{turbine}_*")
    assert ("{site} in --pattern: WTG-01 (Nordvik and Solberg)" in said) == warns
    assert ("several folders" in said) == warns
