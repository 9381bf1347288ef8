"""The scan through mamba-ssm's CUDA kernel, which wants each direction in its own order."""

from collections.abc import Callable

import torch
from torch import Tensor

from bladeray.models.scan.inputs import ScanInputs


def mamba_scan(inputs: ScanInputs, scan_function: Callable[..., Tensor] | None = None) -> Tensor:
    """`scan_function` stands in for mamba-ssm's `selective_scan_fn`."""
    if scan_function is None:
        from mamba_ssm.ops.selective_scan_interface import selective_scan_fn

        return mamba_scan(inputs, selective_scan_fn)
    signal, steps, rates, writes, reads, orders = inputs

    def laid_out(values: Tensor) -> Tensor:
        """Batch x directions x channels (or states) x length. Directions are mamba's groups."""
        in_order = [each[:, order].mT for each, order in zip(values, orders, strict=True)]
        return torch.stack(in_order, dim=1).contiguous()

    scanned = scan_function(
        laid_out(signal.expand_as(steps)).flatten(1, 2),
        laid_out(steps).flatten(1, 2),
        rates.mT.flatten(0, 1).contiguous(),
        laid_out(writes),
        laid_out(reads),
    ).unflatten(1, (len(orders), -1))
    return scanned.take_along_dim(orders.argsort()[None, :, None], dim=3).sum(1).mT
