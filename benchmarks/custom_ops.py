"""What BladeYOLO's custom ops save on a 640 px tile, in time on one core. It needs 10 GB.

python -m benchmarks.custom_ops
"""

import time
from contextlib import nullcontext
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from bladeray.inspection.network import Network
from bladeray.inspection.runtime.onnx import compiling
from bladeray.inspection.runtime.square_network import compile_saved
from bladeray.models.folder import SavedModel, read_model
from testkit.untrained import PAPER_SIZE, untrained

_ROUNDS = 3
_TILE = np.random.default_rng(0).integers(0, 256, (1, 640, 640, 3), np.uint8)


def compiled(saved: SavedModel) -> Network:
    with TemporaryDirectory() as cache, patch.dict("os.environ", XDG_CACHE_HOME=cache):
        return compile_saved(saved, "cpu", 1, 0.25)


def core_ms(network: Network) -> float:
    started_s = time.process_time()
    network(_TILE)
    return 1000 * (time.process_time() - started_s)


def compare(name: str, saved: SavedModel) -> None:
    networks = [compiled(saved)]
    with patch.object(compiling, "emitting_custom_ops", nullcontext):
        networks.append(compiled(saved))
    _, *rounds = [[*map(core_ms, networks)] for _ in range(_ROUNDS + 1)]
    with_ms, without_ms = map(median, zip(*rounds, strict=True))
    print(f"{name}: {with_ms:.0f} ms, and {without_ms:.0f} in standard operators", flush=True)


if __name__ == "__main__":
    compare("The bladeyolo starter", read_model("bladeyolo"))
    compare("BladeYOLO-l", untrained("bladeyolo", PAPER_SIZE))
