"""What release 0.1.0 stored opens whole. The files in 0.1.0/ are never made again."""

import json
import shutil
import tarfile
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import pyarrow.parquet as pq
import pytest
import torch
from pypdfium2 import PdfDocument

import bladeray
from bladeray.cli.main import main
from bladeray.datasets.labelled import read_dataset
from bladeray.experiments.sweep.results import read_results
from bladeray.experiments.sweep.run import do_run
from bladeray.models.folder import RELEASED_FOLDER, read_model
from bladeray.records.reviewed import reviewed_spots
from bladeray.review.session import ReviewSession
from bladeray.storage.location import open_store
from bladeray.surveying.model_choice import choose_model
from testkit.s3_server import make_bucket
from tests.report.records import record, report

RELEASE = Path(__file__).with_name("0.1.0")
VERDICTS = {"lightning_scar": 5, "damage": 2, "oil_leakage": 2, None: 2}
SWEEP = "--models bladeyolo:none --budgets 50,100 --seeds 0 --epochs 1 --input-px 64 --tile 0"


@pytest.fixture
def stored(tmp_path):
    folder = tmp_path / "stored"
    with tarfile.open(RELEASE / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    for marker in [*folder.rglob("*.starter")]:
        shutil.copy(RELEASED_FOLDER / "bladeyolo/weights.safetensors", marker.with_suffix(""))
        marker.unlink()
    return folder


@pytest.fixture
def stored_in_bucket(stored, s3_endpoint, s3_bucket):
    """At the address where it was made. Only one test can use it, as the name is then taken."""
    store = open_store(make_bucket(s3_endpoint, "release-0-1-0"))
    for file in (local := open_store(stored)).list():
        store.write(file.key, local.read(file.key))
    return store.location


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([*map(str, arguments)])
    assert ended.value.code == 0


def assert_same_rows(table, earlier):
    """Later releases may add columns, and find faults in photos that passed."""
    rows = pq.read_table(table, columns=earlier.column_names).to_pylist()
    assert len(rows) == len(earlier) > 0
    for row, expected in zip(rows, earlier.to_pylist(), strict=True):
        if "fault" in expected:
            expected["fault"] = expected["fault"] or row["fault"]
        for name, value in expected.items():
            assert row[name] == (pytest.approx(value) if isinstance(value, float) else value), name


def test_a_survey_is_reported_again_with_its_verdicts(stored):
    dest = stored / "survey-2025"
    tables = {name: pq.read_table(dest / name) for name in ("photos", "findings", "defects")}
    for name in tables:
        shutil.rmtree(dest / name)
    shutil.rmtree(dest / "turbines")
    run("report", dest)
    for name, earlier in tables.items():
        assert_same_rows(dest / name, earlier)
    assert "lightning scar" in (dest / "turbines/WTG-02.html").read_text("utf-8").lower()


def test_given_rules_replace_a_surveys_unedited_ones(stored):
    (rules := stored / "mine.toml").write_text("rules = [{ severity = 5 }]")
    run("report", stored / "survey-2025", "--rules", rules)
    assert (stored / "survey-2025/rules.toml").read_text() == rules.read_text()


def test_a_review_goes_on_and_is_learnt_from(stored):
    dest = stored / "survey-2025"
    assert Counter(spot.label for spot in reviewed_spots(dest)) == VERDICTS
    session = ReviewSession(dest, "ben")
    judged = session.log.review.by_spot
    assert {verdict.reviewer for verdict in judged.values()} == {"ana"}
    (left_open,) = [item.spot.id for item in session.queue.items if item.spot.id not in judged]
    session.judge([left_open], "rejected")
    session.keep_up()
    run("train", "scn", dest, "--out", stored / "again")
    spots = read_model(stored / "again").card.training["review"]["spots"]
    assert (spots["lightning_scar"], spots["none"]) == (5, 3)


@pytest.fixture
def later_release(monkeypatch):
    monkeypatch.setattr("bladeray.models.folder.DEFAULT_MODEL", "scn")
    for module in ("bladeray", "bladeray.surveying.job", "bladeray.records.publish"):
        monkeypatch.setattr(f"{module}.__version__", "7.0.0")


def test_a_survey_keeps_its_finished_work(stored_in_bucket, later_release):
    bucket = stored_in_bucket
    summary = bladeray.survey(
        f"{bucket}/farm/2025",
        f"{bucket}/survey-2025",
        turbines=f"{bucket}/farm/turbines.csv",
    )
    assert (summary.counts["inspected"], summary.counts["read_in_this_run"]) == (6, 0)
    assert Counter(spot.label for spot in reviewed_spots(f"{bucket}/survey-2025")) == VERDICTS


@pytest.mark.parametrize("options", [[], ["--model", "bladeyolo"]])
def test_a_survey_that_was_copied_from_its_bucket_goes_on(stored, later_release, options):
    dest = stored / "survey-2025"
    defects = pq.read_table(dest / "defects")
    registry = ["--turbines", stored / "farm/turbines.csv"]
    run("survey", stored / "farm/2025", "--out", dest, *registry, *options)
    summary = json.loads((dest / "survey.json").read_text())
    assert (summary["bladeray_version"], summary["model"]["name"]) == ("7.0.0", "bladeyolo")
    assert summary["counts"]["read_in_this_run"] == 0
    assert_same_rows(dest / "defects", defects)


def test_a_survey_with_no_copy_of_its_starter_still_has_it_for_new_photos(stored):
    (kept,) = (stored / "survey-2025").glob("*/model")
    shutil.rmtree(kept)
    chosen = choose_model(open_store(stored / "survey-2025"), None, overwrite=False)
    assert chosen.for_new_work().fingerprint == "fa69d5388eaaff82"


@pytest.mark.parametrize("model", ["learnt", "detector"])
def test_a_model_finds_what_it_found(stored, model):
    inspector = bladeray.load_model(stored / model, device="cpu")
    earlier = json.loads((stored / "findings.json").read_text())[model]
    assert any(earlier.values())
    for path, expected in earlier.items():
        findings = inspector.inspect((stored / path).read_bytes()).findings
        assert [each.label for each in findings] == [label for label, *_ in expected]
        for finding, (_, confidence, *box_px) in zip(findings, expected, strict=True):
            assert finding.confidence == pytest.approx(confidence, abs=0.02)
            assert finding.box_px == pytest.approx(box_px, abs=1)


def test_a_model_keeps_its_fingerprint(stored):
    summary = json.loads((stored / "survey-2025/survey.json").read_text())
    (kept,) = (stored / "survey-2025").glob("*/model")
    assert read_model(kept).fingerprint == summary["model"]["fingerprint"] == "fa69d5388eaaff82"


def test_a_comparison_is_written_again_in_its_folder(stored):
    out = stored / "comparison"
    earlier = pq.read_table(out / "changes.parquet")
    (out / "changes.csv").unlink()
    run("compare", stored / "survey-2025", stored / "survey-2026", "--out", out)
    rows = pq.read_table(out / "changes.parquet", columns=earlier.column_names).to_pylist()
    now = {(row["old_defect_id"], row["new_defect_id"]): row for row in rows}
    assert len(rows) == len(earlier)
    for row in earlier.to_pylist():
        # The release called a defect stable even where it had not compared its sizes.
        change = "found_again" if row["change"] == "stable" and row["note"] else row["change"]
        expected = row | {"change": change, "note": None}
        assert now[row["old_defect_id"], row["new_defect_id"]] | {"note": None} == expected
    assert (out / "changes.csv").exists()


def test_a_comparison_is_recognised_and_a_copy_of_its_page_is_kept(stored):
    pages = stored / "comparison/turbines"
    shutil.copy(pages / "WTG-01.html", pages / "sent.html")
    other = report(stored / "other", [record("a", "T1")])
    run("compare", other, other, "--out", pages.parent)
    assert {file.name for file in pages.iterdir()} == {"T1.html", "sent.html"}


def test_an_export_is_recognised_and_replaced(stored):
    out = stored / "labels"
    assert len(read_dataset(out).photos) == 5
    (out / "notes.txt").write_text("mine")
    source = ["--source", stored / "farm/2025"]
    run("export", "labels", stored / "survey-2025", "--out", out, *source, "--overwrite")
    assert json.loads((out / "export.json").read_text())["format_version"] > 1
    assert sum(len(photo.labels) for photo in read_dataset(out).photos) == 9
    assert (out / "notes.txt").read_text() == "mine"


def test_a_half_finished_sweep_does_only_the_rest(stored, monkeypatch, capsys):
    def run_here(runs, *_, **__):
        for each in runs:
            do_run(each, torch.device("cpu"))

    monkeypatch.setattr("bladeray.distributed.sweep._run_all", run_here)
    out = stored / "sweep"
    (first,) = read_results(open_store(out))
    run(
        "sweep",
        stored / "labels",
        "--out",
        out,
        *SWEEP.split(),
        "--cached-views",
        0,
        "--device",
        "cpu",
    )
    assert "2 runs, of which 1 have finished" in capsys.readouterr().out
    results = read_results(open_store(out))
    assert first in results and [each.status for each in results] == ["done", "done"]
    assert "| bladeyolo-n:none (0.1.0) |" in (out / "tables.md").read_text("utf-8")
    assert read_model(out / "runs" / first.run).card.view.input_px == 64


def test_a_survey_is_exported_as_it_was_stored(stored, tmp_path):
    dest = stored / "survey-2025"
    run("export", "pdf", dest, "--out", tmp_path / "a.pdf")
    run("export", "report", dest, "--out", tmp_path / "a.zip")
    pages = [page.get_textpage().get_text_range() for page in PdfDocument(tmp_path / "a.pdf")]
    assert any("Lightning scar" in text for text in pages)
    assert b"Lightning scar" in ZipFile(tmp_path / "a.zip").read("report/turbines/WTG-02.html")
