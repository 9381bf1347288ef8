"""Every timing in the manual, each beside its peer. Without DATA, it lists the benchmarks.

pip install --no-deps sahi shapely fire termcolor daft
python -m benchmarks [DATA] [--only NAME]... [--detector MODEL]
"""

import ast
import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

BENCHMARKS = {
    "default-model": "default_model {data}",
    "precision": "precision {data}",
    "interfaces": "interfaces {data}/closeups/full",
    "interfaces-scn": "interfaces {data}/nordtank --model scn",
    "commands": "commands {data}/fleet",
    "scn": "scn_survey {data}/nordtank --photos 168",
    "store": "survey_latency {data}/nordtank",
    "endpoint": "endpoint speed {data}/closeups/full",
    "sahi-yolo": "against_sahi {detector} {data}/nordtank",
    "sahi-bladeyolo": "against_sahi bladeyolo {data}/nordtank --every 7 --sahi-photos 1 --copies 2",
    "sahi-imported": "imported_against_sahi {detector} {data}/nordtank",
    "networks": "networks",
    "scan": "scan",
    "trainer": "trainer {data}/fleet",
    "decode": "decode {data}/nordtank",
    "report": "report_speed cost {data}/nordtank --model scn",
    "report-open": "report_speed open",
    "review": "review_speed",
    "compare": "compare_speed",
    "scale": "survey_scale --files 20000 200000",
}
GROUPS = {"features": ("interfaces", "commands", "endpoint", "report-open", "review", "compare")}


def print_list() -> None:
    print("\nThe timings that `python -m benchmarks DATA` runs, by their names for --only:")
    for name, command in BENCHMARKS.items():
        print(f"  {name:16}{command.format(data='DATA', detector='DETECTOR')}")
    for name, members in GROUPS.items():
        print(f"  {name:16}{' + '.join(members)}")
    print("\nEvery benchmark, to run as `python -m benchmarks.NAME`:")
    for file in sorted(Path(__file__).parent.glob("[!_]*.py")):
        source = file.read_text(encoding="utf-8")
        if '__name__ == "__main__"' in source:
            summary = (ast.get_docstring(ast.parse(source)) or "").partition("\n\n")[0]
            print(f"  {file.stem:23}{' '.join(summary.split())}")


def main(
    data: Annotated[Path | None, typer.Argument(help="The public photos.")] = None,
    only: Annotated[list[str] | None, typer.Option(help="A name in the list.")] = None,
    detector: Annotated[
        str, typer.Option(help="A YOLO11n trained on nordtank. sahi-imported also takes a .pt.")
    ] = "runs/nordtank-yolo11n",
) -> None:
    if data is None:
        print_list()
        return
    names = [each for name in only or BENCHMARKS for each in GROUPS.get(name, (name,))]
    if unknown := set(names) - BENCHMARKS.keys():
        raise typer.BadParameter(f"there is no benchmark {', '.join(unknown)}")
    failed = []
    for name in names:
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
