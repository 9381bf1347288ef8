import re
import shutil
from datetime import date
from io import BytesIO
from urllib.parse import unquote
from zipfile import ZipFile

import pytest
from pypdfium2 import PdfDocument, raw

from bladeray import survey
from bladeray.errors import UsageError
from bladeray.exporting import fonts, pdf
from bladeray.exporting.archive import export_report
from bladeray.exporting.pdf import export_pdf
from bladeray.exporting.pdf_content import PdfContent
from bladeray.inspection.result import UNUSUAL
from bladeray.report.build import ReportContext, TurbineReport
from bladeray.storage.location import open_store, read_file
from testkit.report_truth import CARD
from testkit.trivial_model import TRIVIAL_MODEL, TrivialInspector, tiny_photo
from tests.cli.test_report import run
from tests.report.records import record


def surveyed(folder, out, turbines=("T1", "T2"), **options):
    for number, turbine in enumerate(turbines):
        photo = folder / "farm" / turbine / "a.jpg"
        photo.parent.mkdir(parents=True)
        photo.write_bytes(tiny_photo(number, "stained"))
    survey(folder / "farm", out, model=TRIVIAL_MODEL, load_inspector=TrivialInspector, **options)
    shutil.rmtree(folder / "farm")
    return out


@pytest.fixture
def dest(tmp_path, without_ray):
    return surveyed(tmp_path, tmp_path / "out", title="North Ridge", flown=date(2026, 5, 4))


def texts(file):
    pages = PdfDocument(read_file(file))
    return [" ".join(page.get_textpage().get_text_range().split()) for page in pages]


def test_every_page_says_where_it_belongs(dest, tmp_path):
    out = tmp_path / "farm.pdf"
    assert run("export", "pdf", dest, "--out", out) == 0
    cover, *turbines = texts(out)
    assert "Stop the turbine and inspect" in cover and "not checked" in cover
    for number, (turbine, text) in enumerate(zip(("T1", "T2"), turbines, strict=True), 2):
        assert f"North Ridge · {turbine} Flown 4 May 2026" in text
        assert f"Page {number} of 3" in text and f"{turbine}/a.jpg" in text
    assert len([*PdfDocument(out)[1].get_objects([raw.FPDF_PAGEOBJ_IMAGE])]) == 2


def test_a_long_name_keeps_its_end_in_the_header(tmp_path, without_ray):
    dest = surveyed(tmp_path, tmp_path / "out", title=f"{'Far ' * 12}North Ridge 2")
    export_pdf(dest, tmp_path / "a.pdf")
    assert "North Ridge 2 · T2" in texts(tmp_path / "a.pdf")[-1]


def test_turbines_are_chosen_by_name(dest, tmp_path):
    export_pdf(dest, tmp_path / "a.pdf", turbines=["t-2", "T2"])
    assert len(pages := texts(tmp_path / "a.pdf")) == 2 and "T1" not in "".join(pages)
    with pytest.raises(UsageError, match=r"no turbine T9\. It has T1, T2"):
        export_pdf(dest, tmp_path / "a.pdf", turbines=["T9"])


def test_a_work_pack_follows_the_rules_as_they_are_now(dest, tmp_path):
    assert export_pdf(dest, tmp_path / "a.pdf", min_severity=5).defects == 0
    (cover,) = texts(tmp_path / "a.pdf")
    assert "Work pack: severity 5" in cover and "T2" in cover
    (dest / "rules.toml").write_text("rules = [{severity = 5}]")
    assert export_pdf(dest, tmp_path / "a.pdf", min_severity=5).defects == 2


def test_a_work_pack_keeps_what_is_in_doubt_and_counts_the_rest(tmp_path):
    context = ReportContext(CARD.model_copy(update={"training": {"drawn_classes": ["crack"]}}))
    records = [
        record("a.jpg", labels=["pin_hole", UNUSUAL], box=(400.0, 300.0, 440.0, 400.0)),
        record("b.jpg", labels=["crack", "erosion"]),
    ]
    content = PdfContent(context, 4, tmp_path)
    content.add(TurbineReport.of("T1", records, context))
    document = content.document()
    (turbine,) = document["turbines"]
    assert [(each["title"], each["mark"]) for each in turbine["defects"]] == [
        ("#1 Crack", "4"),
        ("#3 Pin hole", "?"),
    ]
    assert len(turbine["strong"]) == 1
    assert dict(turbine["notes"])["Not shown:"] == "1 defect below severity 4 (erosion)."
    assert dict(document["notes"])["Learnt from drawn damage only:"].startswith("crack")


