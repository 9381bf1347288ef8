"""The scan on a CPU: shares a batch of tensors out among threads that run the Numba loops."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from bladeray.models.scan.inputs import ScanInputs
from bladeray.models.scan.numba_loops import backward_loop, forward_loop, part_width


def forward(inputs: ScanInputs, checkpoints: Tensor, result: Tensor) -> None:
    """With fewer images than threads, an image's channels are shared out too."""
    images, _, channels = result.shape
    width = part_width(channels, torch.get_num_threads() // images)
    kernel, saved, out = forward_loop(width), checkpoints.numpy(), result.numpy()

    def run(k: int, b: int, part: int, sequence: tuple[Any, ...]) -> None:
        kernel(sequence, part * width, saved[k, b], out[b])

    _for_each_sequence(inputs, channels // width, run)


def backward(
    inputs: ScanInputs, checkpoints: Tensor, d_result: Tensor, gradients: list[Tensor]
) -> None:
    kernel = backward_loop(d_result.shape[-1])
    saved, d_out, d_signal, *others = (each.numpy() for each in (checkpoints, d_result, *gradients))

    def run(k: int, b: int, _: int, sequence: tuple[Any, ...]) -> None:
        kernel(sequence, saved[k, b], d_out[b], (d_signal[b], *(each[k, b] for each in others)))

    _for_each_sequence(inputs, 1, run)


def _for_each_sequence(
    inputs: ScanInputs, parts: int, run: Callable[[int, int, int, Any], None]
) -> None:
    """Threads share out the images' parts. A part's directions add into one array, in turn."""
    signal, steps, rates, writes, reads, orders = (each.detach().numpy() for each in inputs)

    def run_part(index: int) -> None:
        b, part = divmod(index, parts)
        for k, order in enumerate(orders):
            run(k, b, part, (signal[b], steps[k, b], rates[k], writes[k, b], reads[k, b], order))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(run_part, range(len(signal) * parts)))
