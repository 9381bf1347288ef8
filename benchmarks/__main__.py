"""Every timing in the manual, each beside its peer.

pip install --no-deps sahi shapely fire termcolor daft
python -m benchmarks DATA [--only NAME]... [--detector MODEL]
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

BENCHMARKS = {
    "default-model": "default_model {data}",
    "interfaces": "interfaces {data}/nordtank",
    "commands": "commands {data}/fleet",
    "scn": "scn_survey {data}/nordtank --photos 168",
    "store": "survey_latency {data}/nordtank",
    "endpoint": "endpoint speed {data}/nordtank",
    "sahi-yolo": "against_sahi {detector} {data}/nordtank",
    "sahi-bladeyolo": "against_sahi bladeyolo {data}/nordtank --every 7 --sahi-photos 1 --copies 2",
    "sahi-imported": "imported_against_sahi {detector} {data}/nordtank",
    "networks": "networks",
    "scan": "scan",
    "trainer": "trainer {data}/fleet",
    "decode": "decode {data}/nordtank",
    "report": "report_speed cost {data}/nordtank --model scn",
    "review": "review_speed",
    "compare": "compare_speed",
    "scale": "survey_scale --files 20000 200000",
}


def main(
    data: Path,
    only: Annotated[list[str] | None, typer.Option(help=f"One of {', '.join(BENCHMARKS)}.")] = None,
    detector: Annotated[
        str, typer.Option(help="A YOLO11n trained on nordtank.")
    ] = "runs/nordtank-yolo11n",
) -> None:
    if unknown := set(only or ()) - BENCHMARKS.keys():
        raise typer.BadParameter(f"there is no benchmark {', '.join(unknown)}")
    failed = []
    for name in only or BENCHMARKS:
        module, *arguments = (
            x.format(data=data, detector=detector) for x in BENCHMARKS[name].split()
        )
        print(f"\n== {name}", flush=True)
        # A process each, so that none inherits another's threads, caches or cluster.
        command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
        if subprocess.run(command, env=os.environ | {"RAY_ADDRESS": "local"}).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    typer.run(main)
