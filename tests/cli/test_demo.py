import pandas as pd
import pytest

from bladeray.cli.main import main


def test_the_default_model_finds_the_demos_damage(tmp_path, without_ray, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["demo", "--out", str(tmp_path)])

    assert "drawn, not real" in capsys.readouterr().out
    assert "Drawn sample farm" in (tmp_path / "index.html").read_text("utf-8")
    defects = pd.read_parquet(tmp_path / "defects")
    assert {"crack", "lightning", "erosion"} <= {*defects.label[defects.turbine == "WTG-02"]}
    assert (defects.severity[defects.turbine == "WTG-03"] <= 2).all()
    turbines = pd.read_parquet(tmp_path / "turbines.parquet").set_index("turbine")
    assert turbines.status["WTG-04"] == "not_inspected"
