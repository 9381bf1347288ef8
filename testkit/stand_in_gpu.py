"""The GPU path on PyTorch's CPU device, where it gives real answers, slowly."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import cv2
import torch
from numpy.typing import NDArray
from torch import Tensor

from bladeray.inspection.gpu.device import Gpu, Step
from bladeray.inspection.runtime import backend


class StandIn(Gpu):
    """Like a graph, a compiled step gives its outputs in the same memory each time."""

    resizing_type = torch.float32

    def __init__(self, room: int = 4) -> None:
        """A batch of `room` squares fits in its memory."""
        self.device, self.half, self.description = torch.device("cpu"), torch.float32, "stand-in"
        warnings.filterwarnings("ignore", "In CPU autocast")
        self.room = room
        self.batches: list[int] = []
        """The size of each that it has decoded."""

    @contextmanager
    def beside_the_networks(self, unshared: bool = False) -> Iterator[None]:
        yield

    def upload(self, tensor: Tensor) -> Tensor:
        return tensor.clone()

    def download(self, tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
        return [each.numpy().copy() for each in tensors]

    def decode_jpegs(self, files: Sequence[Tensor]) -> list[Tensor]:
        self.batches.append(len(files))
        lenient = (cv2.imdecode(file.numpy(), cv2.IMREAD_COLOR_RGB) for file in files)
        return [torch.from_numpy(each).permute(2, 0, 1) for each in lenient]

    def free_bytes(self) -> int:
        return 7 * self.room

    def peak_bytes(self, work: Callable[[], object]) -> int:
        return 2

    def compile(self, step: Step, inputs: Sequence[Tensor]) -> list[Callable[[], list[Tensor]]]:
        def replay(batch: Tensor, outputs: list[Tensor]) -> list[Tensor]:
            fresh = step(batch)
            outputs[:] = [*map(Tensor.copy_, outputs, fresh)] or fresh
            return outputs

        return [partial(replay, batch, []) for batch in inputs]


@contextmanager
def standing_in(gpu: Gpu) -> Iterator[None]:
    """A model that is loaded meanwhile with `device="cuda"` runs on this."""
    with (
        patch.object(Gpu, "current", lambda: gpu),
        patch.object(backend, "cuda_problem", lambda: None),
    ):
        try:
            yield
        finally:
            backend.imaging_for.cache_clear()
