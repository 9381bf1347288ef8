"""A stock YOLO that bladeray trained, in the wrapper that ultralytics' predictor needs."""

from pathlib import Path
from typing import Any

import torch
from torch import nn
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

from bladeray.models.folder import SavedModel
from bladeray.models.loading import load_detector


def as_ultralytics(saved: SavedModel) -> YOLO:
    layout, classes = f"{saved.card.architecture['variant']}.yaml", saved.card.classes
    own: Any = load_detector(saved)
    yolo = YOLO(layout, task="detect")
    yolo.model = DetectionModel(layout, nc=len(classes), verbose=False)
    yolo.model.model = nn.Sequential(*own.layers, own.head)
    yolo.model.names = dict(enumerate(classes))
    return yolo


def save_checkpoint(saved: SavedModel, file: Path) -> None:
    arguments = {"imgsz": saved.card.view.input_px}
    torch.save({"model": as_ultralytics(saved).model, "train_args": arguments}, file)
