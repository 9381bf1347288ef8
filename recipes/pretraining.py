"""Pretrain BladeYOLO-n on drawn damage. Every new model of that size starts from the result.

python -m recipes.pretraining DATA runs/drawn-damage

It leaves runs/bladeyolo-n, which goes in bladeray/starters/pretrained.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import typer
from numpy.random import default_rng
from PIL import Image

from bladeray.datasets.drawing.blades import draw_scene, marked
from bladeray.datasets.drawing.layer import LABELS
from bladeray.datasets.drawing.scene import BLADE, TOWER, Scene
from bladeray.datasets.drawing.shapes import widened
from bladeray.datasets.formats.yolo import write_yolo
from bladeray.datasets.labels import Label, LabelledPhoto
from bladeray.models.folder import SavedModel
from bladeray.training.fit import train_detector
from bladeray.training.settings import Augmentation, train_settings
from recipes.cascade import photos
from recipes.cascade.scenes import views
from recipes.credit import MASKS, NO_BLADE

CLASSES = (*LABELS[1:], "blade", "tower")
_SCENES = 9000
_SCENE_PX = 384
_REAL_BLADE_SHARE = 0.15
_JOINED_WITHIN_PX = 12
_LEAST_SIDE_PX = {"blade": 30, "tower": 30}
_HOLE_MARGIN_PX = 3
"""People box a pin hole loosely."""


def main(data: Path, out: Path, epochs: int = 4) -> None:
    prepared = out.with_name("drawn-damage-data")
    if not (prepared / "data.yaml").exists():
        write_yolo(CLASSES, _saved(_scenes(data), out.with_name("drawn-damage-photos")), prepared)
    settings = train_settings(
        "bladeyolo",
        data=[str(prepared)],
        out=str(out),
        pretrained=False,
        input_px=320,
        tile_px=0,
        mask="none",
        epochs=epochs,
        warm_up_epochs=0.1,
        hold_out=0,
        augmentation=Augmentation(scale_range=(0.6, 1.4), rotation_deg=0, colour=0.2),
        credit=[MASKS, NO_BLADE],
    )
    saved = train_detector(settings)
    card = saved.card.model_copy(update={"bank": None, "thresholds": {}})
    SavedModel(card, saved.weights).write(out.with_name("bladeyolo-n"))


def _scenes(data: Path) -> Iterator[Scene]:
    """Nothing comes from `fleet` or `aircraft`, on which learning from few labels is measured."""
    real = [*photos.masked_scenes(data)]
    strips = [strip for scene in real for strip in photos.backgrounds_in(scene)]
    backgrounds = [*photos.no_blade_photos(data) * 4, *strips]
    for number in range(_SCENES):
        rng = default_rng(number)
        if rng.random() < _REAL_BLADE_SHARE:
            (view,) = views(real, number, 1, (0.85, 2.8))
            yield marked(rng, view, backgrounds)
        else:
            yield draw_scene(rng, _SCENE_PX, backgrounds, bold=rng.random() < 0.45)


def _saved(scenes: Iterator[Scene], folder: Path) -> Iterator[LabelledPhoto]:
    folder.mkdir(parents=True, exist_ok=True)
    for number, scene in enumerate(scenes):
        Image.fromarray(scene.pixels).save(path := folder / f"{number}.jpg", quality=95)
        yield LabelledPhoto(path, tuple(_labels(scene)), group=path.stem)


def _labels(scene: Scene) -> Iterator[Label]:
    planes = {name: scene.labels == value for value, name in enumerate(LABELS) if value}
    planes |= {"blade": scene.parts == BLADE, "tower": scene.parts == TOWER}
    for name, plane in planes.items():
        is_whole = name in (*_LEAST_SIDE_PX, "pin_hole")
        joined = widened(plane, 1 if is_whole else _JOINED_WITHIN_PX)
        count, regions = cv2.connectedComponents(joined.astype(np.uint8))
        for region in range(1, count):
            x, y, width, height = cv2.boundingRect(((regions == region) & plane).astype(np.uint8))
            margin_px = _HOLE_MARGIN_PX * (name == "pin_hole")
            if max(width, height) + 2 * margin_px >= _LEAST_SIDE_PX.get(name, 6):
                box_px = np.array([x, y, x + width, y + height]) + margin_px * np.repeat([-1, 1], 2)
                yield Label.checked(name, (box_px / len(plane)).clip(0, 1))


if __name__ == "__main__":
    typer.run(main)
