"""The scan on CUDA. A program takes a few channels of one sequence, a chunk of steps at a time."""

# ruff: noqa: N803  # Triton's compile-time arguments are written in capitals.

import torch
import triton
import triton.language as tl
from torch import Tensor

from bladeray.models.scan import CHUNK_STEPS
from bladeray.models.scan.inputs import ScanInputs

WARPS = 4
_LANES = 8


@triton.jit
def _compose(
    decay_a: tl.tensor, value_a: tl.tensor, decay_b: tl.tensor, value_b: tl.tensor
) -> tl.tuple:
    return decay_a * decay_b, decay_b * value_a + value_b


@triton.jit
def _places(
    sequence: tl.tensor,
    length: tl.tensor,
    positions: tl.tensor,
    columns: tl.tensor,
    width: tl.constexpr,
) -> tl.tuple:
    """Offsets into a sequences x length x width tensor, and which of them exist."""
    return (sequence * length + positions) * width + columns, (positions >= 0) & (columns < width)


@triton.jit
def _load(tensor: tl.tensor, places: tl.tuple) -> tl.tensor:
    """Zeros beyond the end leave the state as it is."""
    return tl.load(tensor + places[0], places[1], other=0.0)


@triton.jit
def _add(tensor: tl.tensor, places: tl.tuple, values: tl.tensor) -> None:
    tl.atomic_add(tensor + places[0], values, places[1], sem="relaxed")


@triton.jit
def scan_kernel(
    signal: tl.tensor,
    steps: tl.tensor,
    rates: tl.tensor,
    writes: tl.tensor,
    reads: tl.tensor,
    orders: tl.tensor,
    checkpoints: tl.tensor,
    result: tl.tensor,
    gradients: tl.tuple,
    batch: tl.tensor,
    length: tl.tensor,
    CHANNELS: tl.constexpr,
    STATES: tl.constexpr,
    PADDED_STATES: tl.constexpr,
    LANES: tl.constexpr,
    CHUNK: tl.constexpr,
    BACKWARD: tl.constexpr,
) -> None:
    """Blocks are steps x states x channels. Going backward, `result` is its gradient."""
    sequence = tl.program_id(0).to(tl.int64)
    direction, image = sequence // batch, sequence % batch
    i = tl.arange(0, CHUNK)[:, None, None]
    n = tl.arange(0, PADDED_STATES)[None, :, None]
    c = tl.program_id(1) * LANES + tl.arange(0, LANES)[None, None, :]
    in_state, is_state = n * CHANNELS + c, (n < STATES) & (c < CHANNELS)
    rate = tl.load(rates + direction * STATES * CHANNELS + in_state, is_state, other=0.0)
    order = orders + direction * length
    chunks = tl.cdiv(length, CHUNK)
    carried = tl.zeros((1, PADDED_STATES, LANES), tl.float32)
    d_rate = tl.zeros((1, PADDED_STATES, LANES), tl.float32)

    for turn in range(chunks):
        chunk = chunks - 1 - turn if BACKWARD else turn
        visits = chunk * CHUNK + i
        t = tl.load(order + visits, visits < length, other=-1)
        of_image = _places(image, length, t, c, CHANNELS)
        of_steps = _places(sequence, length, t, c, CHANNELS)
        of_states = _places(sequence, length, t, n, STATES)
        value, step = _load(signal, of_image), _load(steps, of_steps)
        write, read = _load(writes, of_states), _load(reads, of_states)
        checkpoint = checkpoints + (sequence * chunks + chunk) * STATES * CHANNELS + in_state
        addition = write * (step * value)
        decays, state = tl.associative_scan((tl.exp(step * rate), addition), 0, _compose)

        if BACKWARD:
            state += decays * tl.load(checkpoint, is_state, other=0.0)
            d_out = _load(result, of_image)
            next_t = tl.load(order + visits + 1, visits + 1 < length, other=-1)
            next_step = _load(steps, _places(sequence, length, next_t, c, CHANNELS))
            decays, d_state = tl.associative_scan(
                (tl.exp(next_step * rate), read * d_out), 0, _compose, reverse=True
            )
            d_state += decays * carried
            carried = tl.sum(tl.where(i == 0, d_state, 0.0), 0, keep_dims=True)
            d_exponent = d_state * (state - addition)
            d_drive = tl.sum(d_state * write, 1, keep_dims=True)
            d_step = tl.sum(d_exponent * rate, 1, keep_dims=True) + d_drive * value
            d_rate += tl.sum(d_exponent * step, 0, keep_dims=True)
            _add(gradients[0], of_image, d_drive * step)
            tl.store(gradients[1] + of_steps[0], d_step, of_steps[1])
            _add(gradients[3], of_states, tl.sum(d_state * (step * value), 2, keep_dims=True))
            _add(gradients[4], of_states, tl.sum(state * d_out, 2, keep_dims=True))
        else:
            tl.store(checkpoint, carried, is_state)
            state += decays * carried
            carried = tl.sum(tl.where(i == CHUNK - 1, state, 0.0), 0, keep_dims=True)
            _add(result, of_image, tl.sum(read * state, 1, keep_dims=True))

    if BACKWARD:
        tl.store(gradients[2] + sequence * STATES * CHANNELS + in_state, d_rate, is_state)


def constants(channels: int, states: int, backward: bool) -> dict[str, int]:
    return {
        "CHANNELS": channels,
        "STATES": states,
        "PADDED_STATES": triton.next_power_of_2(states),
        "LANES": _LANES,
        "CHUNK": CHUNK_STEPS,
        "BACKWARD": backward,
    }


def forward(inputs: ScanInputs, checkpoints: Tensor, result: Tensor) -> None:
    _launch(inputs, checkpoints, result, ())


def backward(
    inputs: ScanInputs, checkpoints: Tensor, d_result: Tensor, gradients: list[Tensor]
) -> None:
    _launch(inputs, checkpoints, d_result, tuple(gradients))


def _launch(
    inputs: ScanInputs, checkpoints: Tensor, result: Tensor, gradients: tuple[Tensor, ...]
) -> None:
    directions, batch, length, channels = inputs.steps.shape
    fixed = constants(channels, inputs.rates.shape[1], backward=bool(gradients))
    with torch.cuda.device_of(result):
        scan_kernel[directions * batch, triton.cdiv(channels, _LANES)](
            *inputs, checkpoints, result, gradients, batch, length, **fixed, num_warps=WARPS
        )
