import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from scipy.special import softmax

from bladeray import load_model
from bladeray.cli.main import main
from bladeray.errors import BladerayError
from bladeray.inspection import export
from bladeray.models.cascade.folder import CascadeModel
from bladeray.models.folder import read_model
from bladeray.storage.location import open_store

PIXELS = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)


def small_bladeyolo(**view):
    saved = read_model("bladeyolo")
    view = saved.card.view.model_copy(update={"input_px": 96, **view})
    return replace(saved, card=saved.card.model_copy(update={"view": view}))


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["export", "model", *map(str, arguments)])
    return stop.value.code


def test_an_exported_scn_gives_the_pipelines_probabilities(tmp_path):
    assert run("scn", "--out", tmp_path) == 0
    networks = json.loads((tmp_path / "export.json").read_text())["networks"]
    assert networks["localizer.onnx"]["outputs"]["predictions"][:2] == [1, 5]
    session = onnxruntime.InferenceSession(tmp_path / "classifier.onnx")
    images = np.float32(PIXELS.transpose(2, 0, 1)[None] / 255)
    (found,) = session.run(["probabilities"], {"images": images})
    inspector = load_model("scn", device="cpu")
    scn = inspector.model.scn
    wanted = scn.probabilities(scn.scores(inspector.embedder.embed([PIXELS])))
    np.testing.assert_allclose(np.log(found), np.log(wanted), atol=0.01)
    assert run("scn", "--out", tmp_path) == 2


def test_a_detector_is_exported_with_its_mask_in_standard_operators(tmp_path):
    manifest = export.export_model(small_bladeyolo(), open_store(tmp_path), PIXELS, batch=2)
    assert [*manifest["networks"]] == ["detector.onnx", "blade_mask.onnx"]
    assert manifest["networks"]["detector.onnx"]["outputs"]["predictions"] == [2, 8, 189]
    graph = onnx.load(tmp_path / "detector.onnx")
    onnx.checker.check_model(graph)
    assert {node.domain for node in graph.graph.node} == {""}
    assert {node.op_type for node in graph.graph.node}.isdisjoint({"If", "Loop", "NonZero"})


def test_a_graph_that_differs_from_pytorch_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_TOLERANCE", 0)
    localizer = load_model("scn", device="cpu").model.localizer
    with pytest.raises(BladerayError, match="differs from PyTorch"):
        export.export_model(localizer, open_store(tmp_path), PIXELS)
    assert not any(tmp_path.iterdir())


def test_a_cascades_exported_classifier_gives_its_probabilities(tmp_path):
    assert run("cascade", "--out", tmp_path) == 0
    networks = json.loads((tmp_path / "export.json").read_text())["networks"]
    assert set(networks) == {"frame.onnx", "proposer.onnx", "classifier.onnx"}

    crop = (PIXELS[None, :112, :112].transpose(0, 3, 1, 2) / 255).astype(np.float32)
    session = onnxruntime.InferenceSession(tmp_path / "classifier.onnx")
    hidden = session.run(None, {"images": crop})[0][0, 20:30].mean(axis=0).clip(min=0)
    layer = networks["classifier.onnx"]
    found = softmax(hidden @ layer["output_weights"] + layer["output_biases"])

    model = CascadeModel.unpacked(read_model("cascade"))
    class_token, patches = (each[0].numpy() for each in model.embedder()(torch.tensor(crop)))
    code = model.classifier.code(np.hstack([class_token, patches[20:30].mean(axis=0)]))
    assert found == pytest.approx(model.classifier.probabilities(code), abs=1e-3)
