"""A compiled network on disk: graphs, with a custom op's kernel between each and the next."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from bladeray.inspection.runtime.onnx.custom_op_kernels import KERNELS
from bladeray.inspection.runtime.processor import Precision

PLAN_FILE = "plan.json"

NumberFormat = Precision | Literal["coarse int8"]
Graph = Callable[[list[str], dict[str, Any]], list[Any]]
"""Gives the outputs that are named, from its inputs by name."""


class ProgramStep(BaseModel):
    name: str
    """A custom op's name, or a graph's file."""
    inputs: list[str]
    outputs: list[str]


class ProgramPlan(BaseModel):
    input: str
    steps: list[ProgramStep]
    outputs: list[str]


class Program:
    """Safe to call from several threads."""

    def __init__(self, folder: Path, threads: int, open_graph: Callable[[Path], Graph]) -> None:
        """The `threads` are for the kernels."""
        self._plan = ProgramPlan.model_validate_json((folder / PLAN_FILE).read_bytes())
        self._steps = [(x, _loaded(x, folder, threads, open_graph)) for x in self._plan.steps]

    def __call__(self, batch: Any) -> list[Any]:
        values = {self._plan.input: batch}
        for step, run in self._steps:
            values.update(zip(step.outputs, run(*map(values.get, step.inputs)), strict=True))
        return [values[name] for name in self._plan.outputs]


def onnxruntime_graph(graph: Path | bytes, threads: int) -> Graph:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # Its warnings are about optimisations that it passed over.
    # Threads that spin while idle would take the cores from JPEG decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"]).run


def _loaded(
    step: ProgramStep, folder: Path, threads: int, open_graph: Callable[[Path], Graph]
) -> Callable[..., list[Any]]:
    if kernel := KERNELS.get(step.name):
        return lambda *inputs: [kernel(threads, *inputs)]
    graph = open_graph(folder / step.name)
    return lambda *inputs: graph(step.outputs, dict(zip(step.inputs, inputs, strict=True)))
