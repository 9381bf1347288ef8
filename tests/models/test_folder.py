import json

import pytest
import torch

from bladeray.errors import BladerayError
from bladeray.models import backbone
from bladeray.models.card import BackboneReference, ModelCard, View
from bladeray.models.folder import STARTERS_FOLDER, SavedModel, read_model, starter_names
from bladeray.models.loading import load_detector

CARD = ModelCard(
    name="tiny",
    kind="yolo",
    classes=("crack",),
    view=View(input_px=64),
    architecture={"variant": "yolo11n"},
    thresholds={"crack": 0.5},
)


@pytest.fixture
def saved():
    return SavedModel.from_tensors(CARD, {"weight": torch.ones(2)})


def test_a_model_reads_back_from_a_bucket(saved, s3_bucket):
    saved.write(f"{s3_bucket}/a model")
    assert read_model(f"{s3_bucket}/a model") == saved


def test_the_fingerprint_follows_behaviour_and_not_notes(saved):
    def changed(**update):
        return SavedModel(CARD.model_copy(update=update), saved.weights).fingerprint

    assert changed(scores={"map50": 1}) == saved.fingerprint != changed(thresholds={"crack": 0.4})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ('{"format_version": 2}', "format version 2"),
        (json.dumps(CARD.model_dump() | {"kind": "other"}), r"model\.json: kind"),
        (json.dumps(CARD.model_dump() | {"thresholds": {"crack": 50}}), "thresholds.crack"),
    ],
)
def test_a_damaged_card_is_explained(saved, tmp_path, text, message):
    saved.write(tmp_path)
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(BladerayError, match=message):
        read_model(tmp_path)


def test_nothing_stands_in_for_missing_or_wrong_weights(saved, tmp_path, monkeypatch):
    with pytest.raises(BladerayError, match="is not a model"):
        read_model(tmp_path)
    with pytest.raises(BladerayError, match="do not fit"):
        load_detector(saved)
    monkeypatch.setenv(backbone.FOLDER_VARIABLE, str(tmp_path))
    reference = BackboneReference(name="vit", sha256="0")
    with pytest.raises(BladerayError, match=r"huggingface\.co/timm/vit"):
        backbone.load_backbone(reference)
    (tmp_path / "vit").mkdir()
    (tmp_path / "vit/model.safetensors").write_bytes(b"other")
    with pytest.raises(BladerayError, match="SHA-256"):
        backbone.load_backbone(reference)


@pytest.mark.parametrize("name", starter_names())
def test_starters_are_small_and_credit_their_data(name):
    assert sum(file.stat().st_size for file in (STARTERS_FOLDER / name).iterdir()) < 15e6
    assert read_model(name).card.credit
