"""From a PyTorch module to the files of a `Program`."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from bladeray.inspection.runtime.onnx.openvino_graph import compiled_graph
from bladeray.inspection.runtime.onnx.partition import partition
from bladeray.inspection.runtime.onnx.program import PLAN_FILE, NumberFormat
from bladeray.inspection.runtime.onnx.quantizing import quantized_per_tensor, quantized_per_token
from bladeray.models.custom_ops import emitting_custom_ops

_OPSET = 20
_ATTENTION = "aten::scaled_dot_product_attention"
_QUANTIZERS = {"coarse int8": quantized_per_tensor, "int8": quantized_per_token}


def compiled_files(
    module: nn.Module, side_px: int, number_format: NumberFormat
) -> dict[str, bytes]:
    example = np.zeros((1, side_px, side_px, 3), np.uint8)
    with _attention_fused(), emitting_custom_ops():
        whole = onnx.load_from_string(export_graph(module, example))
    if quantized := _QUANTIZERS.get(number_format):
        whole = quantized(whole)
    plan, graphs = partition(whole, example)
    files = {name: graph.SerializeToString() for name, graph in graphs.items()}
    if number_format == "bfloat16":
        files = {name: compiled_graph(graph) for name, graph in files.items()}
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
