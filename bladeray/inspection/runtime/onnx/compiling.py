"""From a PyTorch module to the files of a `Program`."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from bladeray.inspection.runtime.onnx.partition import partition
from bladeray.inspection.runtime.onnx.program import PLAN_FILE
from bladeray.models.custom_ops import emitting_custom_ops

_OPSET = 20
_ATTENTION = "aten::scaled_dot_product_attention"


def compiled_files(module: nn.Module, side_px: int, int8: bool) -> dict[str, bytes]:
    example = np.zeros((1, side_px, side_px, 3), np.uint8)
    with _attention_fused(), emitting_custom_ops():
        whole = onnx.load_from_string(export_graph(module, example))
    plan, graphs = partition(_with_int8_products(whole) if int8 else whole, example)
    files = {name: graph.SerializeToString() for name, graph in graphs.items()}
    return files | {PLAN_FILE: plan.model_dump_json().encode()}


def export_graph(module: nn.Module, example: Any, opset: int = _OPSET, **names: Any) -> bytes:
    """The network as an ONNX file, with the shape of `example`."""
    graph, inputs = io.BytesIO(), (torch.as_tensor(example),)
    # The tracing exporter takes a second. Its warnings are about shapes that are meant to be fixed.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), inputs, graph, dynamo=False, opset_version=opset, **names)  # type: ignore[arg-type]
    return graph.getvalue()


@contextmanager
def _attention_fused() -> Iterator[None]:
    """Export attention as ONNX Runtime's own operator, which never holds all the weights."""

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


def _with_int8_products(graph: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.quantization import quantize_dynamic

    with TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        # It advises, on the root logger, a preparation that graphs of fixed shape do not need.
        logging.disable(logging.WARNING)
        try:
            # Weights of seven bits cannot overflow the 16-bit sums of CPUs that lack VNNI.
            quantize_dynamic(graph, path, ["MatMul"], per_channel=True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(path)
