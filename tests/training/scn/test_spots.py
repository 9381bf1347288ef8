import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import typer
from safetensors.numpy import load, save
from typer.testing import CliRunner

from bladeray.cli.train_scn import train_scn
from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.result import UNUSUAL, Finding, Signature
from bladeray.inspection.reviewed import as_reviewed
from bladeray.models.folder import read_model
from bladeray.models.scn.spot_classifier import SpotClassifier
from bladeray.training.scn.spots import JudgedSpot, train_on_spots
from tests.review.scripted import ELSEWHERE, Mark, ScriptedFarm

STARTER = read_model("bladeyolo")
EMBEDDINGS = dict(zip(["none", "crack", "burn", "new"], np.eye(32), strict=False))


def near(look, seed):
    return Signature.of(
        EMBEDDINGS[look] + np.random.default_rng(seed).normal(0, 0.04, 32)
    ).embedding


def spots(labels, turbines="abcd", seed=0):
    pairs = [(label, turbine) for label in labels for turbine in turbines]
    return [
        JudgedSpot(near(label, seed + n), label, UNUSUAL, turbine, f"{seed + n}.jpg")
        for n, (label, turbine) in enumerate(pairs)
    ]


def decisions(saved):
    classifier = SpotClassifier.unpacked(saved)
    return [classifier.decide(near(look, 999), UNUSUAL)[0] for look in EMBEDDINGS]


def test_a_learnt_model_is_the_detector_and_a_classifier(tmp_path):
    train_on_spots(STARTER, spots(["none", "crack", "burn"]), name="ours").write(tmp_path)
    saved = read_model(tmp_path)
    assert decisions(saved) == ["none", "crack", "burn", None]
    assert saved.network_key == STARTER.network_key
    assert len({saved.fingerprint, replace(saved, classifier=b"").fingerprint}) == 2
    scores = saved.card.scores["review"]
    assert (scores["accuracy"], scores["named"], scores["dismissed"]) == (1, 8, 4)


def test_a_class_is_checked_for_only_once_it_is_found_on_other_turbines():
    judged = spots(["burn"], "abcdef") + spots(["crack"], "abc") + spots(["new"], "a" * 9)
    first = train_on_spots(STARTER, judged, name="first")
    assert first.card.named_classes == (*STARTER.card.classes, "burn")
    second = train_on_spots(first, spots(["none"], seed=50), name="second")
    assert second.card.named_classes == first.card.named_classes


def outcome(saved, found_as, embedding, confidence=0.6):
    finding = Finding(found_as, confidence, 0, 0, 9, 9, "ours")
    kept = as_reviewed(finding, Signature.of(embedding), SpotClassifier.unpacked(saved))
    return kept and kept.label


def found_as(label, judged):
    return [replace(spot, found_as=label) for spot in judged]


def as_in_release_0_1_0(saved):
    arrays = load(saved.classifier)
    del arrays["kinds"]
    return replace(saved, classifier=save(arrays))


@pytest.mark.parametrize("stored", [lambda saved: saved, as_in_release_0_1_0])
def test_nothing_serious_or_only_roughly_alike_is_dismissed(stored):
    card = STARTER.card.model_copy(update={"classes": ("Hairline cracks", "oil_leakage")})
    rejected = [x for label in (*card.classes, UNUSUAL) for x in found_as(label, spots(["none"]))]
    saved = stored(train_on_spots(replace(STARTER, card=card), rejected, name="ours"))
    same, similar = near("none", 999), EMBEDDINGS["none"] + EMBEDDINGS["new"]
    assert outcome(saved, "oil_leakage", same) is outcome(saved, UNUSUAL, same) is None
    assert outcome(saved, "oil_leakage", similar) == "oil_leakage"
    assert outcome(saved, UNUSUAL, same, confidence=0.8) == UNUSUAL
    assert outcome(saved, "Hairline cracks", same) == "Hairline cracks"


def test_a_rejection_says_nothing_of_another_class():
    judged = found_as("dirt", spots(["none"])) + found_as("oil_leakage", spots(["burn"]))
    saved = train_on_spots(STARTER, judged, name="ours")
    for label in ("oil_leakage", UNUSUAL):
        assert outcome(saved, label, near("none", 999)) == label


def test_a_strong_spot_is_never_given_a_mild_name():
    as_dirt = [replace(spot, label="dirt") for spot in spots(["new"])]
    saved = train_on_spots(STARTER, as_dirt + spots(["burn"]), name="ours")
    assert outcome(saved, UNUSUAL, near("new", 999)) == "dirt"
    assert outcome(saved, UNUSUAL, near("new", 999), confidence=0.9) == UNUSUAL
    assert outcome(saved, UNUSUAL, near("burn", 999), confidence=0.9) == "burn"


def test_open_findings_count_as_true_and_the_accuracy_shows_their_loss():
    rejected = found_as("oil_leakage", spots(["none"]))
    left_open = [
        replace(spot, label=None) for spot in found_as("oil_leakage", spots(["none"], "eeee", 50))
    ]
    saved = train_on_spots(STARTER, rejected + left_open, name="ours")
    assert outcome(saved, "oil_leakage", near("none", 999)) == "oil_leakage"
    scores = saved.card.scores["review"]
    assert (scores["dismissed_wrongly"], scores["accuracy"]) == (4, 0)


def test_repeats_on_one_turbine_do_not_flatter_the_accuracy():
    rng, judged = np.random.default_rng(0), []
    for turbine in range(40):
        look, label = Signature.of(rng.normal(size=32)).embedding, ("none", "crack")[turbine % 2]
        judged += [JudgedSpot(look, label, UNUSUAL, str(turbine), f"{n}.jpg") for n in range(3)]
    scores = train_on_spots(STARTER, judged, name="ours").card.scores["review"]
    assert scores["accuracy"] < 0.2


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
        farm.put(f"{turbine}/b.jpg", Mark(looks_like="receptor", box=ELSEWHERE, confidence=0.6))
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
    assert "no severity rule names burn," in output
    assert "accuracy 1.000, against 0.000" in output
    card = json.loads((tmp_path / "ours/model.json").read_text())
    assert card["classifier"]["outputs"] == ["none", "burn"]
