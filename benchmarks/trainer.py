"""`bladeray train yolo` beside ultralytics' trainer: YOLO11n, the same photos, size and batch.

python -m benchmarks.trainer DATA/fleet [--photos 72] [--input-px 640]

Each side's last epoch is timed, with its scoring of the same held-out photos and its checkpoint.
"""

import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
import typer

from benchmarks.floor import above_floor
from bladeray.datasets.formats.yolo import write_yolo
from bladeray.datasets.labelled import read_dataset
from bladeray.experiments.model_size import model_size
from bladeray.inspection.runtime.backend import usable_cores
from bladeray.training.detector.plan import Plan, plan_training
from bladeray.training.settings import train_settings

_EPOCHS, _BATCH = 2, 8


def own_epoch_s(data: Path, out: Path, input_px: int) -> float:
    options = f"--epochs {_EPOCHS} --batch {_BATCH} --input-px {input_px} --tile 0 --device cpu"
    command = [sys.executable, "-m", "bladeray", "train", "yolo", data, "--out", out]
    subprocess.run([*map(str, command), *options.split()], check=True, stdout=subprocess.DEVNULL)
    return json.loads((out / "training/history.json").read_text())[-1]["seconds"]


def ultralytics_epoch_s(plan: Plan, folder: Path) -> float:
    from ultralytics import YOLO

    # A copy, since this trainer writes beside the photos, and rewrites some.
    held_out = [replace(photo, split="val") for photo in plan.held_out]
    write_yolo(plan.card.classes, [*plan.learnt, *held_out], folder)
    yolo, marks = YOLO("yolo11n.yaml"), []

    def mark(_: Any) -> None:
        torch.set_num_threads(usable_cores())  # It would leave a core idle.
        marks.append(time.perf_counter())

    for event in ("on_train_epoch_start", "on_fit_epoch_end"):
        yolo.add_callback(event, mark)
    with patch("ultralytics.data.utils.check_font"):  # It would download one.
        yolo.train(
            data=folder / "data.yaml",
            project=folder,
            epochs=_EPOCHS,
            batch=_BATCH,
            imgsz=plan.card.view.input_px,
            device="cpu",
            close_mosaic=0,
            amp=False,
            plots=False,
            pretrained=False,
        )
    return marks[2 * _EPOCHS - 1] - marks[2 * _EPOCHS - 2]


def main(data: Path, photos: int = 72, input_px: int = 640) -> None:
    dataset = read_dataset(data)
    one_of_each_group = list({x.group: x for x in dataset.split("train")}.values())[:photos]
    with TemporaryDirectory() as scratch:
        write_yolo(dataset.classes, one_of_each_group, subset := Path(scratch, "data"))
        plan = plan_training(train_settings("yolo", data=[str(subset)], out="", input_px=input_px))
        own_s = own_epoch_s(subset, Path(scratch, "own"), input_px)
        peer_s = ultralytics_epoch_s(plan, Path(scratch, "peer"))
    # bladeray fills its last batch, and ultralytics does not.
    learnt, filled = len(plan.learnt), -(-len(plan.learnt) // _BATCH) * _BATCH
    own_rate, peer_rate = filled / own_s, learnt / peer_s
    passes = 3 + len(plan.held_out) / filled
    print(
        f"Images a second at {input_px} px: bladeray {own_rate:.2f}, ultralytics {peer_rate:.2f}: "
        f"{own_rate / peer_rate:.2f} times as fast, and "
        + above_floor(1 / own_rate, passes * model_size(plan.card).gflops_with_attention)
    )


if __name__ == "__main__":
    typer.run(main)
