"""The scan's fused loops over arrays, with channels innermost so that they vectorise."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit

from bladeray.models.scan import CHUNK_STEPS

_kernel = njit(fastmath=True, nogil=True, cache=True, error_model="numpy")

_LN_2 = np.float32(math.log(2))
# The polynomial through Chebyshev points of (2^x - 1) / x, so that 2^0 is exactly 1.
_POINTS = 0.5 * np.polynomial.chebyshev.chebpts2(6)
_EXP2_SERIES = (*np.polyfit(_POINTS, (2**_POINTS - 1) / _POINTS, 4).astype("f"), np.float32(1))
# log(1 + x) = 2 atanh(x / (2 + x)), whose odd powers fall ninefold or faster for x up to 1.
_ATANH_SERIES = tuple(np.float32(2 / power) for power in range(13, 0, -2))
_WIDEST_BLOCK = 128
"""Going backward, the states of a chunk of this many channels stay in the processor's cache."""
_NARROWEST_PART = 64


def _kernel_for(size: int) -> Callable[[Any], Any]:
    """Each size gets cache files of its own: Numba can mix up those that processes share."""

    def compiled(loop: Any) -> Any:
        loop.__qualname__ += f"_{size}"
        return _kernel(loop)

    return compiled


@_kernel
def _exp2(x: Any) -> Any:
    """2^x for x <= 0, within 3e-7. The C library's cannot be vectorised."""
    power = max(x, np.float32(-100))
    whole = np.rint(power)
    series = _EXP2_SERIES[0]
    for coefficient in _EXP2_SERIES[1:]:
        series = series * (power - whole) + coefficient
    return np.int32(np.float32(series).view(np.int32) + (np.int32(whole) << 23)).view(np.float32)


@_kernel
def _softplus(x: Any) -> Any:
    small = _exp2(-abs(x) / _LN_2)
    ratio = small / (np.float32(2) + small)
    series = _ATANH_SERIES[0]
    for coefficient in _ATANH_SERIES[1:]:
        series = series * (ratio * ratio) + coefficient
    return max(x, np.float32(0)) + series * ratio


