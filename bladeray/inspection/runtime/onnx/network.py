"""Runs a compiled network on a CPU's cores."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.network import Network, Outputs, Square
from bladeray.inspection.runtime.onnx.program import Program


class CpuNetwork(Network):
    """Squares run singly, which is as fast on a CPU and makes an answer the same in any batch.

    Each gets a core of its own while there are enough of them: that does more work than cores
    that share a square. Those left over get all the cores in turn.
    """

    def __init__(self, folder: Path, threads: int) -> None:
        self.batch_size, self._threads = 16 * threads, threads
        self._on_one_core = Program(folder, 1)
        self._on_all_cores = Program(folder, threads) if threads > 1 else self._on_one_core
        self._cores = ThreadPoolExecutor(threads)

    def __call__(self, squares: Sequence[Square] | NDArray[np.uint8]) -> Outputs:
        singles = [square[None] for square in squares]
        apart = len(squares) - len(squares) % self._threads if self._threads > 1 else 0
        items = [*self._cores.map(self._on_one_core, singles[:apart])]
        items += map(self._on_all_cores, singles[apart:])
        return [np.concatenate(output) for output in zip(*items, strict=True)]
