"""Lets a survey go on without a GPU whose worker cannot start.

Ray would put a new worker on the same GPU. So that one stays in its constructor: it holds the GPU,
and Ray Data gives blocks only to workers that have started.
"""

import socket
import time
import uuid
from dataclasses import dataclass

import ray

from bladeray.distributed.ray_internals import ClusterCounters

_FAILED, _STARTED, _OPEN = "failed/", "started", "open"
_POLL_S = 1.0


@dataclass(frozen=True)
class StartUps:
    """Of one pool. The driver clears the counters when it ends, which frees those that wait."""

    counters: ClusterCounters
    workers: int

    def open(self) -> None:
        self.counters.put(_OPEN, 1)

    def note_success(self) -> None:
        self.counters.put(_STARTED, 1)

    def stand_aside(self, problem: str) -> None:
        """Return only when no worker can start, or when the pool has ended."""
        if self.counters.get(_OPEN):
            gpu = f"GPU {ray.get_gpu_ids()[0]} of {socket.gethostname()}"
            self.counters.put(f"{_FAILED}{uuid.uuid4().hex}/{gpu}. {problem}", 1)
        while self.counters.get(_OPEN) and not self.have_all_failed():
            time.sleep(_POLL_S)

    def have_all_failed(self) -> bool:
        failures = len(self.counters.names(_FAILED))
        return failures >= self.workers and not self.counters.get(_STARTED)

    def warnings(self) -> list[str]:
        problems = {name.split("/", 2)[2] for name in self.counters.names(_FAILED)}
        return [f"The survey goes on without {each}" for each in sorted(problems)]
