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
    from bladeray.datasets.farm.damage import ALL_LABELS
    from bladeray.report.paths import RULES_FILE
    from bladeray.report.rules import default_rules
    from bladeray.storage.location import open_store
    from bladeray.storage.vacancy import check_absent

    is_a_demo = _only_a_demo(out)
    if not is_a_demo:
        check_absent(
            open_store(out), [f"{_SAMPLE_FOLDER}/{x}" for x in ("turbines.csv", RULES_FILE)]
        )
    print("Drawing a sample farm. Its photos are drawn, not real; the model is the real starter.")
    farm = draw_farm(
        out / _SAMPLE_FOLDER,
        name=_FARM_NAME,
        turbines=4,
        seed=9,
        width_px=1440,
        labels=ALL_LABELS,
        wear=(1.5, 3, 0, 1),
        sides=["PS"],
        stations=3,
        not_flown=("WTG-04", "WTG-01/C"),
        faults={"WTG-01/B/PS": "blurred"},
    )
    print(f"{len(farm.photos)} photos of the blades' pressure sides are in {farm.source}")
    print("On purpose, WTG-04 was not flown, and WTG-01 lacks a blade and has a blurred photo.")
    # One side of each blade keeps the demo short, so its rules ask for no more.
    rules = out / _SAMPLE_FOLDER / RULES_FILE
    rules.write_text(default_rules().text.replace('"LE", "PS", "TE", "SS"', '"PS"'), "utf-8")
    # The starter changes between versions, and an earlier demo is nothing to keep.
    run_and_print(farm.source, out, turbines=farm.registry_csv, rules=rules, overwrite=is_a_demo)


def _only_a_demo(out: Path) -> bool:
    from bladeray.records.destination import read_owner
    from bladeray.storage.location import open_store

    owner = read_owner(open_store(out))
    return owner is not None and owner["source"].endswith(f"{_SAMPLE_FOLDER}/{_FARM_NAME}")
