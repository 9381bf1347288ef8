"""Train the blade localizer inside the `scn` starter: on the real photos, then with composites.

python -m recipes.localizer DATA runs/localizer
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from bladeray.datasets.formats.yolo import write_yolo
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto
from bladeray.models.folder import CARD_FILE
from bladeray.training.fit import train_detector
from bladeray.training.settings import Augmentation, train_settings
from recipes.composites import composites
from recipes.credit import FLEET, MASKS

UNSEEN_SITE = "envC"


def main(data: Path, out: Path) -> None:
    # In fleet, dirt nearly always boxes the whole blade. A photo without it has an unboxed blade.
    fleet = read_dataset(data / "fleet").renamed({"dirt": "blade"})
    boxed = [photo for photo in fleet.split("train") if photo.labels]
    masked = [photo for photo in read_dataset(data / "masks").photos if photo.group != UNSEEN_SITE]
    first = out.with_name("localizer-first")
    if not (first / CARD_FILE).exists():
        _train([*boxed, *masked], first, epochs=20, warm_up_epochs=1)

    single_copies = [*{photo.path.name.partition(".rf.")[0]: photo for photo in boxed}.values()]
    # Runs of frames instead of whole sites, so that some of them help to choose the threshold.
    masked = [replace(photo, group=f"run{index // 6}") for index, photo in enumerate(masked)]
    pasted = composites(masked, single_copies, 900, out.with_name("localizer-composites"))
    _train(
        [*single_copies, *masked, *pasted],
        out,
        start_from=str(first),
        epochs=14,
        warm_up_epochs=0.3,
        learning_rate=0.004,
        augmentation=Augmentation(
            mosaic_share=0.2, scale_range=(0.85, 1.6), rotation_deg=20, quarter_turn_share=0.3
        ),
    )


def _train(photos: list[LabelledPhoto], out: Path, **chosen: Any) -> None:
    folder = out.with_name(f"{out.name}-data")
    if not folder.exists():
        write_yolo(("blade",), photos, folder)
    shared = {"name": "localizer", "hold_out": 0.08, "credit": [FLEET, MASKS]}
    train_detector(train_settings("localizer", data=[str(folder)], out=str(out), **shared | chosen))


if __name__ == "__main__":
    typer.run(main)