def test_names_stay_text_and_no_character_vanishes(tmp_path, without_ray, monkeypatch, caplog):
    # Of these two, STIX has the script letter that DejaVu lacks, and neither has Chinese.
    installed = [*fonts._BUNDLED.glob("STIXGeneral.ttf"), *fonts._BUNDLED.glob("LastResort*")]
    monkeypatch.setattr(fonts, "findSystemFonts", lambda: installed)
    title = '#panic("x") *Ветер* $ 𝒜 風'
    export_pdf(surveyed(tmp_path, tmp_path / "out", title=title), tmp_path / "a.pdf")
    assert title.replace("風", "[U+98A8]") in texts(tmp_path / "a.pdf")[0]
    assert "Date flown unknown" in texts(tmp_path / "a.pdf")[1]
    assert "No installed font has 風" in caplog.text


def test_too_large_a_pdf_is_refused(dest, tmp_path, monkeypatch):
    monkeypatch.setattr(pdf, "MOST_PICTURED", 1)
    with pytest.raises(UsageError, match="Narrow it with --turbine"):
        export_pdf(dest, tmp_path / "a.pdf")
    assert not (tmp_path / "a.pdf").exists()


@pytest.mark.parametrize(("kind", "name"), [("pdf", "a.pdf"), ("report", "a.zip")])
def test_only_an_unedited_export_is_replaced(dest, tmp_path, capsys, kind, name):
    out = tmp_path / name
    command = ("export", kind, dest, "--out", out)
    assert run(*command) == run(*command) == 0
    for content in (out.read_bytes() + b"a signature", b"X" + out.read_bytes()[1:], b"mine", b""):
        out.write_bytes(content)
        assert run(*command) == 2
        assert out.read_bytes() == content and "--overwrite" in capsys.readouterr().err
    assert run(*command, "--overwrite") == 0
    assert run("export", kind, dest, "--out", dest / "index.html", "--overwrite") == 2


def test_a_pdf_in_a_bucket_is_replaced_unless_edited(tmp_path, without_ray, s3_bucket):
    dest, out = surveyed(tmp_path, f"{s3_bucket}/out"), f"{s3_bucket}/sent/Süd 2.pdf"
    command = ("export", "pdf", dest, "--out", out)
    assert run(*command) == run(*command, "--turbine", "T2") == 0
    assert len(pages := texts(out)) == 2 and "T2/a.jpg" in pages[1]
    open_store(s3_bucket).write("sent/Süd 2.pdf", edited := read_file(out) + b"a signature")
    assert run(*command) == 2
    assert read_file(out) == edited
    with pytest.raises(UsageError, match="names no file in a bucket"):
        export_pdf(dest, s3_bucket)


def test_a_zip_from_a_bucket_holds_all_that_its_pages_link_to(tmp_path, without_ray, s3_bucket):
    dest = surveyed(tmp_path, f"{s3_bucket}/out", ("T1", "Süd 2"))
    export_report(dest, f"{s3_bucket}/farm.zip")
    archive = ZipFile(BytesIO(read_file(f"{s3_bucket}/farm.zip")))
    archive.extractall(tmp_path)
    assert all(name.isascii() for name in archive.namelist())
    pages = [*(tmp_path / "report").rglob("*.html")]
    assert len(pages) == 3
    for page in pages:
        assert page.read_bytes() == read_file(f"{dest}/{page.relative_to(tmp_path / 'report')}")
        links = re.findall(r'<a [^>]*href="([^"#]+)', page.read_text("utf-8"))
        assert links and all((page.parent / unquote(link)).is_file() for link in links)
