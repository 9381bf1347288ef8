"""Tiles along the blade beside SAHI's grid, with the same weights, tile size and threshold.

python -m benchmarks.against_sahi MODEL DATASET [--every 1] [--sahi-photos N]
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import torch
import typer
from sahi import AutoDetectionModel
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction

import bladeray
from benchmarks.floor import above_floor, decode_s, mask_gflops
from benchmarks.ultralytics_model import as_ultralytics
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto
from bladeray.distributed.cluster import ray_cluster
from bladeray.experiments.model_size import model_size
from bladeray.inspection.boxes import ious
from bladeray.inspection.network_io import boxes_in_photo, decode_predictions, fit_to_input
from bladeray.inspection.runtime.backend import usable_cores
from bladeray.models.embedder import FromPixels
from bladeray.models.folder import SavedModel, read_model
from bladeray.models.loading import load_detector
from bladeray.storage.location import open_store

TILE_PX = 640

Found = list[tuple[str, Sequence[float]]]
Detect = Callable[[Path], Found]


class _BladeYolo(DetectionModel):
    """SAHI's plug for a model that it does not know. It runs in PyTorch, with the fused scan."""

    def set_model(self, model: SavedModel, **_: Any) -> None:
        self.card, self.model = model.card, FromPixels(load_detector(model))

    def perform_inference(self, image: np.ndarray) -> None:
        self._size_px = image.shape[1::-1]
        with torch.inference_mode():
            square = torch.from_numpy(fit_to_input(image, self.card.view))
            self._original_predictions = self.model(square[None])[0].numpy()

    def _create_object_prediction_list_from_original_predictions(
        self, shift_amount_list: Any = None, full_shape_list: Any = None
    ) -> None:
        found = decode_predictions(self._original_predictions, self.confidence_threshold)
        boxes = boxes_in_photo(found.boxes_px, *self._size_px, self.card.view).tolist()
        rows = zip(boxes, found.class_ids.tolist(), found.confidences.tolist(), strict=True)
        place = {"shift_amount": np.ravel(shift_amount_list).tolist()}
        self._object_prediction_list_per_image = [
            [ObjectPrediction(box, n, self.card.classes[n], score=x, **place) for box, n, x in rows]
        ]


def with_sahi(saved: SavedModel, confidence: float) -> Detect:
    options: dict[str, Any] = {"confidence_threshold": confidence, "device": "cpu"}
    if saved.card.kind == "yolo":
        model = AutoDetectionModel.from_pretrained(
            "ultralytics", model=as_ultralytics(saved), **options
        )
    else:
        model = _BladeYolo(model=saved, **options)
    torch.set_num_threads(usable_cores())
    model.perform_inference(np.zeros((TILE_PX, TILE_PX, 3), np.uint8))

    def detect(path: Path) -> Found:
        result = get_sliced_prediction(str(path), model, TILE_PX, TILE_PX, verbose=0)
        return [
            (each.category.name, [float(side) for side in each.bbox.to_xyxy()])
            for each in result.object_prediction_list
        ]

    return detect


def timed(
    work: Callable[..., Iterable[Any]], photos: Sequence[LabelledPhoto]
) -> tuple[float, list[Any]]:
    """Seconds a photo, from file to findings, and the results."""
    started_s = time.perf_counter()
    results = [*work(photo.path for photo in photos)]
    return (time.perf_counter() - started_s) / len(photos), results


