"""Photos to findings through each interface, from start to finish, with warm caches.

python -m benchmarks.interfaces DATA/nordtank [--photos 10 --photos 100] [--latency-ms 50]
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import Annotated

import typer

import bladeray
from benchmarks.endpoint import serving
from benchmarks.floor import seconds
from benchmarks.processes import BLADERAY, RAY, command_s
from benchmarks.surveys import write_copies
from bladeray.datasets.labels import files_below
from bladeray.inspection.runtime.backend import usable_cores
from testkit.local_cluster import local_cluster
from testkit.s3_server import distant_bucket

_MODEL = "scn"
_JOB = ("--runtime-env", "jobs/runtime-env.yaml", "--", sys.executable, "jobs/survey.py")
_IN_PYTHON = f"import sys, bladeray; bladeray.survey(*sys.argv[1:], model={_MODEL!r})"

Timer = Callable[[str, str], float]
"""Seconds, for a source and a destination."""


def by_command(source: str, out: str) -> float:
    return command_s(BLADERAY, "survey", source, "--out", out, "--model", _MODEL)


def by_python(source: str, out: str) -> float:
    return command_s(sys.executable, "-c", _IN_PYTHON, source, out)


def by_job(source: str, out: str) -> float:
    with local_cluster(usable_cores(), accepts_jobs=True) as cluster:
        submit = (RAY, "job", "submit", "--address", cluster.job_address, *_JOB)
        return command_s(*submit, source, "--out", out, "--model", _MODEL)


def by_inspector(source: str, _: str) -> float:
    return seconds(lambda: [*bladeray.load_model(_MODEL).inspect_all(files_below(Path(source)))])


def by_endpoint(source: str, _: str) -> float:
    with serving(_MODEL) as endpoint:
        files = files_below(Path(source))
        return seconds(lambda: endpoint.post_all([*map(Path.read_bytes, files)]))


def by_plain_recipe(source: str, _: str) -> float:
    return command_s(sys.executable, "-m", "benchmarks.scn_peers", source, _MODEL)


ANY_STORE: dict[str, Timer] = {
    "bladeray survey": by_command,
    "bladeray.survey": by_python,
    "ray job submit, to a running cluster": by_job,
}
FOLDERS_ONLY: dict[str, Timer] = {
    "load_model and inspect_all": by_inspector,
    "A running endpoint": by_endpoint,
    "The plain Ray Data recipe": by_plain_recipe,
}


def main(
    data: Path, photos: Annotated[list[int] | None, typer.Option()] = None, latency_ms: float = 50
) -> None:
    os.environ["RAY_ADDRESS"] = "local"
    print(f"bladeray --help: {median(command_s(BLADERAY, '--help') for _ in range(5)):.2f} s")
    bladeray.load_model(_MODEL)
    with TemporaryDirectory() as scratch, distant_bucket(latency_ms / 1000) as bucket:
        for count in photos or (10, 100):
            for location in (scratch, bucket):
                write_copies(data, count, f"{location}/{count}")
            for place, (name, timer) in enumerate((ANY_STORE | FOLDERS_ONLY).items()):
                line = f"{timer(f'{scratch}/{count}', mkdtemp(dir=scratch)):.1f} s in a folder"
                if name in ANY_STORE:
                    taken_s = timer(f"{bucket}/{count}", f"{bucket}/report-{count}-{place}")
                    line += f", {taken_s:.1f} s in a bucket"
                print(f"{count} photos, {name}: {line}", flush=True)


if __name__ == "__main__":
    typer.run(main)
