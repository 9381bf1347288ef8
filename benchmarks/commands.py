"""The commands that have no benchmark of their own, on some photos and on ten times as many.

python -m benchmarks.commands DATA/fleet [--photos 30]
"""

import os
import secrets
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

import bladeray
from benchmarks.processes import BLADERAY, command_s
from bladeray.datasets.formats.yolo import write_yolo
from bladeray.datasets.labelled import read_dataset

_SURVEY = "survey {0}/labelled/images --model scn --pattern {{turbine}}_* --out {0}/report"
COMMANDS = (
    "dataset check {0}/labelled",
    "dataset split {0}/labelled --out {0}/split",
    "train scn {0}/labelled --class oil_leakage --out {0}/model",
    "evaluate scn {0}/labelled",
    "export model scn --out {0}/onnx",
    _SURVEY,
    _SURVEY,  # With nothing new.
    "report {0}/report",
    "compare {0}/report {0}/report --out {0}/changes",
    "export labels {0}/report --out {0}/labels",
)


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


def main(data: Path, photos: int = 30) -> None:
    os.environ["RAY_ADDRESS"] = "local"
    bladeray.load_model("scn")
    with TemporaryDirectory() as scratch:
        warm_up, few, many = (Path(scratch, name) for name in ("warm-up", "few", "many"))
        for folder, count in (warm_up, 3), (few, photos), (many, 10 * photos):
            write_sample(data, count, folder / "labelled")
        command_s(BLADERAY, *COMMANDS[0].format(warm_up).split())
        for command in COMMANDS:
            few_s, many_s = (command_s(BLADERAY, *command.format(x).split()) for x in (few, many))
            name = command.partition(" {")[0].removesuffix(" --out")
            print(f"{name}: {few_s:.1f} s, and {many_s:.1f} s for ten times as many", flush=True)


if __name__ == "__main__":
    typer.run(main)
