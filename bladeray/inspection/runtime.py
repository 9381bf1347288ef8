"""Running a network of fixed shape: ONNX Runtime on a CPU, PyTorch in half precision on CUDA.

Graphs are cached on disk, so a CPU worker that finds its graphs there never imports PyTorch.
"""

import ctypes
import hashlib
import io
import logging
import os
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path

from bladeray.errors import BladerayError, UsageError

if TYPE_CHECKING:
    from torch import nn

Device = Literal["cpu", "cuda"]
Network = Callable[..., list[NDArray[np.float32]]]
"""Takes one array per input and gives one per output, each with a row per item of the batch."""

_CACHE_LIMIT_BYTES = 2 << 30
_OPSET = 20


def resolve_device(requested: str) -> Device:
    if requested not in ("auto", "cpu", "cuda"):
        raise UsageError(f"The device must be auto, cpu or cuda, not {requested!r}")
    if requested != "cpu" and _has_cuda():
        return "cuda"
    if requested == "cuda":
        raise BladerayError("The device is set to cuda, but PyTorch finds no CUDA GPU here")
    return "cpu"


def describe_runtime(device: Device, threads: int | None) -> str:
    if device == "cuda":
        import torch

        return f"{torch.cuda.get_device_name()}, PyTorch in half precision"
    count = threads or _usable_cores()
    return f"CPU, ONNX Runtime on {count} thread{'s' * (count > 1)}"


def compile_network(
    build: "Callable[[], nn.Module]",
    examples: Sequence[NDArray[Any]],
    device: Device,
    threads: int | None,
    cache_key: str,
    *,
    half: Literal["float16", "bfloat16"] = "float16",
    int8: bool = False,
) -> Network:
    """Make `build()` ready to run on inputs like `examples`, which hold a batch of one.

    `cache_key` must change with the weights. `build` is not called if the graph is cached.
    `half` is the precision on CUDA. `int8` rounds the linear layers to integers on a CPU.
    """
    if device == "cuda":
        return torch_network(build(), device, half)
    shapes = [(each.shape, each.dtype.name) for each in examples]
    name = hashlib.sha256(f"{cache_key} {shapes} {int8} {_code_digest()}".encode()).hexdigest()
    folder = user_cache_path("bladeray") / "graphs"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # One lock for the folder: a single worker exports, and none loses its file to eviction.
        with FileLock(folder / "lock"):
            path = folder / f"{name}.onnx"
            if not path.exists():
                graph = export_graph(build(), examples)
                _store(_with_int8_products(graph) if int8 else graph, path)
            path.touch()
            return _onnx_network(path, threads)
    except OSError as error:
        raise BladerayError(
            f"Cannot keep compiled networks in {folder} ({error}): "
            "set XDG_CACHE_HOME to a folder that can be written"
        ) from error


def export_graph(module: "nn.Module", examples: Sequence[NDArray[Any]]) -> bytes:
    """The network as an ONNX file, with the shapes of `examples`."""
    import torch

    graph = io.BytesIO()
    inputs = tuple(torch.from_numpy(each) for each in examples)
    # The tracing exporter takes a second. Its warnings are about shapes that are meant to be fixed.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), inputs, graph, dynamo=False, opset_version=_OPSET)  # type: ignore[arg-type]
    return graph.getvalue()


def torch_network(module: "nn.Module", device: Device, half: str) -> Network:
    """Run whole batches in PyTorch, under autocast to the type that `half` names."""
    import torch

    module = module.eval().to(device)

    def run(*batches: NDArray[Any]) -> list[NDArray[np.float32]]:
        with torch.inference_mode(), torch.autocast(device, getattr(torch, half)):
            outputs = module(*(torch.as_tensor(each, device=device) for each in batches))
        outputs = [outputs] if isinstance(outputs, torch.Tensor) else outputs
        return [each.float().cpu().numpy() for each in outputs]

    return run


def _with_int8_products(graph: bytes) -> bytes:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    with TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        # It advises, on the root logger, a preparation that graphs of fixed shape do not need.
        logging.disable(logging.WARNING)
        try:
            # Weights of seven bits cannot overflow the 16-bit sums of CPUs that lack VNNI.
            quantize_dynamic(
                onnx.load_from_string(graph), path, ["MatMul"], per_channel=True, reduce_range=True
            )
        finally:
            logging.disable(logging.NOTSET)
        return path.read_bytes()


def _onnx_network(path: Path, threads: int | None) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or _usable_cores()
    # Threads that spin while idle would take the cores from JPEG decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]

    def run(*batches: NDArray[Any]) -> list[NDArray[np.float32]]:
        # One item at a time is as fast on a CPU, and makes an answer the same in every batch.
        items = [
            session.run(None, {name: each[None] for name, each in zip(names, item, strict=True)})
            for item in zip(*batches, strict=True)
        ]
        return [np.concatenate(output) for output in zip(*items, strict=True)]

    return run


def _store(graph: bytes, path: Path) -> None:
    """Write the graph whole or not at all, after evicting those that were used longest ago."""
    kept_bytes = len(graph)
    for other in sorted(path.parent.glob("*.onnx"), key=lambda each: -each.stat().st_mtime):
        kept_bytes += other.stat().st_size
        if kept_bytes > _CACHE_LIMIT_BYTES:
            other.unlink()
    partial = path.with_name("partial")
    with partial.open("wb") as file:
        file.write(graph)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


@cache
def _code_digest() -> str:
    """Changes with the code that defines the networks, so an upgrade never meets a stale graph."""
    package = Path(__file__).parent.parent
    sources = sorted([*package.glob("models/**/*.py"), *package.glob("inspection/*.py")])
    return hashlib.sha256(b"".join(each.read_bytes() for each in sources)).hexdigest()


def _has_cuda() -> bool:
    try:  # Without NVIDIA's driver there is no need to spend seconds importing PyTorch.
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
