"""Rewrite a graph's linear layers to multiply integers."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, helper, numpy_helper
from scipy.linalg import hadamard

_ROTATED_CHANNELS = 32
_NARROWEST_LAYER = 256
"""Narrower layers are the heads, which take little time and decide the most."""


def quantized_per_tensor(model: ModelProto) -> ModelProto:
    """Quick on any CPU, and too coarse for more than a first look."""
    from onnxruntime.quantization import quantize_dynamic

    with TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        # It advises, on the root logger, a preparation that graphs of fixed shape do not need.
        logging.disable(logging.WARNING)
        try:
            # Weights of seven bits cannot overflow the 16-bit sums of CPUs that lack VNNI.
            quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(path)


def quantized_per_token(model: ModelProto) -> ModelProto:
    """Each token gets a scale of its own, and weights have all eight bits, which needs VNNI.

    A few of a ViT's channels are far larger than the rest, and would set the scale. Rotating the
    tokens and the weights alike by a Hadamard matrix spreads them, and leaves the product as it is.
    """
    weights, nodes = {each.name: each for each in model.graph.initializer}, []
    for node in model.graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight and _is_wide(*weight.dims):
            nodes += _integer_product(node, numpy_helper.to_array(weight))
        else:
            nodes.append(node)
    graph = model.graph
    rewritten = helper.make_graph(
        nodes, graph.name, graph.input, graph.output, graph.initializer, value_info=graph.value_info
    )
    opsets = {each.domain: each for each in model.opset_import}
    opsets.setdefault("com.microsoft", helper.make_opsetid("com.microsoft", 1))
    return helper.make_model(rewritten, ir_version=model.ir_version, opset_imports=opsets.values())


def _is_wide(*shape: int) -> bool:
    return len(shape) == 2 and min(shape) >= _NARROWEST_LAYER and shape[0] % _ROTATED_CHANNELS == 0


def _integer_product(product: NodeProto, weight: NDArray[np.float32]) -> list[NodeProto]:
    nodes: list[NodeProto] = []

    def op(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"{result} {len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def constant(value: Any, dtype: Any) -> str:
        return op("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    tokens, result, tiny = product.input[0], product.output[0], 1e-12
    rotation = hadamard(_ROTATED_CHANNELS, np.float32) / np.float32(_ROTATED_CHANNELS**0.5)
    blocks = weight.reshape(-1, _ROTATED_CHANNELS, weight.shape[1])
    weight = (rotation.T @ blocks).reshape(weight.shape)
    weight_steps = np.abs(weight).max(axis=0).clip(min=tiny) / 127

    rows = op("Reshape", tokens, constant([-1, _ROTATED_CHANNELS], np.int64))
    rotated = op("Reshape", op("MatMul", rows, constant(rotation, np.float32)), op("Shape", tokens))
    largest = op("ReduceMax", op("Abs", rotated), constant([-1], np.int64))
    largest = op("Max", largest, constant(tiny, np.float32))
    step, zero = constant(1 / 127, np.float32), constant(128, np.uint8)
    scaled = op(
        "MatMulIntegerToFloat",
        op("QuantizeLinear", op("Div", rotated, largest), step, zero),
        constant(np.rint(weight / weight_steps), np.int8),
        step,
        constant(weight_steps, np.float32),
        zero,
        domain="com.microsoft",
    )
    return [*nodes, helper.make_node("Mul", [scaled, largest], [result])]
