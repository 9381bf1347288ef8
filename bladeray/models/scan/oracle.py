"""The scan as a plain PyTorch step loop, against which the kernels are checked."""

import torch
from torch import Tensor

from bladeray.models.scan.inputs import ScanInputs


def oracle_scan(inputs: ScanInputs) -> Tensor:
    signal, steps, rates, writes, reads, orders = inputs
    directions = torch.arange(len(orders), device=orders.device)
    in_order = (each[directions, :, orders.T] for each in (steps, steps * signal, writes, reads))
    state, results = signal.new_zeros(()), []
    for step, drive, write, read in zip(*in_order, strict=True):
        decay = torch.exp(step[:, :, None] * rates[:, None])
        state = decay * state + write[..., None] * drive[:, :, None]
        results.append((read[:, :, None] @ state).squeeze(2))
    return torch.stack(results)[orders.argsort().T, directions].sum(1).transpose(0, 1)
