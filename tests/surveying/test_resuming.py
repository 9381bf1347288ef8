"""Running a survey again loses nothing, whatever has happened to its photos, model or options."""

import logging
import os
import shutil
import tarfile
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from bladeray.errors import BladerayError, UsageError
from bladeray.models import folder
from bladeray.records.publish import republish
from bladeray.records.reviewed import FinishedSurvey
from bladeray.report.rules import parse_rules
from bladeray.storage.location import open_store
from testkit.tables import read_tables
from testkit.trivial_model import TRIVIAL_MODEL, tiny_photo

pytestmark = pytest.mark.usefixtures("without_ray")

OILY = "WTG-07/Blade A/LE/oily.jpg"
CHANGED_MODEL = replace(TRIVIAL_MODEL, weights=b"retrained")


@pytest.fixture
def farm(small_farm):
    small_farm.put(OILY, look="stained")
    small_farm.put("WTG-07/Blade A/LE/clean.jpg")
    small_farm.put("WTG-08/clean.jpg")
    return small_farm


def interrupted(farm, after=1, **options):
    def on_progress(done, total):
        if done == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        farm.survey(on_progress=on_progress, **options)


def with_defects(farm):
    return sorted(row["turbine"] for row in farm.rows("defects"))


def turbines(farm):
    return sorted(pq.read_table(farm.out / "turbines.parquet")["turbine"].to_pylist())


def rules_text(severity):
    return f'rules = [{{ severity = {severity}, labels = ["oil_leakage"] }}]\n'


@pytest.mark.parametrize("from_a_backup", [False, True])
def test_missing_photos_keep_their_results_and_return_finished(
    farm, tmp_path, without_ray, from_a_backup
):
    farm.survey()
    first = read_tables(farm.out)
    away = (farm.source / "WTG-07").rename(tmp_path / "away")
    farm.put("WTG-08/new.jpg")
    interrupted(farm)
    for _ in range(2):
        summary = farm.survey()
        assert (summary.counts["gone"], with_defects(farm)) == (2, ["WTG-07"])
        assert "2 of WTG-07" in summary.warnings[0]
        assert "missing from the source" in farm.column("reason")[OILY]

    away.rename(farm.source / "WTG-07")
    if from_a_backup:
        os.utime(farm.source / OILY, (1, 1))
    (farm.source / "WTG-08/new.jpg").unlink()
    assert farm.survey(forget_missing=True).counts["forgotten"] == 1
    assert (without_ray, read_tables(farm.out)) == ([3, 1], first)


def test_forgotten_photos_stay_forgotten(farm):
    farm.put("WTG-07/copy.jpg", (farm.source / OILY).read_bytes())
    farm.survey()
    shutil.rmtree(farm.source / "WTG-07")
    farm.survey(forget_missing=True)
    assert farm.survey().warnings == []
    assert list(farm.column("status")) == ["WTG-08/clean.jpg"]


def test_the_work_of_an_interrupted_first_run_is_kept_too(farm):
    interrupted(farm, after=2)
    shutil.rmtree(farm.source / "WTG-07")
    farm.survey()
    assert with_defects(farm) == ["WTG-07"]


def test_a_missing_photo_keeps_its_latest_result_and_its_place(farm, tmp_path):
    (manifest := tmp_path / "manifest.csv").write_text(
        "path,turbine\noily.jpg,North\nWTG-08/clean.jpg,South\n"
    )
    farm.put(OILY, tiny_photo("before the leak"))
    farm.survey(manifest=manifest)
    farm.put(OILY, look="stained")
    farm.survey()
    (farm.source / OILY).unlink()
    farm.survey(tile_px=640)
    assert with_defects(farm) == ["North"]


@pytest.mark.parametrize("content", [b"", tiny_photo("cut")[:-10]])
def test_a_photo_that_became_unreadable_keeps_its_result(farm, content):
    farm.survey()
    farm.put(OILY, content)
    farm.survey()
    counts = farm.survey().counts
    assert (counts["gone"], counts["read_in_this_run"], with_defects(farm)) == (1, 0, ["WTG-07"])
    assert "from an earlier run" in farm.column("reason")[OILY]
    farm.survey(forget_missing=True)
    farm.survey()
    assert (farm.column("status")[OILY], with_defects(farm)) == ("unreadable", [])


def test_a_damaged_archive_keeps_its_photos_results(farm):
    with tarfile.open(farm.source / "WTG-09.tar", "w") as archive:
        archive.add(farm.put("stain", look="stained"), "a.jpg")
    (farm.source / "stain").unlink()
    farm.survey()
    farm.put("WTG-09.tar", b"damaged")
    farm.survey()
    assert with_defects(farm) == ["WTG-07", "WTG-09"]


def test_a_photo_renamed_within_its_turbine_is_not_missing(farm):
    farm.survey()
    (farm.source / OILY).rename(farm.source / "WTG-07/Blade A/LE/renamed.jpg")
    assert farm.survey().warnings == []
    assert OILY not in farm.column("status")


@pytest.mark.parametrize("copy", ["for client/oily.jpg", "A/oily.jpg", "Z/Blade A/LE/o.jpg"])
def test_a_copy_under_another_name_takes_nothing_from_its_turbine(farm, copy):
    farm.put(copy, (farm.source / OILY).read_bytes())
    (warning,) = farm.survey().warnings
    assert "WTG-07" in with_defects(farm)
    assert OILY in warning and copy in warning
    assert copy in farm.column("conflict")[OILY]
    assert len(FinishedSurvey(open_store(farm.out)).photos) == 3

    shutil.rmtree(farm.source / "WTG-07")
    farm.survey()
    assert "WTG-07" in with_defects(farm)


