import zipfile
from dataclasses import replace

import openpyxl
import pytest

from bladeray.errors import UsageError
from bladeray.sources import sheet, workbook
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
        "Wind Farm,Title,Alternative Title,Hub Height (m),Latitude,Longitude,\n"
        'Farm,01,K1,90.5,55.5,-8.25,\n,,,,,,\nFarm,"Su\u0308d, 1",K2,,55.625,-8,\n',
        "MaStR-Nr. der Einheit;Anzeige-Name der Einheit;Koordinate: Breitengrad (WGS84);"
        "Koordinate: Längengrad (WGS84);Name des Windparks;Nabenhöhe der Windenergieanlage\n"
        "SEE1;01;55,5;-8,25;Park;90,5\nSEE2;Süd, 1;55,625;-8;Park;\n",
    ],
    ids=["clean", "european", "gaps", "tabs", "uswtdb", "with alias", "greenbyte", "mastr"],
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
        ("turbine\nT1\nT2\nT1\n", "line 4: T1 is listed twice, first on line 2"),
        ("turbine,lat,lon\nT1,55.1,8\nT2,55.1,8\n", r"line 3: T2 has the position of T1 \(line 2"),
        (
            "turbine,lat,lon\nT1,55,8\n\nAll in WGS84,,\n",
            "line 4: 'All in WGS84' looks like a note",
        ),
        ("turbine,lat,lon\nT1,55,8\nTotal\n", "line 3: 'Total' looks like a note"),
        ("turbine\nT1\nT2\nT3 is still being built\n", "line 4: .* looks like a note"),
        ("site,turbine\nNordvik,T1\n,T2\n", "line 3: T2 has no site"),
        ("turbine" + "," * 100_000, "a line above the limit"),
        ("turbine,lat,lon\n,55,8\n", "no name"),
        ("turbine,lat,lat\nT1,55,8\n", "two latitude columns"),
        ('turbine,lat,lon\n"T1,55,8\nT2,56,8\n', "quote left open"),
    ],
    ids=lambda text: text[:40],
)
def test_a_doubtful_registry_names_the_cause(saved, text, message):
    with pytest.raises(UsageError, match=message):
        read_registry(saved(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(saved, encoding):
    with pytest.raises(UsageError, match="CSV UTF-8"):
        read_registry(saved("turbine\nSüd\n", encoding))


def workbook_of(file, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        worksheet = book.create_sheet(name)
        for row in rows:
            worksheet.append(row)
        worksheet["A3"].number_format = "00"
    book.save(file)
    return file


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    rows = [["Our farm"], ["ID", "Lat", "Lon", "Hub height (m)"], [1, 55.5, -8.25, 90.5, "new"]]
    rows += [[], ["Süd, 1", "55,625", -8]]
    file = workbook_of(tmp_path / "farm.xlsx", notes=[["Read me"]], turbines=rows)
    assert read_registry(file).turbines == FARM
    with pytest.raises(UsageError, match="on the sheets north and south"):
        read_registry(workbook_of(file, north=rows, south=rows))
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(UsageError, match=r"farm\.xlsx is damaged"):
        read_registry(file)


def test_a_table_past_a_limit_is_refused(tmp_path, saved, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 * 2**30)
    with pytest.raises(UsageError, match="limit of 64 MB"):
        Manifest(tmp_path / "huge.csv")
    monkeypatch.setattr(sheet, "MAX_SHEET_ROWS", 2)
    with pytest.raises(UsageError, match="limit of 2 rows"):
        read_registry(saved("turbine\nT1\nT2\n"))
    monkeypatch.setattr(workbook, "MAX_UNPACKED_MB", 1)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**20 + 1))
    with pytest.raises(UsageError, match="unpacks to more than the limit"):
        read_registry(tmp_path / "bomb.xlsx")


def test_a_manifest_gives_every_field(saved):
    manifest = Manifest(
        saved("File;WTG;Blade;Side;mm/px;Radius\nx/a.jpg;007;Blade 2;Leading edge;0,8;31")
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
