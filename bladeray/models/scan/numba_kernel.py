"""The scan on a CPU: fused loops with channels innermost, so that they vectorise."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from bladeray.models.scan.inputs import CHUNK_STEPS, ScanInputs

_kernel = njit(fastmath=True, nogil=True, cache=True, error_model="numpy")

_LOG2_E = np.float32(math.log2(math.e))
_EXP2_SERIES = tuple(np.float32(math.log(2) ** k / math.factorial(k)) for k in range(6, -1, -1))


@_kernel
def _exp(x: Any) -> Any:
    """exp(x) for x <= 0, within 2e-7. The C library's cannot be vectorised."""
    power = max(x * _LOG2_E, np.float32(-100))
    whole = np.rint(power)
    series = _EXP2_SERIES[0]
    for coefficient in _EXP2_SERIES[1:]:
        series = series * (power - whole) + coefficient
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@cache
def _forward_kernel(channels: int) -> Callable[..., None]:
    """One direction of one image. A constant width lets the compiler unroll and drop its checks."""

    @_kernel
    def scan(inputs: Any, checkpoints: Any, result: Any) -> None:
        signal, steps, rates, writes, reads, order = inputs
        state = np.zeros((len(rates), channels), np.float32)
        for visit, t in enumerate(order):
            if visit % CHUNK_STEPS == 0:
                for n in range(len(rates)):
                    for c in range(channels):
                        checkpoints[visit // CHUNK_STEPS, n, c] = state[n, c]
            for n in range(len(rates)):
                write, read = writes[t, n], reads[t, n]
                for c in range(channels):
                    step = steps[t, c]
                    new = _exp(step * rates[n, c]) * state[n, c] + step * signal[t, c] * write
                    state[n, c] = new
                    result[t, c] += read * new

    return scan


@cache
def _backward_kernel(channels: int) -> Callable[..., None]:
    @_kernel
    def scan(inputs: Any, checkpoints: Any, d_result: Any, gradients: Any) -> None:
        signal, steps, rates, writes, reads, order = inputs
        d_signal, d_steps, d_rates, d_writes, d_reads = gradients
        d_state = np.zeros((len(rates), channels), np.float32)
        # Views of one block at known offsets, which the compiler can prove do not overlap.
        block = np.empty((8, CHUNK_STEPS + 1, channels), np.float32)
        step, drive, d_out, d_step = block[0], block[1], block[2], block[3]
        d_drive, decay, state = block[4], block[5], block[6]
        rate, d_rate, carried = block[7, 0], block[7, 1], block[7, 2]
        for chunk in range(len(checkpoints) - 1, -1, -1):
            visits = order[chunk * CHUNK_STEPS : (chunk + 1) * CHUNK_STEPS]
            for i, t in enumerate(visits):
                for c in range(channels):
                    step[i, c] = steps[t, c]
                    drive[i, c] = steps[t, c] * signal[t, c]
                    d_out[i, c] = d_result[t, c]
                    d_step[i, c] = d_drive[i, c] = 0
            for n in range(len(rates)):
                for c in range(channels):
                    state[0, c] = checkpoints[chunk, n, c]
                    rate[c], d_rate[c], carried[c] = rates[n, c], 0, d_state[n, c]
                for i, t in enumerate(visits):
                    write = writes[t, n]
                    for c in range(channels):
                        decay[i, c] = _exp(step[i, c] * rate[c])
                        state[i + 1, c] = decay[i, c] * state[i, c] + drive[i, c] * write
                for i in range(len(visits) - 1, -1, -1):
                    t = visits[i]
                    write, read = writes[t, n], reads[t, n]
                    d_write = d_read = np.float32(0)
                    for c in range(channels):
                        d_new = carried[c] + read * d_out[i, c]
                        d_read += d_out[i, c] * state[i + 1, c]
                        d_write += d_new * drive[i, c]
                        d_drive[i, c] += d_new * write
                        d_old = d_new * decay[i, c]
                        d_exponent = d_old * state[i, c]
                        d_step[i, c] += d_exponent * rate[c]
                        d_rate[c] += d_exponent * step[i, c]
                        carried[c] = d_old
                    d_writes[t, n], d_reads[t, n] = d_write, d_read
                for c in range(channels):
                    d_state[n, c] = carried[c]
                    d_rates[n, c] += d_rate[c]
            for i, t in enumerate(visits):
                for c in range(channels):
                    d_steps[t, c] = d_step[i, c] + d_drive[i, c] * signal[t, c]
                    d_signal[t, c] += d_drive[i, c] * step[i, c]

    return scan


def forward(inputs: ScanInputs, checkpoints: Tensor, result: Tensor) -> None:
    kernel = _forward_kernel(result.shape[-1])
    saved, out = checkpoints.numpy(), result.numpy()
    _for_each_sequence(inputs, lambda k, b, sequence: kernel(sequence, saved[k, b], out[b]))


def backward(
    inputs: ScanInputs, checkpoints: Tensor, d_result: Tensor, gradients: list[Tensor]
) -> None:
    kernel = _backward_kernel(d_result.shape[-1])
    saved, d_out, d_signal, *others = (each.numpy() for each in (checkpoints, d_result, *gradients))

    def run(k: int, b: int, sequence: tuple[Any, ...]) -> None:
        kernel(sequence, saved[k, b], d_out[b], (d_signal[b], *(each[k, b] for each in others)))

    _for_each_sequence(inputs, run)


def _for_each_sequence(inputs: ScanInputs, run: Callable[[int, int, Any], None]) -> None:
    """Threads share out the images. An image's directions add into one array, in turn."""
    signal, steps, rates, writes, reads, orders = (each.detach().numpy() for each in inputs)

    def run_image(b: int) -> None:
        for k, order in enumerate(orders):
            run(k, b, (signal[b], steps[k, b], rates[k], writes[k, b], reads[k, b], order))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(run_image, range(len(signal))))
