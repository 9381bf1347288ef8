import json

import cv2
import numpy as np
import pytest
import torch

from bladeray import load_model
from bladeray.cli.main import main
from bladeray.datasets.drawing.blades import draw_scene
from bladeray.datasets.drawing.layer import LABELS
from bladeray.datasets.drawing.scene import BLADE
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import Label, LabelledPhoto
from bladeray.errors import BladerayError
from bladeray.models.cascade.folder import CascadeModel
from bladeray.models.folder import read_model
from bladeray.training.cascade.fine_tuning import MOST_LABELS, FineTuning, fine_tune
from bladeray.training.cascade.losses import as_images


def write_stickers(folder, split, seeds):
    """Blades with a green ring, which no class of the starter's is."""
    for kind in ("images", "labels"):
        (folder / kind / split).mkdir(parents=True)
    for seed in seeds:
        scene = draw_scene(rng := np.random.default_rng(seed), 384, bold=True)
        free = np.pad(((scene.parts == BLADE) & (scene.labels == 0)).astype(np.uint8), 1)
        if len(places := np.argwhere(cv2.distanceTransform(free, cv2.DIST_L2, 3) > 30)):
            y, x = places[rng.integers(len(places))].tolist()
            pixels = cv2.circle(scene.pixels[..., ::-1].copy(), (x, y), 11, (40, 220, 40), 8)
            cv2.imwrite(str(folder / "images" / split / f"{seed}.png"), pixels)
            row = f"0 {x / 384} {y / 384} {30 / 384} {30 / 384}"
            (folder / "labels" / split / f"{seed}.txt").write_text(row)


def test_a_new_class_is_learnt_and_the_old_ones_are_kept(tmp_path):
    write_stickers(data := tmp_path / "data", "train", range(12))
    write_stickers(data, "val", range(20, 26))
    (data / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [sticker]\n")
    with pytest.raises(SystemExit, match="0"):
        main(["train", "cascade", str(data), "--out", str(tmp_path / "ours"), "--steps", "60"])

    card, starter = (
        json.loads((tmp_path / "ours/model.json").read_text()),
        read_model("cascade").card,
    )
    assert set(card["classes"]) == {*starter.classes, "sticker"}
    assert card["credit"] == list(starter.credit)
    assert card["scores"]["val"]["classes"]["sticker"]["recall"] >= 0.5

    ours, kept, drawn = load_model(tmp_path / "ours"), 0, 0
    for seed in range(40, 48):
        scene = draw_scene(np.random.default_rng(seed), 384, bold=True)
        names = {
            name
            for value, name in enumerate(LABELS[:5])
            if value and (scene.labels == value).sum() > 1500
        }
        found = ours.inspect(cv2.imencode(".png", scene.pixels[..., ::-1])[1].tobytes()).findings
        kept, drawn = kept + len(names & {each.label for each in found}), drawn + len(names)
    assert kept >= drawn / 2 > 1


def test_adding_learns_a_new_class_and_makes_no_old_damage_less_likely(tmp_path):
    write_stickers(tmp_path, "train", range(4))
    (tmp_path / "data.yaml").write_text("train: images/train\nnames: [sticker]\n")
    photos, starter = read_dataset(tmp_path).photos, read_model("cascade")
    settings = FineTuning("ours", 10, only_adds=frozenset(["sticker"]))
    saved = fine_tune(starter, photos, settings, print)
    old, new = map(CascadeModel.unpacked, (starter, saved))

    scenes = [draw_scene(np.random.default_rng(x), 256, bold=True).pixels for x in range(3)]
    images = as_images([*scenes, photos[0].open().pixels()[64:320, 64:320]])
    with torch.no_grad():
        before, after = (x.proposer_network().as_probabilities()(images) for x in (old, new))
    assert torch.allclose(after[:, 1:-1], before[:, 1:], atol=1e-4) and after[:, -1].max() > 1e-4
    for code in old.examples["codes"][::20]:
        was, now = (x.classifier.probabilities(code) for x in (old, new))
        assert now[:-1] / now[:-1].sum() == pytest.approx(was, abs=1e-4)
    sticker = new.architecture.labels.index("sticker")
    stickers = new.examples["codes"][new.examples["label_ids"] == sticker]
    assert {new.classifier.probabilities(code).argmax() for code in stickers} == {sticker}


@pytest.mark.parametrize(
    ("start", "names", "message"),
    [
        ("scn", ["crack"], "a cascade cannot start from it"),
        ("cascade", [], "no box or outline"),
        ("cascade", ["unusual"], "cannot be named unusual"),
        ("cascade", ["crack"] * (MOST_LABELS + 1), "above the limit"),
    ],
)
def test_what_cannot_be_learnt_is_refused_before_any_photo_is_read(tmp_path, start, names, message):
    outline = Label.checked("", [0, 0, 1, 1]).outline
    photo = LabelledPhoto(tmp_path / "absent.jpg", tuple(Label(name, outline) for name in names))
    with pytest.raises(BladerayError, match=message):
        fine_tune(read_model(start), [photo], FineTuning("ours"), print)
