"""Checkpoints from ultralytics' own trainer, and what its predictor finds with them."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import nn
from ultralytics import RTDETR, YOLO

from bladeray.inspection.result import Finding
from bladeray.models.folder import SavedModel, read_model

CLASSES = ("rust", "chip")
_PHOTOS = 4


def draw_photo(path: Path, width_px: int, height_px: int, seed: int = 0) -> Path:
    """Blotches of colour with a fine grain, in which any shift or other filter shows."""
    rng = np.random.default_rng(seed)
    blotches = cv2.resize(rng.integers(0, 200, (6, 6, 3), np.uint8), (width_px, height_px))
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), blotches + rng.integers(0, 50, blotches.shape, np.uint8))
    return path


def train_checkpoint(layout: str, folder: Path, input_px: int = 64) -> Path:
    """`best.pt` after one step. Beside it, `epoch0.pt` is as an interrupted run leaves it."""
    for number in range(_PHOTOS):
        draw_photo(folder / f"images/{number}.png", input_px, input_px, number)
        (folder / "labels").mkdir(exist_ok=True)
        (folder / f"labels/{number}.txt").write_text(f"{number % 2} .2 .2 .8 .3 .7 .8 .3 .7\n")
    (folder / "data.yaml").write_text(f"train: images\nval: images\nnames: {[*CLASSES]}\n")
    model: Any = (RTDETR if "rtdetr" in layout else YOLO)(layout)
    model.add_callback("on_train_start", _make_responsive)
    with contextlib.chdir(folder):
        model.train(
            data=folder / "data.yaml",
            project=folder,
            name="run",
            imgsz=input_px,
            epochs=1,
            batch=_PHOTOS,
            save_period=1,
            mosaic=0.0,
            optimizer="SGD",
            device="cpu",
            workers=0,
            plots=False,
            amp=False,
            deterministic=False,
        )
    return folder / "run/weights/best.pt"


def _make_responsive(trainer: Any) -> None:
    """After one ordinary step, a network gives every photo the same faint scores."""
    for name, layer in trainer.model.named_modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            # Nearly linear activations keep rounding errors from growing with depth.
            nn.init.constant_(layer.weight, 0.3)
        elif isinstance(layer, nn.Conv2d | nn.Linear) and len(layer.weight) == len(CLASSES):
            deviation, bias = (0.5, -1.5) if isinstance(layer, nn.Conv2d) else (0.03, -0.3)
            nn.init.normal_(layer.weight, std=deviation)
            nn.init.constant_(layer.bias, bias)  # type: ignore[arg-type]
        elif isinstance(layer, nn.Conv2d) and layer.bias is not None and "cv2" in name:
            # Boxes a few cells wide, since those that fill the photo would all be clipped alike.
            layer.bias.data = layer.bias.data.new_tensor(range(len(layer.bias))) % 16 * -0.7 + 3


def without_mask(file: Path) -> SavedModel:
    saved = read_model(file)
    view = saved.card.view.model_copy(update={"mask": None})
    return replace(saved, card=saved.card.model_copy(update={"view": view}))


def predicted(file: Path, photo: Path) -> Any:
    """With default settings, but that a dynamic ONNX file keeps its own size in place of 640 px."""
    layout = read_model(file).card.architecture
    size_px = (layout["height_px"], layout["width_px"])
    options = {"imgsz": size_px} if file.suffix == ".onnx" and layout["stride_px"] else {}
    return YOLO(file).predict(photo, device="cpu", verbose=False, **options)[0]


def largest_gaps(findings: Sequence[Finding], result: Any) -> tuple[float, float]:
    """In a side and in a confidence, between boxes and their nearest of the same class."""
    theirs: NDArray[np.float32] = result.boxes.data.numpy().copy()
    theirs[:, :4] = theirs[:, :4].clip(0, result.orig_shape[::-1] * 2)
    theirs = theirs[(theirs[:, 2:4] > theirs[:, :2]).all(axis=1)]
    if len(theirs) != len(findings):
        return np.inf, np.inf
    if not findings:
        return 0, 0
    names = [*result.names.values()]
    ours = np.array([[*x.box_px, x.confidence, names.index(x.label)] for x in findings])
    gaps = np.abs(ours[:, None] - theirs)
    distances = (gaps * [1, 1, 1, 1, 100, 1e6]).max(axis=2)
    nearest = gaps[(distances == distances.min(0)) | (distances == distances.min(1)[:, None])]
    return float(nearest[:, [0, 1, 2, 3, 5]].max()), float(nearest[:, 4].max())
