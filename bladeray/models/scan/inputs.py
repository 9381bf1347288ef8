"""What every scan kernel takes.

In each direction, visiting positions t in that direction's order:

    state[t] = exp(steps[t] * rates) * state[t - 1] + steps[t] * writes[t] * signal[t]
    result[t] = sum over states of reads[t] * state[t]

The directions' results are added. Tensors stay in raster order and kernels follow `orders`, so
nothing is flipped or transposed. Mamba's names for the first five are u, Δ, A, B and C.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from bladeray.models.scan import CHUNK_STEPS


class ScanInputs(NamedTuple):
    signal: Tensor
    """batch x length x channels"""
    steps: Tensor
    """directions x batch x length x channels, positive"""
    rates: Tensor
    """directions x states x channels, negative"""
    writes: Tensor
    """directions x batch x length x states"""
    reads: Tensor
    """directions x batch x length x states"""
    orders: Tensor
    """directions x length, each row a permutation of the positions"""


def four_way_orders(height: int, width: int, device: torch.device | None = None) -> Tensor:
    """Along rows, along columns, and the reverse of each."""
    positions = torch.arange(height * width, device=device)
    forwards = torch.stack([positions, positions.view(height, width).T.flatten()])
    return torch.cat([forwards, forwards.flip(1)])


def empty_checkpoints(inputs: ScanInputs) -> Tensor:
    """Room for the state before each chunk: directions x batch x chunks x states x channels."""
    directions, batch, length, _ = inputs.steps.shape
    chunks = -(-length // CHUNK_STEPS)
    return inputs.signal.new_empty(directions, batch, chunks, *inputs.rates.shape[1:])


def random_inputs(
    batch: int, height: int, width: int, channels: int, states: int, device: str = "cpu"
) -> ScanInputs:
    """The same inputs every time, in the ranges of a new network, for checking kernels."""
    generator = torch.Generator().manual_seed(0)

    def uniform(low: float, high: float, *shape: int) -> Tensor:
        values = torch.empty(shape).uniform_(low, high, generator=generator)
        return values.to(device).requires_grad_()

    length = height * width
    return ScanInputs(
        signal=uniform(-1, 1, batch, length, channels),
        steps=uniform(0.001, 0.1, 4, batch, length, channels),
        rates=uniform(-states, -0.1, 4, states, channels),
        writes=uniform(-1, 1, 4, batch, length, states),
        reads=uniform(-1, 1, 4, batch, length, states),
        orders=four_way_orders(height, width).to(device),
    )
