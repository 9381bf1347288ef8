import pandas as pd
import pytest

from bladeray import survey
from bladeray.cli.main import main
from testkit.trivial_model import TRIVIAL_MODEL, TrivialInspector, tiny_photo


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([*map(str, arguments)])
    return ended.value.code


def test_new_rules_regrade_a_survey_without_its_photos(tmp_path, without_ray, capsys):
    photo, out = tmp_path / "farm/T1/a.jpg", tmp_path / "out"
    photo.parent.mkdir(parents=True)
    photo.write_bytes(tiny_photo(1, "stained"))
    survey(tmp_path / "farm", out, model=TRIVIAL_MODEL, load_inspector=TrivialInspector)
    before = pd.read_parquet(out / "defects")
    photo.unlink()

    (out / "rules.toml").write_text("rules = [{severity = 5}]")
    assert run("report", out) == 0

    after = pd.read_parquet(out / "defects")
    assert (before.severity.item(), after.severity.item()) == (3, 5)
    assert before.defect_id.item() == after.defect_id.item()
    assert "Stop the turbine" in (out / "turbines/T1.html").read_text("utf-8")

    (out / "rules.toml").write_text("rules = [{severity = 9}]")
    assert run("report", out) == 2
    assert "rules.toml: rules, entry 1, severity" in capsys.readouterr().err
    assert (out / "survey.json").exists()


def test_a_folder_that_holds_no_survey_is_named(tmp_path, capsys):
    assert run("report", tmp_path) == 1
    assert "holds no survey" in capsys.readouterr().err