def part_width(channels: int, threads: int) -> int:
    """How many of one image's channels each thread takes."""
    most_parts = min(threads, channels // _NARROWEST_PART)
    return channels // next((n for n in range(most_parts, 1, -1) if channels % n == 0), 1)


@cache
def steps_loop(width: int) -> Callable[..., None]:
    """`steps = softplus(codes @ weight + bias)`, for `width` channels from `first` on."""

    @_kernel_for(width)
    def fill(codes: Any, weight: Any, bias: Any, first: int, steps: Any) -> None:
        own = slice(first, first + width)
        total, start = np.empty(width, np.float32), bias[own]
        for t in range(len(codes)):
            for c in range(width):
                total[c] = start[c]
            for r in range(len(weight)):
                code, row = codes[t, r], weight[r][own]
                for c in range(width):
                    total[c] += code * row[c]
            steps_t = steps[t][own]
            for c in range(width):
                steps_t[c] = _softplus(total[c])

    return fill


@cache
def forward_loop(width: int) -> Callable[..., None]:
    """One direction of one image, for `width` channels from `first` on.

    A constant width lets the compiler unroll and drop its checks.
    """

    @_kernel_for(width)
    def scan(inputs: Any, first: int, checkpoints: Any, result: Any) -> None:
        signal, steps, all_rates, writes, reads, order = inputs
        own = slice(first, first + width)
        rates = all_rates[:, own] / _LN_2
        state = np.zeros((len(rates), width), np.float32)
        rows = np.empty((4, width), np.float32)
        step, drive, out, decay = rows[0], rows[1], rows[2], rows[3]
        for visit, t in enumerate(order):
            if visit % CHUNK_STEPS == 0 and len(checkpoints):
                for n in range(len(rates)):
                    saved = checkpoints[visit // CHUNK_STEPS, n][own]
                    for c in range(width):
                        saved[c] = state[n, c]
            steps_t, signal_t, result_t = steps[t][own], signal[t][own], result[t][own]
            for c in range(width):
                step[c], drive[c], out[c] = steps_t[c], steps_t[c] * signal_t[c], result_t[c]
            for n in range(len(rates)):
                write, read = writes[t, n], reads[t, n]
                for c in range(width):
                    decay[c] = _exp2(step[c] * rates[n, c])
                for c in range(width):
                    new = decay[c] * state[n, c] + drive[c] * write
                    state[n, c] = new
                    out[c] += read * new
            for c in range(width):
                result_t[c] = out[c]

    return scan


@cache
def backward_loop(channels: int) -> Callable[..., None]:
    width = max(each for each in range(1, _WIDEST_BLOCK + 1) if channels % each == 0)

    @_kernel_for(channels)
    def scan(inputs: Any, checkpoints: Any, d_result: Any, gradients: Any) -> None:
        signal, steps, rates, writes, reads, order = inputs
        d_signal, d_steps, d_rates, d_writes, d_reads = gradients
        d_state = np.zeros((len(rates), channels), np.float32)
        # Separate arrays and short loops: where rows might overlap, the compiled code is scalar.
        rows, state = (CHUNK_STEPS, width), np.empty(width, np.float32)
        step, drive, d_out = np.empty(rows, "f4"), np.empty(rows, "f4"), np.empty(rows, "f4")
        decay, kept, d_new = np.empty(rows, "f4"), np.empty(rows, "f4"), np.empty(rows, "f4")
        d_step, d_drive = np.empty(rows, "f4"), np.empty(rows, "f4")
        for later, part in np.ndindex(len(checkpoints), channels // width):
            chunk, own = len(checkpoints) - 1 - later, slice(part * width, (part + 1) * width)
            visits = order[chunk * CHUNK_STEPS : (chunk + 1) * CHUNK_STEPS]
            backwards = np.arange(len(visits) - 1, -1, -1)  # A falling range runs scalar too.
            for i, t in enumerate(visits):
                steps_t, signal_t, d_result_t = steps[t][own], signal[t][own], d_result[t][own]
                for c in range(width):
                    step[i, c], drive[i, c] = steps_t[c], steps_t[c] * signal_t[c]
                    d_out[i, c], d_step[i, c], d_drive[i, c] = d_result_t[c], 0, 0
            for n in range(len(rates)):
                rate, d_rate, carried = rates[n][own], d_rates[n][own], d_state[n][own]
                start = checkpoints[chunk, n][own]
                for c in range(width):
                    state[c] = start[c]
                for i in range(len(visits)):
                    for c in range(width):
                        decay[i, c] = _exp2(step[i, c] * rate[c] / _LN_2)
                for i, t in enumerate(visits):
                    write, d_read = writes[t, n], np.float32(0)
                    for c in range(width):
                        kept[i, c] = old = decay[i, c] * state[c]
                        state[c] = new = old + drive[i, c] * write
                        d_read += d_out[i, c] * new
                    d_reads[t, n] += d_read
                for j in backwards:
                    read, d_new_j, d_out_j, decay_j = (
                        reads[visits[j], n],
                        d_new[j],
                        d_out[j],
                        decay[j],
                    )
                    for c in range(width):
                        d_new_j[c] = total = carried[c] + read * d_out_j[c]
                        carried[c] = total * decay_j[c]
                for i, t in enumerate(visits):
                    write, d_write = writes[t, n], np.float32(0)
                    for c in range(width):
                        d_write += d_new[i, c] * drive[i, c]
                        d_drive[i, c] += d_new[i, c] * write
                    d_writes[t, n] += d_write
                    for c in range(width):
                        d_exponent = d_new[i, c] * kept[i, c]
                        d_step[i, c] += d_exponent * rate[c]
                        d_rate[c] += d_exponent * step[i, c]
            for i, t in enumerate(visits):
                signal_t, d_signal_t, d_steps_t = signal[t][own], d_signal[t][own], d_steps[t][own]
                for c in range(width):
                    d_steps_t[c] = d_step[i, c] + d_drive[i, c] * signal_t[c]
                    d_signal_t[c] += d_drive[i, c] * step[i, c]

    return scan
