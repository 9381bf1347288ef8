"""One 640 px tile: BladeYOLO-l beside eager PyTorch with a step-loop scan, and YOLO11n beside
ultralytics' predictor. A tile with defects of every size needs all its boxes, and a clean one none.

python -m benchmarks.networks
"""

from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.floor import above_floor, seconds
from benchmarks.ultralytics_model import as_ultralytics
from bladeray.experiments.model_size import model_size
from bladeray.inspection.runtime.backend import usable_cores
from bladeray.inspection.runtime.square_network import compile_saved
from bladeray.models.embedder import FromPixels
from bladeray.models.folder import SavedModel
from bladeray.models.loading import load_detector
from bladeray.models.scan.operator import KERNELS
from bladeray.models.scan.oracle import oracle_scan
from bladeray.photo.decode import Pixels
from testkit.untrained import PAPER_SIZE, untrained

_ROUNDS = 3
_THRESHOLD = 0.25


def eager(saved: SavedModel) -> Callable[[Pixels], object]:
    network = FromPixels(load_detector(saved))

    def run(tile: Pixels) -> object:
        with torch.inference_mode(), patch.dict(KERNELS, Numba=oracle_scan):
            return network(torch.from_numpy(tile[None]))

    return run


def predictor(saved: SavedModel) -> Callable[[Pixels], object]:
    yolo = as_ultralytics(saved)
    return lambda tile: yolo.predict(tile, verbose=False)


def compare(name: str, saved: SavedModel, peer: Callable[[Pixels], object], count: int) -> None:
    tiles = [*np.random.default_rng(0).integers(0, 256, (count, 640, 640, 3), np.uint8)]
    lowest, sides = np.full((count, 3), _THRESHOLD, np.float32), [lambda: [*map(peer, tiles)]]
    for lowest_score in (None, _THRESHOLD):
        sides.append(partial(compile_saved(saved, "cpu", None, lowest_score).detect, tiles, lowest))
        sides[-1]()
    [*map(peer, tiles[:2])]
    torch.set_num_threads(usable_cores())  # Ultralytics would leave a core idle.
    peer_s, *own_s = np.median([[*map(seconds, sides)] for _ in range(_ROUNDS)], axis=0) / count
    gflops = model_size(saved.card).gflops_with_attention
    for tile, each_s in zip(("all boxes", "a clean tile"), own_s, strict=True):
        print(
            f"{name}, {tile}: {1000 * each_s:.0f} ms against {1000 * peer_s:.0f}, "
            f"{peer_s / each_s:.2f} times as fast, and {above_floor(each_s, gflops)}",
            flush=True,
        )


if __name__ == "__main__":
    yolo = untrained("yolo", {"variant": "yolo11n"})
    compare("YOLO11n", yolo, predictor(yolo), 16 * usable_cores())
    large = untrained("bladeyolo", PAPER_SIZE)
    compare("BladeYOLO-l", large, eager(large), 2 * usable_cores())
