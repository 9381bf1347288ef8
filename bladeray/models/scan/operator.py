"""The differentiable scan, on whichever kernel suits the device."""

import logging
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from bladeray.models.scan.inputs import ScanInputs, empty_checkpoints, random_inputs
from bladeray.models.scan.mamba_kernel import mamba_scan
from bladeray.models.scan.oracle import oracle_scan
from bladeray.models.scan.traceable import traceable_scan

_log = logging.getLogger(__name__)


def selective_scan(inputs: ScanInputs) -> Tensor:
    """Scan in float32 whatever the precision around it: a long recurrence overflows float16."""
    if torch.jit.is_tracing():
        return traceable_scan(inputs)
    device = inputs.signal.device.type
    inputs = ScanInputs._make([*(each.float().contiguous() for each in inputs[:-1]), inputs.orders])
    with torch.autocast(device, enabled=False):
        return KERNELS[kernel_name(device)](inputs)


@cache
def kernel_name(device: str) -> str:
    """The kernel that runs on "cpu" or "cuda"."""
    if device == "cpu":
        return "Numba"
    return next((name for name in ("mamba-ssm", "Triton") if _works(name, device)), "PyTorch")


def numba_scan(inputs: ScanInputs) -> Tensor:
    from bladeray.models.scan import numba_kernel

    if torch.is_grad_enabled():
        return ChunkedScan.apply(numba_kernel, *inputs)
    result = torch.zeros_like(inputs.signal)
    numba_kernel.forward(inputs, empty_checkpoints(inputs)[:, :, :0], result)
    return result


def triton_scan(inputs: ScanInputs) -> Tensor:
    from bladeray.models.scan import triton_kernel

    return ChunkedScan.apply(triton_kernel, *inputs)


KERNELS: dict[str, Callable[[ScanInputs], Tensor]] = {
    "Numba": numba_scan,
    "mamba-ssm": mamba_scan,
    "Triton": triton_scan,
    "PyTorch": traceable_scan,
}


def values_and_gradients(scan: Callable[[ScanInputs], Tensor], inputs: ScanInputs) -> list[Tensor]:
    result = scan(inputs)
    return [result.detach(), *torch.autograd.grad(result.square().sum(), inputs[:-1])]


def _works(name: str, device: str) -> bool:
    """Only a real call tells: mamba-ssm imports without its kernel, and Triton needs a compiler."""
    try:
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(device, enabled=False),
        ):
            inputs = random_inputs(2, 5, 9, channels=16, states=4, device=device)
            found, wanted = (values_and_gradients(f, inputs) for f in (KERNELS[name], oracle_scan))
        for each, truth in zip(found, wanted, strict=True):
            torch.testing.assert_close(each, truth, rtol=0, atol=0.01 * float(truth.abs().max()))
    except Exception as error:
        optional = isinstance(error, ModuleNotFoundError) and error.name == "mamba_ssm"
        _log.log(logging.DEBUG if optional else logging.WARNING, "No %s scan: %s", name, error)
        return False
    return True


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