def survey_s(saved: SavedModel, photos: Sequence[LabelledPhoto], copies: int) -> dict[str, float]:
    """Seconds a photo until the report is written, with and without the workers' start.

    SAHI's clock starts once its model is loaded, so the first worker's loading starts this one.
    """
    with TemporaryDirectory() as scratch, ray_cluster():
        source, loaded = open_store(f"{scratch}/photos"), Path(scratch, "loaded")
        for number, photo in enumerate([*photos] * copies):
            key = f"T{number // len(photos)}/{number:04}.jpg"
            source.write(key, photo.path.read_bytes() + b"%d" % number)

        def load(*arguments: Any, **options: Any) -> Any:
            inspector = bladeray.load_model(*arguments, **options)
            with loaded.open("a") as times:
                print(time.time(), file=times)
            return inspector

        options: dict[str, Any] = {"model": saved, "tile_px": TILE_PX, "device": "cpu"}
        started_s = time.time()
        bladeray.survey(source.location, f"{scratch}/report", load_inspector=load, **options)
        ended_s, loaded_s = time.time(), min(map(float, loaded.read_text().split()))
    count = len(photos) * copies
    return {
        f"Survey of {count}, once loaded": (ended_s - loaded_s) / count,
        f"Survey of {count}, with its start": (ended_s - started_s) / count,
    }


def true_defects(photos: Sequence[LabelledPhoto], found: Sequence[Found], iou: float) -> np.ndarray:
    """For each labelled box, whether a finding of its class overlaps it."""
    hit = []
    for photo, findings in zip(photos, found, strict=True):
        header = photo.open()
        truth = photo.boxes_px(header.width_px, header.height_px)
        for label, box in zip(photo.labels, truth, strict=True):
            boxes = np.array([each for name, each in findings if name == label.name], np.float32)
            hit.append((ious(box[None], boxes.reshape(-1, 4)) >= iou).any())
    return np.array(hit, bool)


def main(
    model: str,
    data: str,
    every: int = 1,
    sahi_photos: int = 14,
    copies: int = 3,
    confidence: float = 0.25,
) -> None:
    """SAHI's work is the same for every photo of one size, so it gets an even sample of them."""
    saved, photos = read_model(model), read_dataset(data).photos[::every]
    thresholds = dict.fromkeys(saved.card.classes, confidence)
    saved = replace(saved, card=saved.card.model_copy(update={"thresholds": thresholds}))
    inspector = bladeray.load_model(saved, device="cpu", tile_px=TILE_PX)
    inspector.inspect(cv2.imencode(".jpg", np.zeros((64, 64, 3), np.uint8))[1].tobytes())
    own_s, inspections = timed(inspector.inspect_all, photos)
    sample = slice(None, None, -(-len(photos) // sahi_photos))
    sahi = partial(map, with_sahi(saved, confidence))
    if torch.get_num_threads() < usable_cores():  # Ultralytics leaves a core idle.
        print(f"SAHI as it comes: {timed(sahi, photos[sample][:5])[0]:.2f} s a photo")
        torch.set_num_threads(usable_cores())
    sahi_s, theirs = timed(sahi, photos[sample])
    views = 1 + sum(len(each.tiles_px) for each in inspections) / len(photos)
    gflops = views * model_size(saved.card).gflops_with_attention + mask_gflops()
    decoding_s = decode_s([photo.path for photo in photos], None)
    print(f"SAHI on every core: {sahi_s:.2f} s a photo, on {len(theirs)}")
    for name, each_s in ({"Python API": own_s} | survey_s(saved, photos, copies)).items():
        print(
            f"{name}: {each_s:.2f} s a photo, on {len(photos)} with {views - 1:.1f} tiles each: "
            f"{sahi_s / each_s:.2f} times as fast, and {above_floor(each_s, gflops, decoding_s)}"
        )
    ours = [[(x.label, x.box_px) for x in each.findings] for each in inspections[sample]]
    for iou in (0.5, 0.3):
        by_sahi, by_us = (true_defects(photos[sample], each, iou) for each in (theirs, ours))
        print(
            f"At IoU {iou}, of {len(by_us)} labelled boxes: SAHI finds {by_sahi.sum()}, "
            f"bladeray {by_us.sum()}, both {(by_sahi & by_us).sum()}"
        )
    print(f"Findings in all: SAHI {sum(map(len, theirs))}, bladeray {sum(map(len, ours))}")


if __name__ == "__main__":
    typer.run(main)
