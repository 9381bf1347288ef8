"""Run the checks on one node of each kind that a cluster has."""

import time
from collections.abc import Iterator
from typing import Any

import ray

from bladeray.diagnostics.check import CheckResult
from bladeray.diagnostics.machine import check_machine
from bladeray.diagnostics.stores import check_source_on_a_worker
from bladeray.distributed.capacity import wait_for_resources
from bladeray.distributed.cluster import ray_cluster
from bladeray.distributed.gpus import GPU_SLIVER, live_nodes, start_on
from bladeray.errors import BladerayError
from bladeray.models.folder import SavedModel
from bladeray.sources.listing import Source

_PATIENCE_S = 600.0
"""A new node may have to download the backbone and compile the networks."""


def check_workers(
    saved: SavedModel, device: str, source: Source | None
) -> Iterator[tuple[str, list[CheckResult]]]:
    """Yield each node's description and results."""
    with ray_cluster(worker_logs=False) as cluster:
        if device == "cuda" and not any("GPU" in node["Resources"] for node in live_nodes()):
            wait_for_resources(cluster, {"CPU": 1, "GPU": 1})
        kinds = {_kind(node): node for node in live_nodes() if node["Resources"].get("CPU")}
        if not kinds:
            raise BladerayError(
                "The cluster has no worker running. Start one, or pass --device cuda to ask its "
                "autoscaler for a GPU"
            )
        running = {}
        for kind, node in kinds.items():
            # As for a job, a node is held to the GPUs that it declares.
            on_gpu = device != "cpu" and "GPU" in node["Resources"]
            arguments = saved, "cuda" if on_gpu else "cpu", source
            title = f"Worker {node['NodeManagerHostname']} ({kind})"
            running[title] = start_on(node["NodeID"], GPU_SLIVER * on_gpu, _checks, *arguments)
        deadline = time.monotonic() + _PATIENCE_S
        for title, task in running.items():
            yield title, _results(task, max(deadline - time.monotonic(), 0))


def _kind(node: dict[str, Any]) -> str:
    return ", ".join(
        f"{amount:g} {name}" if name in ("CPU", "GPU") else name.partition(":")[2]
        for name, amount in sorted(node["Resources"].items())
        if name in ("CPU", "GPU") or name.startswith("accelerator_type:")
    )


def _checks(saved: SavedModel, device: str, source: Source | None) -> list[CheckResult]:
    return [*check_machine(saved, device), *([check_source_on_a_worker(source)] if source else [])]


def _results(task: Any, timeout_s: float) -> list[CheckResult]:
    try:
        return ray.get(task, timeout=timeout_s)
    except ray.exceptions.GetTimeoutError:
        ray.cancel(task, force=True)
        problem = f"No answer in {_PATIENCE_S:.0f} s. Try again when its GPUs are free"
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2].rstrip(".")
        problem = f"{cause}. Check that it has this version of bladeray, and see its logs in Ray"
    return [CheckResult("Ray task", False, problem)]
