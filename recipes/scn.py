"""Train the `scn` starter around a trained localizer.

python -m recipes.scn DATA runs/localizer
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bladeray.datasets.examples import Examples
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import Dataset, LabelledPhoto
from bladeray.models.folder import STARTERS_FOLDER, read_model
from bladeray.training.scn.blades import train_scn
from recipes.credit import FLEET, MASKS

OIL = "oil_leakage"
SITE_WITH_CLEAN_TIPS = "envB"


def main(
    data: Path, localizer: str, out: Annotated[Path, typer.Argument()] = STARTERS_FOLDER / "scn"
) -> None:
    saved = train_scn(examples(data), read_model(localizer), name="scn", credit=[FLEET, MASKS])
    saved.write(out)
    print(saved.card.model_dump_json(include={"thresholds", "training", "scores"}, indent=2))


def examples(data: Path) -> Examples:
    # Of fleet's classes, dirt is on nearly every blade, and a pin hole is lost in a crop.
    fleet = read_dataset(data / "fleet").renamed({OIL: OIL})
    # These have no labels for oil. They are model-labelled as showing none.
    clean = [
        replace(photo, labels=())
        for photo in read_dataset(data / "masks").photos
        if photo.group == SITE_WITH_CLEAN_TIPS
    ]
    photos = [*_where_copies_agree(fleet.split("train")), *clean, *fleet.split("val")]
    return Examples(Dataset(fleet.classes, photos), boxed=True)


def _where_copies_agree(photos: list[LabelledPhoto]) -> list[LabelledPhoto]:
    copies = defaultdict(list)
    for photo in photos:
        copies[photo.path.name.partition(".rf.")[0]].append(photo)
    return [
        photo
        for same in copies.values()
        if len({bool(each.labels) for each in same}) == 1
        for photo in same
    ]


if __name__ == "__main__":
    typer.run(main)
