"""The scn pipeline as one would first write it: full decode, ultralytics' `predict`, and timm.

The weights, input sizes, thresholds and choice of crops are bladeray's.

python -m benchmarks.scn_peers PHOTOS MODEL
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
from PIL import Image

from bladeray.datasets.labels import files_below
from bladeray.distributed import cluster
from bladeray.inspection.runtime.backend import usable_cores
from bladeray.inspection.scn.blade_crops import FIRST_BLADE_LENIENCY, crop_windows, distinct_blades
from bladeray.inspection.scn.pipeline import decide
from bladeray.models.backbone import IMAGENET_MEAN, IMAGENET_STD, load_backbone
from bladeray.models.folder import read_model
from bladeray.models.scn.folder import ScnModel

Labels = tuple[str, list[str]]
"""A file's name, and the label of each of its crops."""


class PlainRecipe:
    def __init__(self, model: str, threads: int) -> None:
        import torch

        from benchmarks.ultralytics_model import as_ultralytics

        saved = read_model(model)
        self.thresholds, self.model = saved.card.thresholds, ScnModel.unpacked(saved)
        self.yolo = as_ultralytics(self.model.localizer)
        self.vit = load_backbone(self.model.backbone, img_size=self.model.crop_px)
        self.yolo.predict(np.zeros((64, 64, 3), np.uint8), verbose=False)
        torch.set_num_threads(threads)  # After the first prediction, which sets its own count.

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"path": batch["path"], "labels": [*map(self.labels, batch["image"])]}

    def labels(self, image: np.ndarray) -> str:
        import torch
        from torchvision.transforms.functional import normalize, to_tensor

        card, (height_px, width_px) = self.model.localizer.card, image.shape[:2]
        side_px, confidence = card.view.input_px, card.thresholds["blade"]
        # Two steps, since averaging all 16 million pixels would cost this recipe a tenth more.
        square = cv2.resize(image, (4 * side_px,) * 2)
        square = cv2.resize(square, (side_px,) * 2, interpolation=cv2.INTER_AREA)[..., ::-1]
        lowest = FIRST_BLADE_LENIENCY * confidence
        (result,) = self.yolo.predict(square, imgsz=side_px, conf=lowest, iou=0.5, verbose=False)
        boxes = result.boxes.xyxyn[: max(1, int((result.boxes.conf >= confidence).sum()))]
        blades = distinct_blades(boxes.numpy() * np.float32([width_px, height_px] * 2))
        crops = [
            Image.fromarray(image[y0:y1, x0:x1]).resize((self.model.crop_px,) * 2)
            for x0, y0, x1, y1 in crop_windows(blades, width_px, height_px).round().astype(int)
        ]
        if not crops:
            return "[]"
        inputs = normalize(torch.stack([*map(to_tensor, crops)]), IMAGENET_MEAN, IMAGENET_STD)
        with torch.inference_mode():
            scores = self.model.scn.scores(self.vit(inputs).numpy())
        probabilities = self.model.scn.probabilities(scores)
        return json.dumps(decide(probabilities, self.model.outputs, self.thresholds))


@contextmanager
def cluster_for_pixels(cores: int) -> Iterator[None]:
    """With room for decoded frames, and as many CPUs again declared for the readers."""
    with (
        patch.object(cluster, "_OBJECT_STORE_BYTES", 2 * 2**30),
        cluster.ray_cluster(num_cpus=2 * cores),
    ):
        yield


def with_ray_data(files: list[Path], model: str, cores: int) -> Iterator[Labels]:
    """An actor for each core."""
    import ray.data

    ray.data.DataContext.get_current().enable_progress_bars = False
    images = ray.data.read_images(
        [*map(str, files)], include_paths=True, override_num_blocks=len(files) // 2
    )
    labelled = images.map_batches(
        PlainRecipe,
        fn_constructor_args=(model, 1),
        batch_size=2,
        num_cpus=1,
        compute=ray.data.ActorPoolStrategy(size=cores),
    )
    for row in labelled.iter_rows():
        yield Path(row["path"]).name, json.loads(row["labels"])


def with_daft(files: list[Path], model: str, cores: int) -> Iterator[Labels]:
    """Daft's own runner, in this process: its threads decode while torch uses every core."""
    import daft
    from daft.functions import decode_image, download

    @daft.cls(use_process=False)
    class Label:
        def __init__(self) -> None:
            self.recipe = PlainRecipe(model, cores)

        def __call__(self, image: np.ndarray) -> str:
            return self.recipe.labels(image)

    paths = daft.from_pydict({"path": [*map(str, files)]}).into_batches(2)
    images = decode_image(download(daft.col("path")))
    for row in paths.select("path", Label()(images).alias("labels")).iter_rows():
        yield Path(row["path"]).name, json.loads(row["labels"])


if __name__ == "__main__":
    with cluster_for_pixels(usable_cores()):
        print(dict(with_ray_data(files_below(Path(sys.argv[1])), sys.argv[2], usable_cores())))
