"""The scan in ordinary operators, for ONNX graphs and for GPUs where no kernel works.

A step loop would unroll into thousands of tiny nodes. Here about √length runs advance side by
side: once from zero, to learn what each hands to the next, and once from their true first states.
"""

import math

import torch
from torch import Tensor

from bladeray.models.scan.inputs import ScanInputs


def traceable_scan(inputs: ScanInputs) -> Tensor:
    signal, steps, rates, writes, reads, orders = inputs
    length = int(orders.shape[1])
    runs = next(each for each in range(math.isqrt(length), 0, -1) if length % each == 0)
    visits = orders.reshape(len(orders), runs, -1).transpose(1, 2)

    def by_turn(values: Tensor) -> Tensor:
        """Turns x directions x batch x runs x channels (or states)."""
        in_order = torch.stack([values[k][:, order] for k, order in enumerate(visits)])
        return in_order.permute(2, 0, 1, 3, 4)

    steps, drives, writes, reads = map(by_turn, (steps, steps * signal, writes, reads))
    rates = rates[:, None, None]
    decays = [torch.exp(step * rates) for step in steps.unsqueeze(-2)]
    additions = [w * d for w, d in zip(writes.unsqueeze(-1), drives.unsqueeze(-2), strict=True)]

    ends = additions[0]
    for decay, addition in zip(decays[1:], additions[1:], strict=True):
        ends = decay * ends + addition
    run_decays = torch.exp(steps.sum(0).unsqueeze(-2) * rates)
    starts = [torch.zeros_like(ends[:, :, 0])]
    for decay, end in zip(run_decays.unbind(2)[:-1], ends.unbind(2)[:-1], strict=True):
        starts.append(decay * starts[-1] + end)

    state, results = torch.stack(starts, dim=2), []
    for decay, addition, read in zip(decays, additions, reads.unsqueeze(-1), strict=True):
        state = decay * state + addition
        results.append((read * state).sum(-2))
    visited = torch.stack(results, dim=3).flatten(2, 3)
    return torch.stack([visited[k][:, order.argsort()] for k, order in enumerate(orders)]).sum(0)
