"""Networks on a GPU: half precision, a graph for each size of batch, and boxes found in place."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torchvision.ops import batched_nms

from bladeray.inspection.boxes import Detections
from bladeray.inspection.gpu.device import Gpu
from bladeray.inspection.gpu.imaging import stacked
from bladeray.inspection.network import Network, Outputs, Square
from bladeray.inspection.network_io import MOST_CANDIDATES, MOST_DETECTIONS, OVERLAP_IOU

_LARGEST_BATCH = 64
_SHARE_OF_FREE_MEMORY = 0.15
"""A pipeline has two networks, each captured beside a trial run, and decoded photos need room."""

_log = logging.getLogger(__name__)


class GpuNetwork(Network):
    """Batches are padded to a power of two, so that a few fixed shapes serve for all.

    Safe to call from several threads. The lock is held while a batch is launched, and neither
    while its squares are made nor while the GPU works.
    """

    @torch.no_grad()
    def __init__(self, module: nn.Module, side_px: int, gpu: Gpu) -> None:
        self._module, self._gpu = module.eval().to(gpu.device), gpu
        self._in_use = threading.Lock()

        # From the host, as a failed capture can leave CUDA's own generator unusable.
        square = np.random.default_rng(0).integers(256, size=(side_px, side_px, 3), dtype=np.uint8)

        def noise(count: int) -> Tensor:
            return gpu.upload(torch.from_numpy(square)).repeat(count, 1, 1, 1)

        self._step(noise(1))  # What a first run allocates for good says nothing about a batch.
        bytes_each = max(gpu.peak_bytes(lambda: self._step(noise(2))) // 2, 1)
        room = int(_SHARE_OF_FREE_MEMORY * gpu.free_bytes() / bytes_each)
        doublings = max(1, min(room, _LARGEST_BATCH)).bit_length() - 1
        self.batch_size = 1 << doublings
        self._input = noise(self.batch_size)
        self._runs = self._compiled([self._input[: 1 << n] for n in range(doublings, -1, -1)])[::-1]

    def __call__(self, squares: Sequence[Square] | NDArray[np.uint8]) -> Outputs:
        return self._gpu.download(self._run(squares))

    def detect(
        self, squares: Sequence[Square], lowest_confidences: NDArray[np.float32]
    ) -> tuple[list[Detections], Outputs]:
        predictions, *others = self._run(squares)
        # NMS spins until its stream is idle. So sleep through the network, and leave its stream.
        outputs = self._gpu.download(others)
        with self._gpu.beside_the_networks():
            lowest = self._gpu.upload(torch.tensor(lowest_confidences))
            return decode_batch(predictions, lowest, self._gpu), outputs

    def _run(self, squares: Sequence[Square] | NDArray[np.uint8]) -> list[Tensor]:
        parts = []
        for start in range(0, len(squares), self.batch_size):
            count = len(batch := stacked(squares[start : start + self.batch_size], self._gpu))
            with self._in_use, torch.no_grad():
                self._input[:count] = batch
                outputs = self._runs[(count - 1).bit_length()]()
                parts.append([each[:count].clone() for each in outputs])
        return parts[0] if len(parts) == 1 else [*map(torch.cat, zip(*parts, strict=True))]

    def _step(self, batch: Tensor) -> list[Tensor]:
        with torch.autocast(self._gpu.device.type, self._gpu.half, cache_enabled=False):
            outputs = self._module(batch)
        outputs = [outputs] if isinstance(outputs, Tensor) else outputs
        return [each.float().contiguous() for each in outputs]

    def _compiled(self, inputs: Sequence[Tensor]) -> list[Callable[[], list[Tensor]]]:
        """A graph is used only if it gives what the plain network does on another input."""
        try:
            graphs = self._gpu.compile(self._step, inputs)
            self._input.copy_(self._input.flip(1) // 2)
            torch.testing.assert_close(graphs[-1](), self._step(inputs[-1]), rtol=0.02, atol=0.02)
        except (RuntimeError, AssertionError) as error:
            _log.warning("Running without CUDA graphs: %s", str(error).partition("\n")[0])
            return [partial(self._step, batch) for batch in inputs]
        return graphs


def decode_batch(predictions: Tensor, lowest_confidences: Tensor, gpu: Gpu) -> list[Detections]:
    """`decode_predictions` for a whole batch, of which only the kept boxes leave the device."""
    count, classes, anchors = len(predictions), predictions.shape[1] - 4, predictions.shape[2]
    scores = predictions[:, 4:] * (predictions[:, 4:] >= lowest_confidences[:, :, None])
    best, places = scores.flatten(1).topk(min(MOST_CANDIDATES, classes * anchors))
    items, ranks = best.nonzero(as_tuple=True)
    confidences, places = best[items, ranks], places[items, ranks]
    class_ids = places // anchors
    centres, sizes = predictions[items, :4, places % anchors].split(2, dim=1)
    boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1)
    # Groups are told apart by moving their boxes, far enough to cost float32 its precision.
    groups = items * classes + class_ids
    kept = batched_nms(boxes.double(), confidences.double(), groups, OVERLAP_IOU)
    *columns, owners = gpu.download([x[kept] for x in (boxes, confidences, class_ids, items)])
    found = Detections(*columns)
    return [found[np.flatnonzero(owners == item)[:MOST_DETECTIONS]] for item in range(count)]
