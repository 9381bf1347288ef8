"""What a cluster can hold, now or once its autoscaler has acted."""

import logging
import os
from typing import Any

import ray

from bladeray.distributed.cluster import Cluster
from bladeray.distributed.ray_internals import autoscaler_limits
from bladeray.errors import BladerayError

_WAIT_VARIABLE = "BLADERAY_CLUSTER_WAIT_S"
_LONG_WAIT_S = 30 * 60.0
"""For a cloud to start a machine and pull its image, or for another job to finish."""
_SHORT_WAIT_S = 60.0
"""For a node that someone is starting by hand."""

_log = logging.getLogger(__name__)


def present(resource: str) -> float:
    return ray.cluster_resources().get(resource, 0.0)


def reachable(resource: str) -> float:
    """The most of a resource that the cluster has or that its autoscaler may add."""
    return max(present(resource), autoscaler_limits().get(resource, 0))


def patience_s(in_reach: bool = True) -> float:
    return float(os.environ.get(_WAIT_VARIABLE, _LONG_WAIT_S if in_reach else _SHORT_WAIT_S))


def wait_for_resources(cluster: Cluster, each: dict[str, float], copies: int = 1) -> None:
    """Return once there is room for `copies` workers, of which each needs its own CPU and GPU.

    Asking is what makes an autoscaler act. Each is asked for apart, as they may be on any nodes.
    """
    free, needs = ray.available_resources(), {name: n * copies for name, n in each.items()}
    lacking = [name for name, amount in needs.items() if free.get(name, 0) < amount]
    if not lacking:
        return
    wanted = " and ".join(f"{needs[name]:g} {name}" for name in lacking)
    in_reach = all(reachable(name) >= needs[name] for name in lacking)
    advice = " Use --device cpu to work without one." if "GPU" in lacking else ""
    if cluster.private and not in_reach:
        raise BladerayError(f"This needs {wanted}, which this machine does not have.{advice}")

    wait_s = patience_s(in_reach)
    _log.info("Asking the cluster for %s, and waiting up to %.0f s", wanted, wait_s)
    placeholder: Any = ray.remote(_Placeholder)
    request = placeholder.options(num_cpus=each.get("CPU", 0), num_gpus=each.get("GPU", 0))
    probes = [request.remote() for _ in range(copies)]
    starts = [probe.start.remote() for probe in probes]
    try:
        _, unplaced = ray.wait(starts, num_returns=copies, timeout=wait_s)
    finally:
        for probe in probes:
            ray.kill(probe)
    if unplaced:
        cause = "none came free" if in_reach else "it has none and no autoscaler added any"
        raise BladerayError(
            f"The cluster cannot fit this job: it needs {wanted}, and {cause} in {wait_s:.0f} s."
            f"{advice} Set {_WAIT_VARIABLE} to wait longer."
        )


class _Placeholder:
    """An actor keeps its resources, where tasks would take turns on one node."""

    def start(self) -> None:
        pass
