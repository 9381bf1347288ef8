import json

import pytest

from bladeray.cli.main import main
from tests.fixtures.labelled import draw_boxes, list_groups


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([*map(str, arguments)])
    return ended.value.code


def test_train_then_evaluate(shared_ray, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    list_groups(draw_boxes(tmp_path / "set", ["rust"], train=48, val=4, sides=(32, 56)))
    quick = ["--input-px", 64, "--epochs", 16, "--batch", 4, "--device", "cpu"]
    assert run("train", "localizer", "set", "--out", "model", "--class", "rust", *quick) == 0
    assert "model on 4 val photos" in capsys.readouterr().out
    card = json.loads((tmp_path / "model/model.json").read_text())
    assert (card["classes"], [*card["scores"]]) == (["blade"], ["set_aside", "val"])

    (tmp_path / "set/data.yaml").write_text("val: images/val\nnames: [blade, x]")
    assert run("evaluate", "model", "set", "--json") == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["classes"]["blade"]["boxes"], scores["unknown_classes"]) == (4, ["x"])
    assert scores["map50"] > 0.5
    assert scores["classes"]["blade"]["recall"] > 0.5  # At the model's own threshold.


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["train", "yolo", "set", "--out", "m", "--size", "l"], 2, "takes --variant"),
        (["evaluate", "nowhere", "set"], 1, "nowhere is not a model"),
        (["evaluate", "bladeyolo", "nowhere"], 1, "nowhere does not exist"),
    ],
)
def test_mistakes_get_one_line(capsys, arguments, status, message):
    assert run(*arguments) == status
    assert message in capsys.readouterr().err
