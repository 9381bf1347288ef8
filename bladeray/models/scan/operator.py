"""The differentiable scan, on whichever kernel suits the device."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from bladeray.models.scan.inputs import ScanInputs, empty_checkpoints


def selective_scan(inputs: ScanInputs) -> Tensor:
    """Scan in float32 whatever the precision around it: a long recurrence overflows float16."""
    from bladeray.models.scan import numba_kernel

    inputs = ScanInputs(*(each.float().contiguous() for each in inputs[:-1]), inputs.orders)
    return ChunkedScan.apply(numba_kernel, *inputs)


class ChunkedScan(torch.autograd.Function):
    """Autograd for a module whose `forward` and `backward` fill the tensors that they are given."""

    @staticmethod
    def forward(context: Any, kernel: ModuleType, *tensors: Tensor) -> Tensor:
        inputs = ScanInputs(*tensors)
        checkpoints, result = empty_checkpoints(inputs), torch.zeros_like(inputs.signal)
        kernel.forward(inputs, checkpoints, result)
        context.kernel = kernel
        context.save_for_backward(checkpoints, *inputs)
        return result

    @staticmethod
    @once_differentiable
    def backward(context: Any, d_result: Tensor) -> tuple[Tensor | None, ...]:
        checkpoints, *tensors = context.saved_tensors
        inputs = ScanInputs(*tensors)
        gradients = [
            torch.zeros_like(inputs.signal),
            torch.empty_like(inputs.steps),
            torch.zeros_like(checkpoints[:, :, 0]),  # Each image has its own share of the rates'.
            torch.zeros_like(inputs.writes),
            torch.zeros_like(inputs.reads),
        ]
        context.kernel.backward(inputs, checkpoints, d_result.contiguous(), gradients)
        gradients[2] = gradients[2].sum(1)
        return None, *gradients, None
