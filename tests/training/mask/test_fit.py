import json

import cv2
import numpy as np
import pytest
import timm
import torch

from bladeray.cli.main import main
from bladeray.datasets.labelled import read_dataset
from bladeray.inspection.blade_finder import BladeFinder
from bladeray.inspection.turbine_map import TurbineMap
from bladeray.models import blade_mask as network
from bladeray.models.backbone import DINOV2
from bladeray.models.card import BackboneReference
from bladeray.models.folder import read_model
from bladeray.photo.decode import open_photo
from bladeray.training.mask import fit as training
from bladeray.training.mask.views import altered_view
from tests.fixtures.labelled import draw_boxes


@pytest.fixture
def small_backbone(monkeypatch):
    torch.manual_seed(0)
    vit = timm.create_model(DINOV2, embed_dim=16, num_heads=1, dynamic_img_size=True).eval()
    reference = BackboneReference(name=DINOV2, sha256="random weights")
    monkeypatch.setattr(training, "reference_to", lambda name: reference)
    monkeypatch.setattr(training, "INPUT_PX", 64)
    for module in (network, training):
        monkeypatch.setattr(module, "load_backbone", lambda *_, **__: vit)


def draw_masked(folder, count=12, mask_size=(120, 80)):
    """A pale bar over a green field in each photo."""
    random = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for index in range(count):
        start, end = (int(each) for each in random.integers(10, 110, 2))
        mask = cv2.line(np.zeros((80, 120), np.uint8), (start, 0), (end, 79), 1, 24)
        pixels = np.uint8(np.where(mask[..., None], 225, (40, 110, 50)))
        cv2.imwrite(str(folder / "images" / f"{index}.png"), pixels)
        cv2.imwrite(str(folder / "masks" / f"{index}.png"), cv2.resize(mask, mask_size))
    return folder


def find(finder, data):
    photo = open_photo(data)
    (probabilities,) = finder.probabilities([finder.prepare(photo)])
    return TurbineMap.from_probabilities(probabilities, (photo.width_px, photo.height_px))


def test_the_command_trains_a_mask_that_finds_the_blade(small_backbone, tmp_path, capsys):
    data, out = draw_masked(tmp_path / "data"), tmp_path / "mask"
    boxes = draw_boxes(tmp_path / "boxes", train=2)
    command = ["train", "blade-mask", data, "--out", out, "--boxes", boxes, "--steps", 40]
    for status in (0, 2):  # The second run must not replace the first.
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, command)))
        assert stop.value.code == status
    assert "--overwrite" in capsys.readouterr().err

    saved = read_model(out)
    assert [fold["blade_iou"] > 0.7 for fold in saved.card.scores["held_out"]] == [True] * 3
    with pytest.raises(SystemExit):
        main(["evaluate", str(out), str(data), "--json"])
    scores = json.loads(capsys.readouterr().out)
    assert scores["blade_iou"] > 0.7 and scores["boxes_on_blade"] == scores["boxes"] == 12


def test_a_mask_of_another_shape_is_named(small_backbone, tmp_path, capsys):
    data = draw_masked(tmp_path / "data", count=2, mask_size=(80, 120))
    with pytest.raises(SystemExit):
        main(["train", "blade-mask", str(data), "--out", str(tmp_path / "mask")])
    assert "0.png does not have the shape" in capsys.readouterr().err


def test_altered_views_keep_the_mask_on_the_blade():
    mask = cv2.line(np.zeros((200, 300), np.uint8), (40, 0), (200, 199), 2, 40)
    pixels, random = np.uint8(np.dstack([mask * 120] * 3)), np.random.default_rng(0)
    views = [altered_view(pixels, mask, 64, random) for _ in range(20)]
    mixed = [(view, moved) for view, moved in views if 0.1 < (moved == 2).mean() < 0.9]
    assert mixed
    for view, moved in mixed:
        assert np.corrcoef(view[..., 1].ravel(), moved.ravel())[0, 1] > 0.9


def test_the_starter_finds_real_blades_and_none_in_a_wood(real_data):
    finder = BladeFinder(read_model("blade-mask"), "cpu", 1)
    labelled = read_dataset(real_data / "nordtank").split("val")[0]
    turbine = find(finder, labelled.path.read_bytes())
    assert 0.02 < turbine.blade.mean() < 0.4
    assert turbine.touches_turbine(labelled.boxes_px(*turbine.size_px)).all()
    assert not find(finder, (real_data / "cameras/DJI_0020.JPG").read_bytes()).blade.any()
