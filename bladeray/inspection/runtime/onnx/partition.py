"""Cut an exported graph at its custom ops, into graphs that ONNX Runtime can load."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper

from bladeray.inspection.runtime.onnx.program import ProgramPlan, ProgramStep, onnxruntime_graph
from bladeray.models.custom_ops import DOMAIN


def partition(model: ModelProto, example: Any) -> tuple[ProgramPlan, dict[str, ModelProto]]:
    """The plan, and its graphs by file name. `example` is run to learn the shapes at each cut."""
    nodes, constant_nodes, constants = _without_constants(model)
    outputs = [each.name for each in model.graph.output]
    plan = ProgramPlan(input=model.graph.input[0].name, steps=[], outputs=outputs)
    graphs: dict[str, ModelProto] = {}
    values, start = {plan.input: example}, 0
    custom_ops = [place for place, node in enumerate(nodes) if node.domain == DOMAIN]
    for end in (*custom_ops, len(nodes)):
        own, later = nodes[start:end], nodes[end:]
        results = _made_by(own) & (_read_by(later) | {*outputs})
        results |= _read_by(later[:1]) & constants  # A custom op's weights, too.
        own = _needed([*constant_nodes, *own], results)
        step = ProgramStep(
            name=f"{len(graphs)}.graph",
            inputs=sorted(_read_by(own) & values.keys()),
            outputs=sorted(results),
        )
        inputs = {name: values[name] for name in step.inputs}
        graphs[step.name] = graph = _graph(model, own, inputs, step.outputs)
        plan.steps.append(step)
        for custom_op in later[:1]:
            run = onnxruntime_graph(graph.SerializeToString(), threads=1)
            values.update(zip(step.outputs, run(step.outputs, inputs), strict=True))
            values[custom_op.output[0]] = np.zeros_like(values[custom_op.input[0]])
            plan.steps.append(
                ProgramStep(
                    name=custom_op.op_type, inputs=[*custom_op.input], outputs=[*custom_op.output]
                )
            )
        start = end + 1
    return plan, graphs


def _without_constants(model: ModelProto) -> tuple[list[NodeProto], list[NodeProto], set[str]]:
    """The nodes that depend on the input, those that do not, and the constant values' names."""
    varying, constant, names = [], [], {each.name for each in model.graph.initializer}
    for node in model.graph.node:
        if _read_by([node]) <= names:
            constant.append(node)
            names.update(node.output)
        else:
            varying.append(node)
    return varying, constant, names


def _made_by(nodes: Iterable[NodeProto]) -> set[str]:
    return {name for node in nodes for name in node.output}


def _read_by(nodes: Iterable[NodeProto]) -> set[str]:
    """With what the branches of an If take from around them."""
    names: set[str] = set()
    for node in nodes:
        names.update(filter(None, node.input))
        for branch in (each.g for each in node.attribute if each.HasField("g")):
            names |= _read_by(branch.node) - _made_by(branch.node)
    return names


def _needed(nodes: Sequence[NodeProto], results: set[str]) -> list[NodeProto]:
    kept, wanted = [], {*results}
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            kept.append(node)
            wanted |= _read_by([node])
    return kept[::-1]


def _graph(
    whole: ModelProto, nodes: list[NodeProto], inputs: dict[str, Any], outputs: list[str]
) -> ModelProto:
    made, used = _made_by(nodes), _read_by(nodes) | {*outputs}
    graph = helper.make_graph(
        nodes,
        whole.graph.name,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [ValueInfoProto(name=name) for name in outputs],
        [each for each in whole.graph.initializer if each.name in used],
        value_info=[each for each in whole.graph.value_info if each.name in made],
    )
    return helper.make_model(graph, ir_version=whole.ir_version, opset_imports=whole.opset_import)
