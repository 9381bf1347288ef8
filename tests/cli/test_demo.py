import pandas as pd
import pytest

from benchmarks.drawn_farm import Tally
from bladeray.cli.main import main
from bladeray.datasets import farm


def test_the_default_model_finds_the_demos_damage(tmp_path, without_ray, capsys, monkeypatch):
    farms, draw = [], farm.draw_farm
    monkeypatch.setattr(farm, "draw_farm", lambda *a, **k: farms.append(draw(*a, **k)) or farms[0])
    with pytest.raises(SystemExit, match="0"):
        main(["demo", "--out", str(tmp_path)])

    assert "drawn, not real" in capsys.readouterr().out
    assert "Drawn sample farm" in (tmp_path / "index.html").read_text("utf-8")
    defects = pd.read_parquet(tmp_path / "defects")
    assert {"crack", "lightning", "erosion"} <= {*defects.label[defects.turbine == "WTG-02"]}
    (tally := Tally()).add(farms[0], tmp_path)
    assert all(severity <= 2 for _, severity in tally.false)
    assert all({*names} <= {"erosion", "paint_off"} for names in tally.misnamed)
    turbines = pd.read_parquet(tmp_path / "turbines.parquet").set_index("turbine")
    assert turbines.status["WTG-04"] == "not_inspected"


def test_the_demo_replaces_no_file_of_the_users(tmp_path, capsys):
    (theirs := tmp_path / "sample/turbines.csv").parent.mkdir()
    theirs.write_text("mine")
    with pytest.raises(SystemExit, match=r"[12]"):
        main(["demo", "--out", str(tmp_path)])
    assert "turbines.csv" in capsys.readouterr().err
    assert theirs.read_text() == "mine"
