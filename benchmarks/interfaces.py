"""A small survey from start to finish, through each interface, with warm caches.

python -m benchmarks.interfaces DATA/nordtank [--model scn] [--photos 10]
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer

import bladeray
from benchmarks.floor import seconds
from benchmarks.local_cluster import local_cluster
from benchmarks.surveys import write_copies
from bladeray.datasets.labels import files_below
from bladeray.inspection.runtime import usable_cores

_PROGRAMS, _REPOSITORY = Path(sys.executable).parent, Path(__file__).parent.parent


def command_s(*command: str | Path) -> float:
    quietly = {"check": True, "capture_output": True, "cwd": _REPOSITORY}
    return seconds(lambda: subprocess.run(command, **quietly))  # type: ignore[call-overload]


def main(data: Path, model: str = "scn", photos: int = 10) -> None:
    help_s = median(command_s(_PROGRAMS / "bladeray", "--help") for _ in range(5))
    print(f"bladeray --help: {help_s:.2f} s")
    with TemporaryDirectory() as scratch:
        write_copies(data, photos, source := Path(scratch, "photos"))
        bladeray.load_model(model)
        options = (source, "--model", model, "--out")

        def one_by_one() -> None:
            [*map(bladeray.load_model(model).inspect, files_below(source))]

        taken_s = {
            "load_model and inspect": seconds(one_by_one),
            "bladeray survey": command_s(
                _PROGRAMS / "bladeray", "survey", *options, f"{scratch}/a"
            ),
        }
        with local_cluster(usable_cores(), accepts_jobs=True) as cluster:
            submit = (_PROGRAMS / "ray", "job", "submit", "--address", cluster.job_address)
            job = ("--runtime-env", "jobs/runtime-env.yaml", "--", sys.executable, "jobs/survey.py")
            taken_s["ray job submit"] = command_s(*submit, *job, *options, f"{scratch}/b")
    for interface, each_s in taken_s.items():
        print(f"{photos} photos with {model}, by {interface}: {each_s:.1f} s")


if __name__ == "__main__":
    typer.run(main)
