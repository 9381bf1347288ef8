"""Networks on a CPU, as ONNX Runtime graphs.

Graphs are cached on disk, so a worker that finds its graphs there never imports PyTorch.
"""

import hashlib
import io
import logging
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path

from bladeray.errors import BladerayError
from bladeray.inspection.network import Network, Outputs, Square

if TYPE_CHECKING:
    from torch import nn

_CACHE_LIMIT_BYTES = 2 << 30
_OPSET = 20
_ATTENTION = "aten::scaled_dot_product_attention"


class OnnxNetwork(Network):
    """Squares run singly, which is as fast on a CPU and makes an answer the same in any batch.

    Each gets a core of its own while there are enough of them: that does more work than cores
    that share a square. Those left over get all the cores in turn.
    """

    def __init__(self, graph: Path, threads: int) -> None:
        self.batch_size, self._threads = 16 * threads, threads
        self._on_one_core = _session(graph, 1)
        self._on_all_cores = _session(graph, threads) if threads > 1 else self._on_one_core
        self._cores = ThreadPoolExecutor(threads)
        self._input = self._on_one_core.get_inputs()[0].name

    def __call__(self, squares: Sequence[Square] | NDArray[np.uint8]) -> Outputs:
        def run(session: Any, square: Square) -> Outputs:
            return session.run(None, {self._input: square[None]})

        apart = len(squares) - len(squares) % self._threads if self._threads > 1 else 0
        items = [*self._cores.map(partial(run, self._on_one_core), squares[:apart])]
        items += [run(self._on_all_cores, square) for square in squares[apart:]]
        return [np.concatenate(output) for output in zip(*items, strict=True)]


def cached_network(
    build: "Callable[[], nn.Module]", side_px: int, threads: int, cache_key: str, int8: bool
) -> OnnxNetwork:
    name = hashlib.sha256(f"{cache_key} {side_px} {int8} {_code_digest()}".encode()).hexdigest()
    folder = user_cache_path("bladeray") / "graphs"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # One lock for the folder: a single worker exports, and none loses its file to eviction.
        with FileLock(folder / "lock"):
            path = folder / f"{name}.onnx"
            if not path.exists():
                with _attention_fused():
                    graph = export_graph(build(), np.zeros((1, side_px, side_px, 3), np.uint8))
                _store(_with_int8_products(graph) if int8 else graph, path)
            path.touch()
            return OnnxNetwork(path, threads)
    except OSError as error:
        raise BladerayError(
            f"Cannot keep compiled networks in {folder} ({error}): "
            "set XDG_CACHE_HOME to a folder that can be written"
        ) from error


def export_graph(module: "nn.Module", example: Any, opset: int = _OPSET, **names: Any) -> bytes:
    """The network as an ONNX file, with the shape of `example`."""
    import torch

    graph, inputs = io.BytesIO(), (torch.as_tensor(example),)
    # The tracing exporter takes a second. Its warnings are about shapes that are meant to be fixed.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), inputs, graph, dynamo=False, opset_version=opset, **names)  # type: ignore[arg-type]
    return graph.getvalue()


@contextmanager
def _attention_fused() -> Iterator[None]:
    """Export attention as ONNX Runtime's own operator, which never holds all the weights."""
    import torch

    def attention(graph: Any, *arguments: Any) -> Any:
        def reshaped(tensor: Any, *shape: int) -> Any:
            return graph.op("Reshape", tensor, graph.op("Constant", value_t=torch.tensor(shape)))

        def swapped(tensor: Any) -> Any:
            return graph.op("Transpose", tensor, perm_i=[0, 2, 1, 3])

        result = graph.original_node.output().type()
        batch, heads, length, width = result.sizes()
        tokens = [reshaped(swapped(each), 0, 0, -1) for each in arguments[:3]]
        attended = graph.op("com.microsoft::MultiHeadAttention", *tokens, num_heads_i=heads)
        attended.setType(result.with_sizes([batch, length, heads * width]))
        return swapped(reshaped(attended, batch, length, heads, width))

    torch.onnx.register_custom_op_symbolic(_ATTENTION, attention, _OPSET)
    try:
        yield
    finally:
        torch.onnx.unregister_custom_op_symbolic(_ATTENTION, _OPSET)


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


def _session(graph: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads that spin while idle would take the cores from JPEG decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _store(graph: bytes, path: Path) -> None:
    """Write the graph whole or not at all, after evicting those that were used longest ago."""
    kept_bytes = len(graph)
    for other in sorted(path.parent.glob("*.onnx"), key=lambda each: -each.stat().st_mtime):
        kept_bytes += other.stat().st_size
        if kept_bytes > _CACHE_LIMIT_BYTES:
            other.unlink()
    unfinished = path.with_name("partial")
    with unfinished.open("wb") as file:
        file.write(graph)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


@cache
def _code_digest() -> str:
    """Changes with the code that defines the networks, so an upgrade never meets a stale graph."""
    package = Path(__file__).parent.parent
    builders = ("blade_crops", "onnx_network", "square_network")
    sources = sorted(package.glob("models/**/*.py"))
    sources += [package / "inspection" / f"{name}.py" for name in builders]
    return hashlib.sha256(b"".join(each.read_bytes() for each in sources)).hexdigest()
