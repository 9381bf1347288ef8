"""Photos to findings through each interface, from start to finish, with warm caches.

python -m benchmarks.interfaces PHOTOS [--model M] [--photos 10 --photos 100] [--latency-ms 50]
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Annotated

import typer

import bladeray
from benchmarks.endpoint import serving
from benchmarks.processes import BLADERAY, RAY, Times, command_times, times_of
from benchmarks.surveys import write_copies
from bladeray.datasets.labels import files_below
from bladeray.inspection.runtime.backend import usable_cores
from bladeray.models.folder import DEFAULT_MODEL
from testkit.local_cluster import local_cluster
from testkit.s3_server import distant_bucket

_JOB = ("--runtime-env", "jobs/runtime-env.yaml", "--", sys.executable, "jobs/survey.py")
_IN_PYTHON = "import sys, bladeray; bladeray.survey(*sys.argv[1:3], model=sys.argv[3])"

Timer = Callable[[str, str, str], Times]
"""For a source, a destination and a model."""


def by_command(source: str, out: str, model: str) -> Times:
    return command_times(BLADERAY, "survey", source, "--out", out, "--model", model)


def by_python(source: str, out: str, model: str) -> Times:
    return command_times(sys.executable, "-c", _IN_PYTHON, source, out, model)


def by_job(source: str, out: str, model: str) -> Times:
    with local_cluster(usable_cores(), accepts_jobs=True) as cluster:
        submit = (RAY, "job", "submit", "--address", cluster.job_address, *_JOB)
        return command_times(*submit, source, "--out", out, "--model", model)


def by_inspector(source: str, _: str, model: str) -> Times:
    return times_of(lambda: [*bladeray.load_model(model).inspect_all(files_below(Path(source)))])


def by_endpoint(source: str, _: str, model: str) -> Times:
    with serving(model) as endpoint:
        files = files_below(Path(source))
        return times_of(lambda: endpoint.post_all([*map(Path.read_bytes, files)]))


def by_plain_recipe(source: str, _: str, model: str) -> Times:
    return command_times(sys.executable, "-m", "benchmarks.scn_peers", source, model)


ANY_STORE: dict[str, Timer] = {
    "bladeray survey": by_command,
    "bladeray.survey": by_python,
    "ray job submit, to a running cluster": by_job,
}
FOLDERS_ONLY: dict[str, Timer] = {
    "load_model and inspect_all": by_inspector,
    "A running endpoint": by_endpoint,
}


def main(
    data: Path,
    model: str = DEFAULT_MODEL,
    photos: Annotated[list[int] | None, typer.Option()] = None,
    latency_ms: float = 50,
) -> None:
    os.environ["RAY_ADDRESS"] = "local"
    model = str(Path(model).absolute()) if Path(model).exists() else model
    timers = ANY_STORE | FOLDERS_ONLY
    if bladeray.load_model(model).card.kind == "scn":
        timers["The plain Ray Data recipe"] = by_plain_recipe
    print(f"Seconds with {model}:")
    print(f"bladeray --help: {sorted(command_times(BLADERAY, '--help') for _ in range(5))[2]}")
    with TemporaryDirectory() as scratch, distant_bucket(latency_ms / 1000) as bucket:
        for count in photos or (10, 100):
            for location in (scratch, bucket):
                write_copies(data, count, f"{location}/{count}")
            for place, (name, timer) in enumerate(timers.items()):
                line = f"{timer(f'{scratch}/{count}', mkdtemp(dir=scratch), model)} in a folder"
                if name in ANY_STORE:
                    taken = timer(f"{bucket}/{count}", f"{bucket}/report-{count}-{place}", model)
                    line += f", {taken} in a bucket"
                print(f"{count} photos, {name}: {line}", flush=True)


if __name__ == "__main__":
    typer.run(main)
