"""Train the `bladeyolo` starter, or the stock detector that it is compared with.

python -m recipes.bladeyolo DATA runs/bladeyolo
python -m recipes.bladeyolo DATA runs/yolo11n --baseline yolo11n --epochs N
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from bladeray.datasets.formats.yolo import write_yolo
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto
from bladeray.training.fit import train_detector
from bladeray.training.settings import Augmentation, train_settings
from recipes.credit import FLEET, ILIAD


def main(data: Path, out: Path, epochs: int = 20, baseline: str | None = None) -> None:
    prepared = out.with_name("bladeyolo-data")
    if not prepared.exists():
        _prepare_fleet(data / "fleet", prepared / "fleet")
        _prepare_iliad(data / "iliad", prepared / "iliad")
    settings = train_settings(
        "yolo" if baseline else "bladeyolo",
        data=[str(prepared / "fleet"), str(prepared / "iliad")],
        out=str(out),
        architecture={"variant": baseline},
        epochs=epochs,
        batch=4,
        hold_out=0.12,
        tile_px=1280,
        catch_all_class="damage",
        augmentation=Augmentation(most_zoom=4.0, quarter_turn_share=0.15),
        credit=[FLEET, ILIAD],
    )
    train_detector(settings)


def _prepare_fleet(source: Path, folder: Path) -> None:
    """Each photo comes in three augmented copies. Where it shows only dirt, one is enough."""
    fleet, kept = read_dataset(source), {}
    for photo in fleet.split("train"):
        only_dirt = all(label.name == "dirt" for label in photo.labels)
        kept[photo.path.name.partition(".rf.")[0] if only_dirt else photo.path.name] = photo
    write_yolo(fleet.classes, kept.values(), folder)


def _prepare_iliad(source: Path, folder: Path) -> None:
    """DTU's photos are not for commercial use, and the mosaics hold pieces of them too."""
    iliad = read_dataset(source, skip_bad_labels=True)
    usable = [x for x in iliad.photos if not x.path.name.startswith("DJI_") and not _is_mosaic(x)]
    write_yolo(iliad.classes, [replace(photo, split="train") for photo in usable], folder)


def _is_mosaic(photo: LabelledPhoto) -> bool:
    pixels = photo.open().pixels().astype(np.int16)
    across, down = _longest_seam(pixels), _longest_seam(pixels.swapaxes(0, 1))
    return across > 0.45 or across + down > 1.0


def _longest_seam(pixels: np.ndarray) -> float:
    """The largest share of one row that differs sharply from the row above it."""
    change = np.abs(np.diff(pixels, axis=0)).sum(axis=2)
    abrupt = change[2:-2] > np.maximum(change[:-4], change[4:]) + 10
    return float(abrupt.mean(axis=1)[100:-100].max())


if __name__ == "__main__":
    typer.run(main)
