"""A graph in bfloat16, for which ONNX Runtime has no kernels on x86."""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from bladeray.inspection.runtime.processor import describe_cpu


def compiled_for() -> str:
    """What a compiled graph suits. Machines that differ in it may share one cache."""
    return f"OpenVINO {version('openvino')} on {describe_cpu()}"


def compiled_graph(onnx_graph: bytes) -> bytes:
    """It loads three times as fast as the ONNX. What follows the last weights stays in float32."""
    compiled = _core().compile_model(_core().read_model(onnx_graph), "CPU", _settings(cores=1))
    return compiled.export_model().getvalue()


class OpenVinoGraph:
    """Each call takes one of the cores."""

    def __init__(self, file: Path, cores: int) -> None:
        from openvino import Tensor

        self._cores = cores
        # OpenVINO reads the weights in place, so they must last as long as the graph.
        self._content = np.fromfile(file, np.uint8)
        tensor = Tensor(self._content, shared_memory=True)
        self._compiled = _core().import_model(tensor, "CPU", _settings(cores))

    def __call__(self, outputs: list[str], inputs: dict[str, Any]) -> list[Any]:
        request = self._compiled.create_infer_request()
        if self._cores == 1:
            request.infer(inputs, share_outputs=True)  # In this thread, so a forked child can too.
        else:
            # `infer` ties each calling thread to a stream, and two may then wait for the same one.
            request.start_async(inputs)
            request.wait()
        return [request.get_tensor(name).data for name in outputs]


def _settings(cores: int) -> dict[str, Any]:
    return {
        "INFERENCE_PRECISION_HINT": "bf16",
        "NUM_STREAMS": cores,
        "INFERENCE_NUM_THREADS": cores,
        "ENABLE_HYPER_THREADING": True,  # A cloud's cores are hyperthreads.
        "ENABLE_CPU_PINNING": False,  # Every worker would pin itself to the same cores.
    }


@cache
def _core() -> Any:
    from openvino import Core

    return Core()
