import json
import shutil
from dataclasses import replace
from pkgutil import resolve_name

import pytest
import torch

from bladeray.errors import BladerayError
from bladeray.models import backbone, folder
from bladeray.models.card import BackboneReference, ModelCard, View
from bladeray.models.folder import STARTERS_FOLDER, SavedModel, read_model, starter_names
from bladeray.models.kinds import KINDS, ModelKind
from bladeray.models.loading import load_detector
from bladeray.models.released import released_starter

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


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_the_code_that_a_kind_names_exists(kind):
    for name in filter(None, (kind.inspector, kind.detector, kind.exporter)):
        assert callable(resolve_name(name))


def test_a_self_contained_kind_embeds_in_its_own_space(monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "whole", ModelKind(unusual_spots="built_in"))
    SavedModel(CARD.model_copy(update={"kind": "whole"}), b"weights").write(tmp_path)
    saved = read_model(tmp_path)
    assert saved.card.seeks_unusual and saved.embedding_space == saved.network_key
    assert (saved.mask, saved.bank) == (None, None)
    assert not (tmp_path / "parts").exists()


def test_a_released_model_keeps_its_parts_when_the_starters_change(monkeypatch, tmp_path):
    released_starter("bladeyolo").write(released := tmp_path / "released")
    shutil.rmtree(released / "parts")
    for name in ("blade-mask", "blade-bank"):
        replace(read_model(name), weights=b"newer").write(tmp_path / "starters" / name)
    monkeypatch.setattr(folder, "STARTERS_FOLDER", tmp_path / "starters")
    assert read_model("blade-mask").weights == b"newer"
    saved = read_model(released)
    assert (saved.mask.network_key, saved.embedding_space) == (
        "fe48b77c9daee2d4",
        "c93e9477872301ab",
    )


def test_a_part_that_was_named_by_its_path_is_held_in_a_copy(saved, tmp_path):
    replace(read_model("blade-mask"), weights=b"own").write(tmp_path / "mask")
    view = View(input_px=64, mask=str(tmp_path / "mask"))
    saved = replace(saved, card=CARD.model_copy(update={"view": view}))
    fingerprint = saved.fingerprint
    saved.write(tmp_path / "copy")
    shutil.rmtree(tmp_path / "mask")
    assert read_model(tmp_path / "copy").fingerprint == fingerprint


@pytest.mark.parametrize("name", starter_names())
def test_starters_are_small_and_credit_their_data(name):
    assert sum(file.stat().st_size for file in (STARTERS_FOLDER / name).rglob("*")) < 15e6
    assert read_model(name).card.credit
