"""A real model on drawn farms, through to the report's lengths.

python -m benchmarks.drawn_farm [--model MODEL] [--seed 101 --seed 102]
"""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import pyarrow.parquet as pq
import typer

import bladeray
from bladeray.datasets.farm import draw_farm
from bladeray.datasets.farm.damage import ALL_LABELS
from bladeray.datasets.farm.truth import DrawnFarm
from bladeray.models.folder import DEFAULT_MODEL

_SLACK_M = 0.4


@dataclass
class Tally:
    drawn: Counter[str] = field(default_factory=Counter)
    named: Counter[str] = field(default_factory=Counter)
    length_errors: list[tuple[str, float]] = field(default_factory=list)
    """As a share of the true length, for each defect that was rightly named."""
    misnamed: list[tuple[str, str]] = field(default_factory=list)
    false: list[tuple[str, int]] = field(default_factory=list)
    """The label and severity of each defect that lies where nothing was drawn."""

    def add(self, farm: DrawnFarm, dest: Path) -> None:
        in_view = {name for photo in farm.photos for name in photo.defects_px}
        truths = [each for each in farm.defects if each.id in in_view]
        self.drawn.update(each.label for each in truths if each.label != "dirt")
        claimed = set()
        rows = pq.read_table(dest / "defects").to_pylist()
        for row in sorted(rows, key=lambda each: -each["confidence"]):
            if row["label"] == "dirt":
                continue
            here = [
                each
                for each in truths
                if (each.turbine, each.blade, each.side)
                == (row["turbine"], row["blade"], row["side"])
                and abs(each.radius_m - (row["radius_m"] or np.inf)) < each.length_m / 2 + _SLACK_M
                and each.label != "dirt"
            ]
            same = [each for each in here if each.label == row["label"]]
            if not here:
                self.false.append((row["label"], row["severity"]))
            elif not same:
                self.misnamed.append((here[0].label, row["label"]))
            elif (
                truth := min(same, key=lambda x: abs(x.radius_m - row["radius_m"]))
            ).id not in claimed:
                claimed.add(truth.id)
                self.named[truth.label] += 1
                error = (row["length_cm"] or np.inf) / (100 * truth.length_m) - 1
                self.length_errors.append((truth.label, error))


def main(
    model: str = DEFAULT_MODEL,
    seed: Annotated[list[int], typer.Option()] = [101, 102, 103],  # noqa: B006
    width_px: int = 1440,
) -> None:
    tally = Tally()
    for each in seed:
        with TemporaryDirectory() as folder:
            farm = draw_farm(
                folder,
                turbines=1,
                seed=each,
                wear=3,
                sides=["PS", "SS"],
                width_px=width_px,
                labels=ALL_LABELS,
            )
            bladeray.survey(
                farm.source, dest := Path(folder, "report"), model=model, turbines=farm.registry_csv
            )
            tally.add(farm, dest)
    for label, count in sorted(tally.drawn.items()):
        errors = np.array([error for name, error in tally.length_errors if name == label])
        close = (np.abs(errors) <= 0.25).sum()
        print(
            f"{label}: {tally.named[label]} of {count} named, {close} lengths within 25%",
            errors.round(2),
        )
    errors = np.abs([error for _, error in tally.length_errors])
    print(f"Lengths within 25%: {(errors <= 0.25).mean():.0%} of {len(errors)}")
    print(f"Misnamed: {Counter(tally.misnamed)}\nFalse: {Counter(tally.false)}")


if __name__ == "__main__":
    typer.run(main)
