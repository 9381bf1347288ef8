import json

import numpy as np
import pytest
from PIL import Image

from bladeray.cli.main import main
from bladeray.experiments.classifiers.features import fitted_on
from bladeray.experiments.classifiers.learners import CLASSIFIERS
from bladeray.experiments.heatmaps import heatmaps
from bladeray.models.card import ModelCard, View
from bladeray.models.folder import SavedModel, read_model
from bladeray.models.loading import build_detector
from bladeray.models.scn.folder import ScnModel
from tests.fixtures.labelled import draw_boxes
from tests.fixtures.scenes import save, scene


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["experiment", *map(str, arguments)])
    return stop.value.code


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name != "commonest"])
def test_each_classifier_learns_plain_clusters_with_a_class_absent(name):
    class_ids = np.arange(36) % 3 * 2
    features = np.eye(6)[class_ids] + np.random.default_rng(0).normal(0, 0.03, (36, 6))
    groups = [str(row // 3) for row in range(24)]
    predict = CLASSIFIERS[name][1](features[:24], class_ids[:24], groups, 0)
    assert predict(features[24:]).tolist() == class_ids[24:].tolist()


def test_principal_components_do_not_see_the_scored_fold():
    rows, seen = np.random.default_rng(0).random((12, 20), np.float32), np.arange(12) < 8
    spoilt = np.where(seen[:, None], rows, 9 * rows)
    assert np.array_equal(fitted_on("pca", rows, seen)[:8], fitted_on("pca", spoilt, seen)[:8])


def test_whole_photos_are_compared_with_and_without_the_localizer(tmp_path, capsys):
    data, out = draw_boxes(tmp_path / "data", train=12), tmp_path / "out"
    command = ["classifiers", data, "--out", out, "--features", "dinov2,pca", "--classifiers"]
    assert run(*command, "svm,bayes") == 2
    assert "choose from scn" in capsys.readouterr().err
    assert run(*command, "svm,commonest") == 0
    results = json.loads((out / "classifiers.json").read_text())["results"]
    accuracy = {(x["features"], x["localized"], x["classifier"]): x["accuracy"] for x in results}
    assert len(accuracy) == 8
    assert accuracy["dinov2", False, "svm"] > accuracy["dinov2", False, "commonest"]
    assert "| DINOv2, localized | DINOv2, whole photo |" in (out / "classifiers.md").read_text()
    assert Image.open(out / "tsne.png").size[0] > 800
    assert run(*command, "svm") == 2


def test_size_and_heatmap_of_a_letterboxed_model(tmp_path, capsys):
    card = ModelCard(
        name="stock",
        kind="yolo",
        classes=("$a_^$", "b"),
        view=View(input_px=64, resize="letterbox"),
        architecture={"variant": "yolo11n"},
    )
    saved = SavedModel.from_tensors(card, build_detector(card).own_tensors())
    saved.write(model := tmp_path / "model")
    assert run("size", model, "--json", "--input-px", 96) == 0
    (size,) = json.loads(capsys.readouterr().out)
    assert (size["input_px"], size["parameters"]) == (96, pytest.approx(2.59e6, rel=0.01))

    save(image := scene(0, (256, 128)), photo := tmp_path / "a.jpg")
    assert heatmaps(saved, np.asarray(image)).heat.shape == (2, 32, 64)
    command = ["heatmap", photo, "--model", model, "--out", tmp_path / "heat.png"]
    assert (run(*command), run(*command)) == (0, 2)
    assert Image.open(tmp_path / "heat.png").width == 1200


def test_heat_peaks_inside_the_box_that_was_found(real_data):
    localizer = ScnModel.unpacked(read_model("scn")).localizer
    photo = next((real_data / "fleet/images/val").glob("T14BladeB*"))
    (heat,), found = heatmaps(localizer, np.asarray(Image.open(photo)))
    y, x = np.multiply(np.unravel_index(heat.argmax(), heat.shape), 640 / len(heat))
    x0, y0, x1, y1 = found.boxes_px[0]
    assert x0 < x < x1
    assert y0 < y < y1
    assert heat.max() == pytest.approx(found.confidences[0])
