"""Ray counts any GPU on any driver, and knows nothing of a GPU's faults or of its host's cores."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bladeray.inspection.gpu import SHARE_VARIABLE
from bladeray.inspection.inspector import Inspector
from bladeray.inspection.runtime.backend import cuda_problem, limit_cores, usable_cores

MOST_WORKERS_PER_GPU = 8
GPU_SLIVER = 0.01
"""Enough for Ray to show a GPU to a task."""
_PROBE_S = 60.0
_MOST_CORES_PER_GPU = 16
"""Each core keeps a few decoded photos in memory, of about 60 MB each."""
_WORKER_NEEDS = {"CPU": 2, "memory": 6 * 10**9}
_GPU_BYTES_PER_WORKER = 10 * 10**9
_LASTING_FAULT = re.compile(r"(CUDA|cuDNN) error(?!.*(out of memory|ALLOC))")

_log = logging.getLogger(__name__)


def uses_gpus(device: str, *, needs_all: bool = True) -> bool:
    """With `auto`, whether the cluster has GPUs and PyTorch can use them. Says why it cannot."""
    if device != "auto":
        return device == "cuda"
    nodes = _gpu_nodes()
    problems = _problems_on(tuple(node["NodeID"] for node in nodes))
    if not needs_all and not all(problems):
        return True
    for node, problem in zip(nodes, problems, strict=True):
        if problem:
            host = node["NodeManagerHostname"]
            _log.warning("Using CPUs, since the GPU of %s cannot be used: %s", host, problem)
            return False
    return bool(nodes)


def workers_per_gpu(wanted: int) -> int:
    """One process's Python cannot keep a large GPU busy. The smallest node and GPU decide."""
    nodes = _gpu_nodes()
    fitting = (
        int(node["Resources"].get(name, 0) / node["Resources"]["GPU"] / amount)
        for node in nodes
        for name, amount in _WORKER_NEEDS.items()
    )
    count = min(wanted, MOST_WORKERS_PER_GPU, *fitting)
    if count > 1:
        sizes = _answers_of(_memory_bytes, [node["NodeID"] for node in nodes])
        known = [each for each in sizes if isinstance(each, int)]
        count = min(count, min(known, default=0) // _GPU_BYTES_PER_WORKER)
    return max(count, 1)


def live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _gpu_nodes() -> list[dict[str, Any]]:
    return [node for node in live_nodes() if node["Resources"].get("GPU")]


def start_on(node_id: str, gpus: float, function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process that ends with the call, and so gives back the GPU's memory."""
    task: Any = ray.remote(max_calls=1, max_retries=0)(lambda *given: function(*given))
    there = NodeAffinitySchedulingStrategy(node_id, soft=False)
    return task.options(num_cpus=0, num_gpus=gpus, scheduling_strategy=there).remote(*arguments)


def take_share_of_cores() -> None:
    """A worker that holds part of its node's GPUs decodes on that part of the node's cores.

    One that holds part of a GPU also sizes its batches by that part of the memory.
    """
    context = ray.get_runtime_context()
    if gpus := context.get_assigned_resources().get("GPU"):
        node = next(each for each in live_nodes() if each["NodeID"] == context.get_node_id())
        cores_per_gpu = min(usable_cores() / node["Resources"]["GPU"], _MOST_CORES_PER_GPU)
        limit_cores(max(round(cores_per_gpu * gpus), 1))
        os.environ[SHARE_VARIABLE] = str(min(gpus, 1))


def exiting_on_cuda_errors(
    load: Callable[..., Inspector[Any]], *model: Any, **options: Any
) -> Inspector[Any]:
    """Only a new process clears a CUDA error. So it becomes a crash, which a survey survives."""

    def watched(step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def run(work: Any) -> Any:
            try:
                return step(work)
            except RuntimeError as error:
                if _LASTING_FAULT.search(str(error)):
                    _log.error("This worker ends, and Ray will start another: %s", error)
                    os._exit(1)
                raise

        return run

    inspector: Any = load(*model, **options)
    inspector.prepare = watched(inspector.prepare)
    inspector.inspect_batch = watched(inspector.inspect_batch)
    return inspector


@cache
def _problems_on(node_ids: tuple[str, ...]) -> list[str | None]:
    """A GPU that other work has taken is presumed sound. Its next worker tries it anyway."""
    return _answers_of(cuda_problem, node_ids)


def _memory_bytes() -> int:
    from bladeray.inspection.gpu.device import memory_bytes

    return memory_bytes()


def _answers_of(question: Callable[[], Any], node_ids: Sequence[str]) -> list[Any]:
    """From a GPU of each node: None where none is free, and a text where asking failed."""
    if not ray.available_resources().get("GPU"):
        return [None] * len(node_ids)
    probes = [start_on(node_id, GPU_SLIVER, question) for node_id in node_ids]
    ray.wait(probes, num_returns=len(probes), timeout=_PROBE_S)
    return [*map(_answer_of, probes)]


def _answer_of(probe: Any) -> Any:
    try:
        return ray.get(probe, timeout=0)
    except ray.exceptions.GetTimeoutError:
        ray.cancel(probe)
        return None
    except ray.exceptions.RayError as error:
        return f"trying it ended in {type(error).__name__}"
