"""The processor time of `bladeray compare`, for two surveys with no metadata.

python -m benchmarks.compare_speed [--defects 5000] [--wear 20] [--keep FOLDER]

One drawn turbine is surveyed in two years, and its records are repeated under other names. Nothing
is shared between turbines in a comparison. With less --wear, each defect has more photos.
"""

import resource
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.processes import BLADERAY
from bladeray.datasets.farm import draw_farm
from bladeray.records.catalogue import (
    CATALOGUE_KEY,
    pack_catalogue,
    read_catalogue,
    unpack_catalogue,
)
from bladeray.records.publish import republish
from bladeray.report.rules import default_rules
from bladeray.storage.location import open_store
from testkit.replay import replay
from testkit.report_truth import rows_of, true_records, without_metadata


def write_survey(folder: Path, year: int, defects: int, wear: float) -> None:
    farm = draw_farm(folder, turbines=1, blades="A", stations=5, wear=wear, year=year, seed=101)
    records = without_metadata(true_records(farm, outlines=True))
    dest = replay(
        farm.source, folder / "survey", {e.path: e.inspection for e in records if e.inspection}
    )
    store = open_store(dest)
    heading, rows = unpack_catalogue(read_catalogue(store))
    photos, turbines = [*rows], -(-defects // len(rows_of(dest / "defects")))
    repeated = (
        row._replace(path=f"{n}/{row.path}", placement=replace(row.placement, turbine=f"T{n:04}"))
        for n in range(turbines)
        for row in photos
    )
    store.write(CATALOGUE_KEY, pack_catalogue(heading, repeated))
    counts = republish(dest, rules=default_rules()).counts
    print(f"Year {year}: {counts['defects']:,} defects in {counts['files']:,} photos", flush=True)


def main(defects: int = 5000, wear: float = 20, keep: Path | None = None) -> None:
    with TemporaryDirectory() as scratch:
        root = keep or Path(scratch)
        for year in (0, 1):
            if not (root / f"{year}").exists():
                write_survey(root / f"{year}", year, defects, wear)
        shutil.rmtree(root / "changes", ignore_errors=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        surveys = [str(root / f"{year}/survey") for year in (0, 1)]
        subprocess.run([BLADERAY, "compare", *surveys, "--out", root / "changes"], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"{sum(after[:2]) - sum(before[:2]):.1f} core-seconds")


if __name__ == "__main__":
    typer.run(main)
