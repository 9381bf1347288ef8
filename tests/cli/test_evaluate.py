import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bladeray.cli.main import main
from bladeray.models.card import DEFAULT_THRESHOLD
from bladeray.models.folder import read_model
from tests.datasets.formats.exports import BOX, PHOTO, lay_out, voc


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """With a model that finds oil in BOX, on three photos that each call it something else."""
    finding = SimpleNamespace(box_px=BOX, confidence=0.3, label="oil_leakage")
    found = SimpleNamespace(width_px=100, height_px=50, findings=[finding])
    inspector = SimpleNamespace(inspect_all=lambda paths: [found for _ in paths])
    monkeypatch.setattr("bladeray.evaluation.detector.load_model", lambda *_, **__: inspector)

    def run(*arguments, names=("Grease", "leak", "moss"), model="bladeyolo", status=0):
        for name in names:
            lay_out(tmp_path / "data", {f"{name}.jpg": PHOTO, f"{name}.xml": voc(name=name)})
        with pytest.raises(SystemExit) as stop:
            main(["evaluate", str(model), str(tmp_path / "data"), "--json", *arguments])
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return (json.loads(output.out) if not status else None), output.err

    return run


def test_classes_of_other_names_are_scored_as_the_models(evaluate):
    assert "--rename THEIRS=OURS" in evaluate(status=1)[1]
    scores, _ = evaluate("--rename", "grease=oil_leakage", "--rename", "leak=Oil leakage")
    assert (scores["classes"]["oil_leakage"]["boxes"], scores["unknown_classes"]) == (2, ["moss"])


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["leak"], "THEIRS=OURS"),
        (["lake=dirt"], "the data has no class lake"),
        (["leak=oil"], "bladeyolo has no class oil"),
        (["leak=dirt", "leak=damage"], "both dirt and damage"),
    ],
)
def test_a_wrong_rename_is_named(evaluate, pairs, message):
    assert message in evaluate(*(f"--rename={pair}" for pair in pairs), status=2)[1]


def test_a_class_without_a_threshold_has_the_default(evaluate, tmp_path):
    saved = read_model("bladeyolo")
    replace(saved, card=saved.card.model_copy(update={"thresholds": {}})).write(tmp_path / "m")
    scores, _ = evaluate(names=["Oil Leakage"], model=tmp_path / "m")
    oil = scores["classes"]["oil_leakage"]
    assert (oil["threshold"], oil["recall"]) == (DEFAULT_THRESHOLD, 1)


def test_scores_on_the_train_split_come_with_a_warning(evaluate, tmp_path):
    scores, printed = evaluate(names=["dirt", "damage"])
    assert "2 of the 2 scored photos are in the train split" in scores["warnings"][0] in printed
    (tmp_path / "data/val.txt").write_text("dirt.jpg")
    assert evaluate(names=[])[0]["warnings"] == []
