import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from bladeray.cli.train_scn import train_scn
from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.result import UNUSUAL, Signature
from bladeray.models.folder import read_model
from bladeray.models.scn.spot_classifier import SpotClassifier
from bladeray.training.scn.spots import JudgedSpot, train_on_spots
from tests.review.scripted import ELSEWHERE, Mark, ScriptedFarm

STARTER = read_model("bladeyolo")
EMBEDDINGS = dict(zip(["none", "crack", "burn", "new"], np.eye(32), strict=False))


def near(look, seed):
    return Signature.of(
        EMBEDDINGS[look] + np.random.default_rng(seed).normal(0, 0.06, 32)
    ).embedding


def spots(labels, turbines="abcd", seed=0):
    pairs = [(label, turbine) for label in labels for turbine in turbines]
    return [
        JudgedSpot(near(label, seed + n), label, UNUSUAL, turbine, f"{seed + n}.jpg")
        for n, (label, turbine) in enumerate(pairs)
    ]


def decisions(saved):
    classifier = SpotClassifier.unpacked(saved)
    return [classifier.decide(near(look, 999))[0] for look in EMBEDDINGS]


def test_a_learnt_model_is_the_detector_and_a_classifier(tmp_path):
    train_on_spots(STARTER, spots(["none", "crack", "burn"]), name="ours").write(tmp_path)
    saved = read_model(tmp_path)
    assert decisions(saved) == ["none", "crack", "burn", None]
    assert saved.card.named_classes == (*STARTER.card.classes, "burn", "crack")
    assert saved.network_key == STARTER.network_key
    assert len({saved.fingerprint, replace(saved, classifier=b"").fingerprint}) == 2
    scores = saved.card.scores["review"]
    assert (scores["accuracy"], scores["named"], scores["dismissed"]) == (1, 8, 4)


def test_repeats_on_one_turbine_do_not_flatter_the_accuracy():
    rng, judged = np.random.default_rng(0), []
    for turbine in range(40):
        look, label = Signature.of(rng.normal(size=32)).embedding, ("none", "crack")[turbine % 2]
        judged += [JudgedSpot(look, label, UNUSUAL, str(turbine), f"{n}.jpg") for n in range(3)]
    scores = train_on_spots(STARTER, judged, name="ours").card.scores["review"]
    assert scores["accuracy"] < 0.7
    assert scores["left_as_found"] == 120


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(["none"], ["none", None, None, None]), (["crack"], [None, "crack", None, None])],
)
def test_one_class_reaches_only_its_look_alikes(labels, expected):
    assert decisions(train_on_spots(STARTER, spots(labels), name="ours")) == expected


def test_a_class_seen_once_is_never_dismissed():
    judged = spots(["none"], "abcdefgh") + spots(["crack"], "a", seed=50)
    assert decisions(train_on_spots(STARTER, judged, name="ours"))[:2] in (
        ["none", "crack"],
        ["none", None],
    )


def test_one_turbine_is_set_aside_by_photo():
    saved = train_on_spots(STARTER, spots(["none", "crack"], [None] * 3), name="ours")
    assert saved.card.scores["review"]["set_aside_by"] == "photo"
    assert decisions(saved)[:2] == ["none", "crack"]


@pytest.mark.parametrize("turbines", ["", "abc"])
def test_too_few_verdicts_are_explained(turbines):
    with pytest.raises(BladerayError, match=f"at least 4 spots.* has {len(turbines)}"):
        train_on_spots(STARTER, spots(["crack"], turbines), name="ours")


def test_a_second_round_keeps_the_first_unless_a_verdict_changed():
    first = spots(["none", "crack"])
    learnt = train_on_spots(STARTER, first, name="first")
    second = train_on_spots(learnt, spots(["burn"], seed=50), name="second")
    assert decisions(second) == ["none", "crack", "burn", None]
    renamed = [replace(spot, label="split") for spot in first if spot.label == "crack"]
    assert decisions(train_on_spots(second, renamed, name="third"))[:3] == ["none", "split", "burn"]


def test_a_changed_bank_or_mask_changes_the_fingerprint(tmp_path):
    view = STARTER.card.view.model_copy(update={"mask": str(tmp_path / "blade-mask")})
    card = STARTER.card.model_copy(update={"bank": str(tmp_path / "blade-bank"), "view": view})
    saved, parts = replace(STARTER, card=card), [*map(read_model, ("blade-mask", "blade-bank"))]
    for part in parts:
        part.write(tmp_path / part.card.name)
    learnt = train_on_spots(saved, spots(["none"]), name="ours")
    fingerprints = {saved.fingerprint}
    for part in parts:
        replace(part, weights=b"other").write(tmp_path / part.card.name)
        fingerprints.add(saved.fingerprint)
    assert len(fingerprints) == 3
    with pytest.raises(BladerayError, match="another bank"):
        SpotClassifier.unpacked(learnt)


def test_a_lost_or_damaged_classifier_is_named(tmp_path):
    train_on_spots(STARTER, spots(["none"]), name="ours").write(tmp_path)
    (tmp_path / "classifier.safetensors").write_bytes(b"cut")
    with pytest.raises(BladerayError, match=r"classifier\.safetensors of ours is damaged"):
        SpotClassifier.unpacked(read_model(tmp_path))
    (tmp_path / "classifier.safetensors").unlink()
    with pytest.raises(BladerayError, match="lacks the classifier"):
        read_model(tmp_path)


def test_the_command_learns_from_a_reviewed_survey(without_ray, tmp_path, monkeypatch):
    farm = ScriptedFarm(tmp_path)
    for turbine in ("T1", "T2"):
        farm.put(f"{turbine}/a.jpg", Mark(looks_like="burn"))
        farm.put(f"{turbine}/b.jpg", Mark(looks_like="receptor", box=ELSEWHERE))
    farm.survey()
    app = typer.Typer()
    app.command()(train_scn)

    def run(*options):
        arguments = [str(farm.out), "--out", str(tmp_path / "ours"), *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    with pytest.raises(BladerayError, match="bladeray review"):
        run()
    with pytest.raises(UsageError, match="is a survey"):
        run("--crops")
    for turbine in ("T1", "T2"):
        farm.judge(f"{turbine}/a.jpg", "confirmed", label="burn")
        farm.judge(f"{turbine}/b.jpg", "rejected")
    monkeypatch.setitem(sys.modules, "torch", None)
    output = run()
    assert "2 burn, 2 rejected" in output and "On 2 turbines" in output
    assert "accuracy 1.000" in output
    card = json.loads((tmp_path / "ours/model.json").read_text())
    assert card["classifier"]["outputs"] == ["none", "burn"]
