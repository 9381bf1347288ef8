"""A tiled survey with an imported model beside SAHI with the same file, both on every core.

python -m benchmarks.imported_against_sahi MODEL DATASET [--sahi-photos 14] [--copies 3]

MODEL is a best.pt or best.onnx, or a stock YOLO that bladeray trained, which is saved as best.pt.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import typer
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction

from benchmarks.against_sahi import TILE_PX, survey_s, timed
from benchmarks.ultralytics_model import save_checkpoint
from bladeray.datasets.labelled import read_dataset
from bladeray.inspection.runtime.backend import usable_cores
from bladeray.models.folder import read_model


def main(model: Path, data: str, sahi_photos: int = 14, copies: int = 3) -> None:
    photos = read_dataset(data).photos
    with TemporaryDirectory() as scratch:
        if model.is_dir():
            trained, model = read_model(model), Path(scratch, "best.pt")
            save_checkpoint(trained, model)
        saved = read_model(model)
        theirs = AutoDetectionModel.from_pretrained(
            "ultralytics",
            model_path=str(model),
            confidence_threshold=saved.card.traits.default_threshold,
            device="cpu",
        )
        theirs.perform_inference(np.zeros((TILE_PX, TILE_PX, 3), np.uint8))
        torch.set_num_threads(usable_cores())  # Ultralytics leaves a core idle.

        def sliced(path: Path) -> object:
            return get_sliced_prediction(str(path), theirs, TILE_PX, TILE_PX, verbose=0)

        sahi_s, found = timed(partial(map, sliced), photos[:: -(-len(photos) // sahi_photos)])
    print(f"SAHI on {usable_cores()} cores: {sahi_s:.2f} s a photo, on {len(found)}")
    for name, each_s in survey_s(saved, photos, copies).items():
        print(f"{name}: {each_s:.2f} s a photo, {sahi_s / each_s:.2f} times as fast")


if __name__ == "__main__":
    typer.run(main)
