"""Tiles along the blade beside SAHI's grid, with the same stock YOLO weights and threshold.

pip install --no-deps sahi shapely fire termcolor
python -m benchmarks.against_sahi MODEL DATASET [--keep sahi.json] [--every 1]
"""

import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import typer

import bladeray
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto
from bladeray.inspection.boxes import ious
from bladeray.models.folder import SavedModel, read_model

TILE_PX = 640

Found = list[tuple[str, Sequence[float]]]
Detect = Callable[[Path], Found]


def with_sahi(saved: SavedModel, confidence: float) -> Detect:
    import torch
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    from benchmarks.ultralytics_model import as_ultralytics

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model=as_ultralytics(saved), confidence_threshold=confidence, device="cpu"
    )

    def detect(path: Path) -> Found:
        torch.set_num_threads(len(os.sched_getaffinity(0)))  # Ultralytics would leave a core idle.
        result = get_sliced_prediction(str(path), model, TILE_PX, TILE_PX, verbose=0)
        return [
            (each.category.name, [float(side) for side in each.bbox.to_xyxy()])
            for each in result.object_prediction_list
        ]

    return detect


def with_bladeray(saved: SavedModel, confidence: float) -> Detect:
    card = saved.card.model_copy(
        update={"thresholds": dict.fromkeys(saved.card.classes, confidence)}
    )
    inspector = bladeray.load_model(replace(saved, card=card), device="cpu", tile_px=TILE_PX)
    return lambda path: [(each.label, each.box_px) for each in inspector.inspect(path).findings]


def run(detect: Detect, photos: Sequence[LabelledPhoto]) -> dict[str, Any]:
    """From file to findings, one photo at a time, after one to warm up."""
    detect(photos[0].path)
    started_s = time.perf_counter()
    found = [detect(photo.path) for photo in photos]
    return {"seconds": (time.perf_counter() - started_s) / len(photos), "found": found}


def true_defects(photos: Sequence[LabelledPhoto], found: Sequence[Found], iou: float) -> np.ndarray:
    """For each labelled box, whether a finding of its class overlaps it."""
    hit = []
    for photo, findings in zip(photos, found, strict=True):
        header = photo.open()
        truth = photo.boxes_px(header.width_px, header.height_px)
        for label, box in zip(photo.labels, truth, strict=True):
            boxes = np.array([each for name, each in findings if name == label.name], np.float32)
            hit.append((ious(box[None], boxes.reshape(-1, 4)) >= iou).any())
    return np.array(hit)


def main(
    model: str, data: str, keep: Path | None = None, every: int = 1, confidence: float = 0.25
) -> None:
    """SAHI is slow: `keep` is a file that holds its results from one run to the next."""
    saved, photos = read_model(model), read_dataset(data).photos[::every]
    own = run(with_bladeray(saved, confidence), photos)
    if keep and keep.exists():
        sahi = json.loads(keep.read_text())
    else:
        sahi = run(with_sahi(saved, confidence), photos)
        if keep:
            keep.write_text(json.dumps(sahi))
    for name, result in (("SAHI", sahi), ("bladeray", own)):
        findings = sum(map(len, result["found"])) / len(photos)
        print(f"{name}: {result['seconds']:.2f} s and {findings:.1f} findings a photo")
    print(f"{sahi['seconds'] / own['seconds']:.1f} times SAHI's speed on {len(photos)} photos")
    for iou in (0.5, 0.3, 0.1):
        theirs, ours = (true_defects(photos, each["found"], iou) for each in (sahi, own))
        print(
            f"At IoU {iou}, of {len(ours)} labelled boxes: SAHI finds {theirs.sum()}, "
            f"bladeray {ours.sum()}, both {(theirs & ours).sum()}"
        )


if __name__ == "__main__":
    typer.run(main)
