"""The commands that have no benchmark of their own, on some photos and on ten times as many.

python -m benchmarks.commands DATA/fleet [--photos 30] [--skip WORDS]...
"""

import os
import secrets
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

import bladeray
from benchmarks.processes import BLADERAY, command_times
from benchmarks.ultralytics_model import save_checkpoint
from bladeray.datasets.formats.yolo import write_yolo
from bladeray.datasets.labelled import read_dataset
from testkit.untrained import untrained

_SURVEY = "survey {0}/labelled/images --pattern {{site}}/{{turbine}}_* --out {0}/"
COMMANDS = {
    "dataset check": "dataset check {0}/labelled",
    "dataset split": "dataset split {0}/labelled --out {0}/split",
    "train scn": "train scn {0}/labelled --class oil_leakage --out {0}/model",
    "train cascade, 20 steps": "train cascade {0}/labelled --steps 20 --out {0}/tuned",
    "evaluate cascade": "evaluate cascade {0}/labelled",
    "evaluate scn": "evaluate scn {0}/labelled",
    "export model cascade": "export model cascade --out {0}/onnx",
    "doctor": "doctor {0}/labelled/images --out {0}/report",
    "survey --dry-run": _SURVEY + "report --dry-run",
    "survey": _SURVEY + "report --flown 2024-05-01",
    "survey again, with nothing new": _SURVEY + "report",
    "survey --model scn": _SURVEY + "by-scn --model scn",
    "survey --model best.pt": _SURVEY + "by-checkpoint --model {0}/../best.pt",
    "survey, a year later": _SURVEY + "later --flown 2025-05-01",
    "report": "report {0}/report",
    "compare": "compare {0}/report {0}/later --out {0}/changes",
    "export pdf": "export pdf {0}/report --out {0}/report.pdf",
    "export report": "export report {0}/report --out {0}/report.zip",
    "export labels": "export labels {0}/report --out {0}/labels",
    "import labels": "import labels {0}/labels --into {0}/report --checked",
}
"""Later ones read what earlier ones wrote."""


def write_sample(data: Path, count: int, folder: Path) -> None:
    """With bytes after each JPEG's end, so that no cache knows it."""
    dataset = read_dataset(data)
    train = dataset.split("train")
    photos = [replace(train[n * len(train) // count], split="train") for n in range(count)]
    write_yolo(dataset.classes, photos, folder)
    for file in folder.rglob("*.jpg"):
        content = file.read_bytes()
        file.unlink()  # It may be a link to the original.
        file.write_bytes(content + secrets.token_bytes(8))


def main(
    data: Path,
    photos: int = 30,
    skip: Annotated[list[str] | None, typer.Option(help="Commands that start so.")] = None,
) -> None:
    os.environ["RAY_ADDRESS"] = "local"
    with TemporaryDirectory() as scratch:
        save_checkpoint(untrained("yolo", {"variant": "yolo11n"}), best := Path(scratch, "best.pt"))
        for model in ("cascade", "scn", best):
            bladeray.load_model(model)
        warm_up, few, many = (Path(scratch, name) for name in ("warm-up", "few", "many"))
        for folder, count in (warm_up, 3), (few, photos), (many, 10 * photos):
            write_sample(data, count, folder / "labelled")
        command_times(BLADERAY, "dataset", "check", warm_up / "labelled")
        print(f"Seconds for {photos} photos, and for {10 * photos}:")
        for name, command in COMMANDS.items():
            if not name.startswith(tuple(skip or ())):
                times = (command_times(BLADERAY, *command.format(x).split()) for x in (few, many))
                print(f"{name}: {', '.join(map(str, times))}", flush=True)


if __name__ == "__main__":
    typer.run(main)
