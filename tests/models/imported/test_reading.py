from fractions import Fraction
from zipfile import ZipFile

import onnx
import pytest
import torch
from torch import nn
from ultralytics.nn.modules import Detect
from ultralytics.nn.tasks import PoseModel

from bladeray.errors import BladerayError
from bladeray.models.folder import read_model
from bladeray.models.imported.checkpoint import ImportedYolo
from bladeray.storage.location import open_store


def changed(file, folder, change):
    checkpoint = torch.load(file, weights_only=False)
    change(checkpoint["model"])
    torch.save(checkpoint, folder / "best.pt")
    return folder / "best.pt"


def test_a_checkpoint_is_kept_without_its_pickle(detector, tmp_path):
    saved = read_model(detector)
    assert (saved.card.classes, saved.card.view.input_px) == (("rust", "chip"), 64)
    saved.write(tmp_path / "kept.pt")
    assert {x.suffix for x in (tmp_path / "kept.pt").rglob("*.*")} == {".json", ".safetensors"}
    assert read_model(tmp_path / "kept.pt").fingerprint == saved.fingerprint
    assert read_model(detector.with_name("epoch0.pt")).weights == saved.weights


def test_a_checkpoint_is_read_from_a_bucket(detector, s3_bucket):
    open_store(s3_bucket).write("models/best.pt", detector.read_bytes())
    assert read_model(f"{s3_bucket}/models/best.pt").weights == read_model(detector).weights


def test_a_fused_checkpoint_computes_the_same(detector, tmp_path):
    fused = changed(detector, tmp_path, lambda model: model.float().fuse(verbose=False))
    images = torch.rand(1, 3, 64, 64)
    first, second = (ImportedYolo(read_model(x).tensors())(images) for x in (detector, fused))
    torch.testing.assert_close(first, second)


def test_a_segmenter_of_ultralytics_8_0_is_read(segmenter, tmp_path):
    old = changed(segmenter, tmp_path, lambda x: setattr(x.model[-1], "detect", Detect.forward))
    assert read_model(old).weights == read_model(segmenter).weights


def test_a_checkpoint_that_was_saved_with_dill_is_read(detector, tmp_path):
    by_pickle, by_dill = b"c__builtin__\nset\n", b"cdill._dill\n_load_type\nU\x03set\x85R"
    with ZipFile(detector) as source, ZipFile(tmp_path / "best.pt", "w") as copy:
        contents = {name: source.read(name) for name in source.namelist()}
        assert any(by_pickle in each for each in contents.values())
        for name, content in contents.items():
            copy.writestr(name, content.replace(by_pickle, by_dill))
    assert read_model(tmp_path / "best.pt").weights == read_model(detector).weights


def test_the_yaml_is_never_read(detector, tmp_path):
    layout = {"activation": "1 / 0", "backbone": [[-1, 1, "NoSuchLayer", []]]}
    file = changed(detector, tmp_path, lambda model: model.yaml.update(layout))
    assert read_model(file).weights == read_model(detector).weights


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: setattr(x, "note", Fraction(1, 2)), "needs fractions.Fraction"),
        (lambda x: setattr(x.model[0], "act", nn.Softsign()), "needs torch.nn.*Softsign"),
        (lambda x: setattr(x.model[0], "note", {"a": 1}), "model.0.note is a dict"),
        (lambda x: setattr(x, "__class__", PoseModel), "its task is pose"),
        (lambda x: setattr(x, "names", {0: "rust"}), "finds 2 classes, and names 1"),
        (lambda x: setattr(x.model[0], "note", [[[0] * 100] * 100] * 100), "far more"),
    ],
)
def test_a_checkpoint_that_cannot_be_used_is_named(detector, tmp_path, change, cause):
    with pytest.raises(BladerayError, match=f"Cannot use {tmp_path}/best.pt: .*{cause}"):
        read_model(changed(detector, tmp_path, change))


@pytest.mark.parametrize("name", ["best.pt", "BEST.ONNX"])
def test_a_missing_or_damaged_file_is_named(detector, tmp_path, name):
    with pytest.raises(BladerayError, match=f"no file .*{name}.*downloads no"):
        read_model(tmp_path / name)
    for content in (b"", b"version https://git-lfs", detector.read_bytes()[:9000]):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(BladerayError, match=f"{name}: it is damaged"):
            read_model(tmp_path / name)


def test_bare_weights_are_refused(tmp_path):
    torch.save(nn.Linear(1, 1).state_dict(), tmp_path / "best.pt")
    with pytest.raises(BladerayError, match="no whole model"):
        read_model(tmp_path / "best.pt")


def test_an_onnx_file_reads_no_other_file(end_to_end_onnx, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load(end_to_end_onnx), "best.onnx", save_as_external_data=True)
    with pytest.raises(BladerayError, match=r"best\.onnx: it keeps weights in other files"):
        read_model("best.onnx")


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [({"task": "classify"}, "its task is classify"), ({"end2end": "False"}, "does not fit")],
)
def test_an_onnx_file_of_another_form_is_refused(end_to_end_onnx, tmp_path, metadata, cause):
    model = onnx.load(end_to_end_onnx)
    onnx.helper.set_model_props(model, {x.key: x.value for x in model.metadata_props} | metadata)
    onnx.save(model, tmp_path / "best.onnx")
    with pytest.raises(BladerayError, match=cause):
        read_model(tmp_path / "best.onnx")
