"""`bladeray demo`."""

from pathlib import Path
from typing import Annotated

import typer

from bladeray.cli.survey import run_and_print

_SAMPLE_FOLDER, _FARM_NAME = "sample", "Drawn sample farm"


def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the drawn photos and their report.")
    ] = Path("demo"),
) -> None:
    """Draw a small wind farm, and survey it with the starter model."""
    from bladeray.datasets.farm import draw_farm

    print("Drawing a sample farm. Its photos are drawn, not real; the model is the real starter.")
    farm = draw_farm(
        out / _SAMPLE_FOLDER,
        name=_FARM_NAME,
        turbines=4,
        seed=9,
        wear=(0.6, 1.6, 0.0, 1.0),
        stations=3,
        not_flown=("WTG-04", "WTG-01/C/TE"),
        faults={"WTG-01/B/PS": "blurred"},
    )
    print(f"{len(farm.photos)} photos are in {farm.source}")
    print("On purpose, WTG-04 was not flown, and WTG-01 lacks a side and has a blurred photo.")
    # The starter changes between versions, and an earlier demo is nothing to keep.
    run_and_print(farm.source, out, turbines=farm.registry_csv, overwrite=_only_a_demo(out))


def _only_a_demo(out: Path) -> bool:
    from bladeray.archive.location import open_store
    from bladeray.distributed.records.destination import read_owner

    owner = read_owner(open_store(out))
    return owner is not None and owner["source"].endswith(f"{_SAMPLE_FOLDER}/{_FARM_NAME}")
