"""A network that stays in PyTorch on a CPU."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bladeray.inspection.network import Network, Outputs, Square


class TorchNetwork(Network):
    """For BladeYOLO-l. As a graph its scan takes gigabytes, and here it has the fused kernel."""

    batch_size = 4

    def __init__(self, module: nn.Module, threads: int) -> None:
        self._module, self._threads = module.eval(), threads
        self._in_use = threading.Lock()  # The Style-Injector hooks into the ViT for each pass.

    @torch.inference_mode()
    def __call__(self, squares: Sequence[Square] | NDArray[np.uint8]) -> Outputs:
        torch.set_num_threads(self._threads)
        with self._in_use:
            items = [self._module(torch.tensor(square[None])) for square in squares]
        rows = ([each] if isinstance(each, Tensor) else each for each in items)
        return [torch.cat(output).numpy() for output in zip(*rows, strict=True)]
