import json
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from bladeray.cli.main import main
from bladeray.datasets.examples import read_examples
from bladeray.errors import BladerayError
from bladeray.inspection.scn.blade_crops import Localizer
from bladeray.models.folder import read_model
from bladeray.models.scn.folder import ScnModel
from bladeray.training.scn import fit
from bladeray.training.scn.blades import label_crops, train_scn
from tests.fixtures.labelled import COLOURS, draw_boxes


@pytest.fixture(autouse=True)
def small_search(monkeypatch):
    monkeypatch.setattr(fit, "SIZES", (10, 40))


def draw_folders(root, counts):
    random = np.random.default_rng(0)
    for folder, count in counts.items():
        (root / folder).mkdir(parents=True)
        for index in range(count):
            pixels = random.integers(110, 146, (64, 64, 3), np.uint8)
            pixels[16:48, 16:48] = COLOURS.get((root / folder).name, pixels[16:48, 16:48])
            Image.fromarray(pixels).save(root / folder / f"{index}.png")
    return root


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


def test_class_folders_from_the_command_line(tmp_path, capsys):
    counts = {f"train/{name}": 4 for name in ("rust", "chip", "Healthy")}
    data = draw_folders(tmp_path / "data", counts | {"val/rust": 1, "val/chip": 1, "val/none": 1})
    command = ("train", "scn", data, "--out", tmp_path / "paint")
    status, printed, warned = run(capsys, *command)
    assert status == 0
    assert "whole files: 4 chip, 4 none, 4 rust" in printed
    assert "no severity rule names chip, rust," in warned
    saved = read_model(tmp_path / "paint")
    assert (saved.card.name, saved.card.classes) == ("paint", ("chip", "rust"))
    assert ScnModel.unpacked(saved).localizer == ScnModel.unpacked(read_model("scn")).localizer

    scores = json.loads(run(capsys, "evaluate", tmp_path / "paint", data, "--json")[1])
    assert (scores["split"], scores["photos"], scores["accuracy"]) == ("val", 3, 1)
    assert "Accuracy 1.000" in run(capsys, "evaluate", tmp_path / "paint", data)[1]

    status, _, complaint = run(capsys, *command)
    assert status == 2
    assert "--overwrite" in complaint


def test_boxes_label_the_crops_that_hold_them(tmp_path, monkeypatch):
    whole = np.array([[0, 0, 96, 96]], np.float32)
    monkeypatch.setattr(Localizer, "locate", lambda _, frames: [whole] * len(frames))
    examples = read_examples(draw_boxes(tmp_path, train=8)).only(["rust"])
    card = train_scn(examples, read_model("scn"), name="rust").card
    assert card.classes == ("rust",)
    assert card.training["crops"] == {"none": 4, "rust": 4}


@pytest.mark.parametrize(
    ("boxes", "label"),
    [
        ({}, "none"),
        ({"oil": (200, 0, 220, 20)}, "none"),
        ({"oil": (10, 10, 30, 30)}, "oil"),
        ({"oil": (95, 10, 115, 30)}, None),
        ({"dirt": (0, 0, 100, 900)}, "dirt"),
        ({"dirt": (0, 0, 100, 100), "oil": (10, 10, 30, 30)}, "oil"),
    ],
)
def test_a_crop_takes_the_rarest_defect_that_it_clearly_shows(boxes, label):
    window, corners = np.array([[0.0, 0, 100, 100]]), np.reshape([*boxes.values()], (-1, 4))
    assert label_crops(window, corners, [*boxes], Counter(dirt=9, oil=2)) == [label]


@pytest.mark.parametrize(
    ("counts", "spoil", "message"),
    [
        ({"rust": 0}, None, "holds no photos"),
        ({"rust": 3}, None, "the train split has rust"),
        ({"val/rust": 2, "val/chip": 2}, None, "has no examples"),
        ({"rust": 1, "chip": 1}, None, "at least two groups"),
        ({"rust": 2, "chip": 2}, lambda root: shutil.copy(root / "rust/0.png", root), "no class"),
        ({"rust": 2, "chip": 2}, lambda root: (root / "chip/1.png").write_text("x"), "1.png"),
    ],
)
def test_unusable_data_is_explained(tmp_path, counts, spoil, message):
    draw_folders(tmp_path, counts)
    if spoil:
        spoil(tmp_path)
    with pytest.raises(BladerayError, match=message):
        train_scn(read_examples(tmp_path), read_model("scn"), name="unusable")


def test_an_unknown_class_is_refused_with_the_known_ones(boxes_data):
    with pytest.raises(BladerayError, match=r"no class 'oil'\. Its classes are: rust, chip"):
        read_examples(boxes_data).only(["oil"])
