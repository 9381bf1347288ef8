"""Runs a compiled network on a CPU's cores."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.network import Network, Outputs, Square
from bladeray.inspection.runtime.onnx.openvino_graph import OpenVinoGraph
from bladeray.inspection.runtime.onnx.program import NumberFormat, Program, onnxruntime_graph
from bladeray.switch import Switch

on_one_core = Switch("on_one_core")
"""For a thread that shares networks with others, which keep the other cores busy."""


class CpuNetwork(Network):
    """Squares run singly, which is as fast on a CPU and makes an answer the same in any batch.

    Each gets a core of its own while there are enough of them: that does more work than cores
    that share a square. Those left over get all the cores in turn, except in bfloat16. There, a
    sum that is split another way can round to another number, and the change grows by the layer.
    """

    def __init__(self, folder: Path, threads: int, number_format: NumberFormat) -> None:
        self.batch_size, self._threads = 16 * threads, threads
        self._cores, self._on_all_cores = ThreadPoolExecutor(threads), None
        if number_format == "bfloat16":
            self._on_a_core = Program(folder, 1, partial(OpenVinoGraph, cores=threads))
            return
        self._on_a_core = Program(folder, 1, partial(onnxruntime_graph, threads=1))
        if threads > 1:
            open_graph = partial(onnxruntime_graph, threads=threads)
            self._on_all_cores = Program(folder, threads, open_graph)

    def __call__(self, squares: Sequence[Square] | NDArray[np.uint8]) -> Outputs:
        singles = [square[None] for square in squares]
        if self._threads == 1 or on_one_core.is_on:
            items = [*map(self._on_a_core, singles)]
        elif self._on_all_cores is None:
            items = [*self._cores.map(self._on_a_core, singles)]
        else:
            apart = len(singles) - len(singles) % self._threads
            items = [*self._cores.map(self._on_a_core, singles[:apart])]
            items += map(self._on_all_cores, singles[apart:])
        return [np.concatenate(output) for output in zip(*items, strict=True)]
