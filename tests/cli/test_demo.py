from functools import partial

import pandas as pd
import pytest

import bladeray.datasets.farm
from bladeray.cli import demo
from bladeray.cli.main import main
from bladeray.datasets.farm import draw_farm


def test_the_starter_finds_the_drawn_oil(tmp_path, without_ray, monkeypatch, capsys):
    def only_tips(folder, **options):
        return draw_farm(folder, **options | {"stations": 1, "faults": {}})

    monkeypatch.setattr(bladeray.datasets.farm, "draw_farm", only_tips)
    # The quicker starter.
    monkeypatch.setattr(demo, "run_and_print", partial(demo.run_and_print, model="scn"))
    with pytest.raises(SystemExit, match="0"):
        main(["demo", "--out", str(tmp_path)])

    assert "drawn, not real" in capsys.readouterr().out
    assert "Drawn sample farm" in (tmp_path / "index.html").read_text("utf-8")
    turbines = pd.read_parquet(tmp_path / "turbines.parquet").set_index("turbine")
    assert turbines.worst_label["WTG-02"] == "oil_leakage"
    assert turbines.status["WTG-04"] == "not_inspected"
    assert turbines.inspected.sum() >= 7
