"""Train the blade localizer inside the `scn` starter.

python -m recipes.localizer DATA runs/localizer
"""

from dataclasses import replace
from pathlib import Path

import typer

from bladeray.datasets.formats.yolo import write_yolo
from bladeray.datasets.labelled import read_dataset
from bladeray.training.fit import train_detector
from bladeray.training.settings import train_settings
from recipes.credit import FLEET, MASKS

UNSEEN_SITE = "envC"


def main(data: Path, out: Path, epochs: int = 20) -> None:
    prepared = out.with_name("localizer-data")
    if not prepared.exists():
        _prepare(data, prepared)
    settings = train_settings(
        "localizer",
        data=[str(prepared)],
        out=str(out),
        name="localizer",
        epochs=epochs,
        warm_up_epochs=1,
        hold_out=0.08,
        credit=[FLEET, MASKS],
    )
    train_detector(settings)


def _prepare(data: Path, folder: Path) -> None:
    # In fleet, dirt nearly always boxes the whole blade. A photo without it has an unboxed blade.
    fleet = read_dataset(data / "fleet").renamed({"dirt": "blade"})
    photos = [photo for photo in fleet.split("train") if photo.labels]
    for photo in read_dataset(data / "masks").photos:
        photos.append(replace(photo, split="val" if photo.group == UNSEEN_SITE else "train"))
    write_yolo(fleet.classes, photos, folder)


if __name__ == "__main__":
    typer.run(main)
