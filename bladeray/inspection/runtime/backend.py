"""Choose the device, and give pipelines its networks and its imaging."""

import ctypes
import logging
import os
import socket
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Literal

import joblib

from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.imaging import Imaging
from bladeray.inspection.network import Network
from bladeray.inspection.runtime.onnx.cache import cached_network
from bladeray.inspection.runtime.onnx.program import NumberFormat
from bladeray.inspection.runtime.processor import cpu_precision

if TYPE_CHECKING:
    from torch import nn

Device = Literal["cpu", "cuda"]
NO_DRIVER = (
    "NVIDIA's driver is not installed, or not visible here. In a container, pass --gpus all, "
    "and put the driver's folder in LD_LIBRARY_PATH"
)
_CPU_RUNTIMES = {
    "float32": "ONNX Runtime",
    "int8": "ONNX Runtime in int8",
    "bfloat16": "OpenVINO in bfloat16",
}

_log = logging.getLogger(__name__)


def resolve_device(requested: str) -> Device:
    if requested not in ("auto", "cpu", "cuda"):
        raise UsageError(f"The device must be auto, cpu or cuda, not {requested!r}")
    if requested == "cpu":
        return "cpu"
    if _has_cuda():
        return "cuda"
    if requested == "cuda":
        raise BladerayError(
            f"The device is set to cuda, but PyTorch finds no CUDA GPU that it can use on "
            f"{socket.gethostname()}: {cuda_problem()}"
        )
    return "cpu"


@cache
def cuda_problem() -> str | None:
    """Why this process cannot compute on a GPU, with the remedy. None if it can."""
    try:  # Without NVIDIA's driver there is no need to spend seconds importing PyTorch.
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return NO_DRIVER
    from bladeray.inspection.gpu.device import trial_failure

    if problem := trial_failure():
        _log.warning("The GPU is not used: %s", problem)
    return problem


def describe_runtime(device: Device, threads: int | None) -> str:
    if device == "cuda":
        from bladeray.inspection.gpu.device import Gpu

        return Gpu.current().description
    count = threads or usable_cores()
    return f"CPU, {_CPU_RUNTIMES[cpu_precision()]} on {count} thread{'s' * (count > 1)}"


def scan_kernel_name(device: Device) -> str:
    if device == "cpu":
        return "Numba"
    from bladeray.inspection.gpu.device import Gpu
    from bladeray.models.scan.operator import kernel_name

    return kernel_name(Gpu.current().device.type)


def compile_network(
    build: "Callable[[], nn.Module]",
    side_px: int,
    device: Device,
    threads: int | None,
    cache_key: str,
    *,
    int8: bool = False,
) -> Network:
    """Make `build()`, which takes uint8 batch x side x side x RGB, ready to run.

    `cache_key` must change with the weights: on a CPU, `build` is not called if its graph is
    cached. There it runs in `cpu_precision()`, or with `int8` in coarse integers on any CPU.
    """
    if device == "cpu":
        number_format: NumberFormat = "coarse int8" if int8 else cpu_precision()
        return cached_network(build, side_px, threads or usable_cores(), cache_key, number_format)
    from bladeray.inspection.gpu.device import Gpu
    from bladeray.inspection.gpu.network import GpuNetwork

    return GpuNetwork(build(), side_px, Gpu.current())


@cache
def imaging_for(device: Device) -> Imaging:
    """One for the process, so that a photo is decoded once for all its networks."""
    if device == "cpu":
        return Imaging()
    from bladeray.inspection.gpu.device import Gpu
    from bladeray.inspection.gpu.imaging import GpuImaging

    return GpuImaging(Gpu.current(), usable_cores())


def usable_cores() -> int:
    """Within the process's affinity, its container's CPU limit and `limit_cores`."""
    return joblib.cpu_count()


def limit_cores(count: int) -> None:
    """For this process and its children."""
    os.environ["LOKY_MAX_CPU_COUNT"] = str(count)


def _has_cuda() -> bool:
    return cuda_problem() is None
