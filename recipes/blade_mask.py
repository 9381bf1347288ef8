"""Train the starter blade mask: python recipes/blade_mask.py DATA [OUT]"""

from pathlib import Path
from typing import Annotated

import typer

from bladeray.datasets.labelled import read_dataset
from bladeray.models.folder import STARTERS_FOLDER
from bladeray.training.mask.fit import MaskSettings, train_blade_mask

CREDIT = (
    "masks: Zampokas et al., ICUAS 2022 (WTA), via github.com/GL0925/Wind-Turbine-Dataset. "
    "Apache-2.0.",
    'fleet: Roboflow user saodja, "fans-detect" v9, via '
    "github.com/mxy021120-ops/fans-defect-Dataset. CC BY 4.0.",
)


def main(
    data: Path, out: Annotated[Path, typer.Argument()] = STARTERS_FOLDER / "blade-mask"
) -> None:
    masked = read_dataset(data / "masks").photos
    one_per_turbine = {photo.group: photo for photo in read_dataset(data / "fleet").split("train")}
    settings = MaskSettings(credit=CREDIT)
    train_blade_mask(masked, list(one_per_turbine.values()), settings, print).write(out)


if __name__ == "__main__":
    typer.run(main)