def test_a_copy_under_no_turbine_is_a_duplicate(farm):
    farm.put("o.jpg", (farm.source / OILY).read_bytes())
    assert farm.survey().warnings == []
    assert farm.column("status")["o.jpg"] == "duplicate"


def test_the_same_disk_at_another_mount_point_is_finished(farm, tmp_path, without_ray):
    farm.survey()
    first = read_tables(farm.out)
    farm.source = farm.source.rename(tmp_path / "elsewhere")
    assert farm.survey().settings.source == str(farm.source)
    assert (without_ray, read_tables(farm.out)) == ([3], first)


def test_next_years_photos_under_the_same_names_are_another_survey(farm, tmp_path):
    farm.survey()
    farm.source = shutil.copytree(farm.source, tmp_path / "next year")
    for path in (OILY, "WTG-08/clean.jpg"):
        farm.put(path, tiny_photo(path.swapcase()))
    with pytest.raises(BladerayError, match=r"are others.*--overwrite"):
        farm.survey()


def test_options_are_remembered_until_they_are_dropped(farm, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "bladeray")
    (registry := tmp_path / "farm.csv").write_text("turbine\nWTG-07\nWTG-08\nWTG-09\n")
    monkeypatch.chdir(tmp_path)
    interrupted(farm, turbines="farm.csv", tile_px=0)
    monkeypatch.chdir(farm.source)
    summary = farm.survey()
    assert (summary.counts["read_in_this_run"], turbines(farm)[-1]) == (2, "WTG-09")
    assert f"As in the last run: --turbines {registry}, --tile 0" in caplog.text

    registry.unlink()
    assert "the survey's copy" in farm.survey().remembered[0]
    assert turbines(farm)[-1] == "WTG-09"
    shutil.rmtree(farm.out / "_records/options")
    with pytest.raises(UsageError, match="drop it with --turbines ''"):
        farm.survey()
    farm.survey(turbines="")
    assert farm.survey().remembered == ["--tile 0"]
    assert turbines(farm) == ["WTG-07", "WTG-08"]


def test_edited_rules_survive_other_rules_and_an_interrupted_overwrite(farm):
    farm.survey()
    (rules := farm.out / "rules.toml").write_text(rules_text(5))
    farm.survey()
    (warning,) = republish(farm.out, rules=parse_rules(rules_text(1).encode(), "try")).warnings
    assert "this report only" in warning
    assert [row["severity"] for row in farm.rows("defects")] == [1]
    interrupted(farm, overwrite=True)
    farm.survey()
    assert rules.read_text() == rules_text(5)
    assert [row["severity"] for row in farm.rows("defects")] == [5]


def test_given_rules_replace_an_unedited_copy_and_last(farm, tmp_path):
    for severity in (1, 5):
        (rules := tmp_path / "mine.toml").write_text(rules_text(severity))
        interrupted(farm, rules=rules, overwrite=True)
        assert farm.survey().warnings == []
        assert [row["severity"] for row in farm.rows("defects")] == [severity]


@pytest.fixture
def starter(tmp_path, monkeypatch):
    """The folder of the default model."""
    monkeypatch.setattr(folder, "STARTERS_FOLDER", tmp_path / "starters")
    monkeypatch.setattr(folder, "DEFAULT_MODEL", "trivial")
    TRIVIAL_MODEL.write(tmp_path / "starters/trivial")
    return tmp_path / "starters/trivial"


@pytest.mark.parametrize("model", [None, "trivial"])
def test_new_photos_get_the_surveys_model_though_the_starter_has_changed(farm, starter, model):
    farm.survey(model=model)
    CHANGED_MODEL.write(starter)
    farm.put("WTG-08/new.jpg")
    summary = farm.survey(model=model)
    assert summary.model.fingerprint == TRIVIAL_MODEL.fingerprint
    assert summary.counts["read_in_this_run"] == 1
    assert farm.survey(model=model, overwrite=True).model.fingerprint == CHANGED_MODEL.fingerprint


def test_a_survey_whose_model_is_gone_stops_only_for_new_work(farm, starter, tmp_path):
    farm.survey(model=None)
    shutil.rmtree(farm.out / "_records/model")  # As release 0.1.0 left it, for most kinds.
    moved = starter.rename(tmp_path / "moved")
    CHANGED_MODEL.write(starter)
    assert "has changed" in farm.survey(model=None).warnings[0]
    farm.put("WTG-08/new.jpg")
    with pytest.raises(BladerayError, match=r"gone or has changed.*--model.*--overwrite"):
        farm.survey(model=None)
    assert (farm.out / "survey.json").exists()
    assert farm.survey(model=moved).counts["read_in_this_run"] == 1


def test_a_changed_folder_is_not_passed_over_for_the_surveys_copy(farm, tmp_path):
    TRIVIAL_MODEL.write(model := tmp_path / "model")
    farm.survey(model=model)
    CHANGED_MODEL.write(model)
    farm.put("WTG-08/new.jpg")
    with pytest.raises(BladerayError, match="gone or has changed"):
        farm.survey(model=model)
    shutil.rmtree(model)
    assert farm.survey(model=model).counts["read_in_this_run"] == 1
