"""One 640 px tile: BladeYOLO-l beside eager PyTorch with a step-loop scan, and YOLO11n beside
ultralytics' predictor. Every box is computed, as if each tile showed defects of every size.

python -m benchmarks.networks
"""

from collections.abc import Callable
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.floor import above_floor, seconds
from benchmarks.ultralytics_model import as_ultralytics
from benchmarks.untrained import PAPER_SIZE, untrained
from bladeray.inspection.runtime import usable_cores
from bladeray.inspection.square_network import compile_saved
from bladeray.models.detector import load_detector
from bladeray.models.embedder import FromPixels
from bladeray.models.folder import SavedModel
from bladeray.models.scan.operator import KERNELS
from bladeray.models.scan.oracle import oracle_scan
from bladeray.photo.decode import Pixels
from bladeray.training.model_size import model_size

_ROUNDS = 3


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
    network, lowest = compile_saved(saved, "cpu", None), np.full((count, 3), 0.25, np.float32)
    network(tiles)
    [*map(peer, tiles[:2])]
    torch.set_num_threads(usable_cores())  # Ultralytics would leave a core idle.
    sides = lambda: network.detect(tiles, lowest), lambda: [*map(peer, tiles)]
    own_s, peer_s = np.median([[*map(seconds, sides)] for _ in range(_ROUNDS)], axis=0) / count
    gflops = model_size(saved.card).gflops_with_attention
    print(
        f"{name}: {1000 * own_s:.0f} ms against {1000 * peer_s:.0f}, {peer_s / own_s:.2f} times as "
        f"fast, and {above_floor(own_s, gflops)}",
        flush=True,
    )


if __name__ == "__main__":
    yolo = untrained("yolo", {"variant": "yolo11n"})
    compare("YOLO11n", yolo, predictor(yolo), 16 * usable_cores())
    large = untrained("bladeyolo", PAPER_SIZE)
    compare("BladeYOLO-l", large, eager(large), 2 * usable_cores())
