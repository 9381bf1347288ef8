from dataclasses import replace

import pytest

from bladeray.errors import UsageError
from bladeray.sources.assignment.assigner import Assigner
from bladeray.sources.assignment.manifest import Manifest
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.registry import read_registry
from bladeray.sources.assignment.turbine import Turbine
from bladeray.sources.file import SourceFile

FARM = (Turbine("01", 55.5, -8.25, 90.5, None), Turbine("Süd, 1", 55.625, -8.0, None, None))


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return save


def matched(location, *paths):
    manifest = Manifest(location)
    absent = manifest.match(SourceFile(path, path, len(path), "") for path in paths)
    return [Assigner(manifest=manifest).place(path).turbine for path in paths], absent


@pytest.mark.parametrize(
    "text",
    [
        'turbine,latitude,longitude,hub_height_m\n01,55.5,-8.25,90.5\n"Süd, 1",55.625,-8,\n',
        "\ufeffTurbine;Lat;Lon;Hub height (m)\r\n01;55,5;-8,25;90,5\r\nSüd, 1;55,625;-8;\r\n",
        "Turbines, north;;\n\n;;\nID;LAT;LONG;T_HH\n01;55,5;-8,25;90,5\n;;;\nSüd, 1;55,625;-8\n\n",
        "sep=\t\rturbine\tlat\tlon\thub_height\r 01 \t55.5°\t−8.25\t90.5\rSüd, 1\t55.625\t-8\tN/A",
        "case_id,p_name,t_hh,t_rd,xlong,ylat\n"
        '01,Farm,90.5,-9999,-8.25,55.5\n"Süd, 1",Farm,-9999.0,,-8,55.625\n',
        'case_id,t_hh,xlong,ylat,alias\n7,90.5,-8.25,55.5,01\n8,,-8,55.625,"Süd, 1"\n',
    ],
    ids=["clean", "european", "title and gaps", "tabs", "uswtdb", "uswtdb with alias"],
)
def test_a_registry_reads_the_same_however_it_was_saved(saved, text):
    assert tuple(replace(e, site=None) for e in read_registry(saved(text)).turbines) == FARM


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header row with a turbine column"),
        ("turbine,lat,lon\n", "lists no turbines"),
        ("turbine,lat,lon\nT1,55,5,8,2\n", "line 2: there are 5 cells under 3 headings"),
        ("turbine,lat,lon\nT1,6154000,8\n", "line 2: latitude is 6154000, outside -90 to 90"),
        ("turbine,lat,lon\nT1,55°30'N,8\n", "not a plain number"),
        ("turbine,lat,lon\nT1,55,\n", "both a latitude and a longitude"),
        ("turbine,lat,lon\nT1,55,8\nT1,56,8\n", "line 3: T1 is listed twice"),
        ("turbine,lat,lon\n,55,8\n", "no name"),
        ("turbine,lat,lat\nT1,55,8\n", "two latitude columns"),
        ('turbine,lat,lon\n"T1,55,8\nT2,56,8\n', "quote left open"),
    ],
)
def test_a_doubtful_registry_names_the_cause(saved, text, message):
    with pytest.raises(UsageError, match=message):
        read_registry(saved(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(saved, encoding):
    with pytest.raises(UsageError, match="CSV UTF-8"):
        read_registry(saved("turbine\nSüd\n", encoding))


def test_a_manifest_gives_every_field(saved):
    manifest = Manifest(
        saved("File;WTG;Blade;Side;mm/px;Radius\nx/a.jpg;007;2;Leading edge;0,8;31")
    )
    manifest.match([SourceFile("x/a.jpg", "", 1, "")])
    assert Assigner(manifest=manifest).place("x/a.jpg") == Placement(
        "007", "2", "LE", "manifest", mm_per_px=0.8, radius_m=31
    )


def test_a_row_may_spell_its_path_longer_shorter_or_the_windows_way(saved):
    table = saved(
        "path,turbine\nD:\\farm\\x\\a.JPG,1\nb.jpg,2\n./z/Su\u0308d.jpg,3\nq/c.jpg,4\ngone.jpg,5\n"
    )
    paths = ["x/a.jpg", "y.zip/b.jpg", "z.zip/Süd.jpg", "other/c.jpg"]
    assert matched(table, *paths) == (["1", "2", "3", None], ["gone.jpg", "q/c.jpg"])


def test_a_row_that_is_one_files_whole_path_names_no_other(saved):
    assert matched(saved("path,turbine\na.jpg,1\n"), "x/a.jpg", "a.jpg")[0] == [None, "1"]


@pytest.mark.parametrize(
    ("text", "paths", "message"),
    [
        ("path,turbine\na.jpg,1\n", ["x/a.jpg", "yy/a.jpg"], "could be x/a.jpg or yy/a.jpg"),
        ("path,turbine\nx/a.jpg,1\ny/a.jpg,2\n", ["a.jpg"], "could be x/a.jpg or y/a.jpg"),
        ("path,turbine\na.jpg,1\na.jpg,2\n", ["a.jpg"], "listed twice"),
        ("path,turbine\na.jpg,1\n", ["b.jpg"], "No row"),
        ("file,group\na.jpg,1\n", ["a.jpg"], "says nothing about any file"),
    ],
)
def test_a_doubtful_manifest_names_the_cause(saved, text, paths, message):
    with pytest.raises(UsageError, match=message):
        matched(saved(text), *paths)
