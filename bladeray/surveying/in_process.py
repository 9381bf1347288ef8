"""The executor for a survey so small that starting a cluster would be most of its time."""

import logging
import pickle
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

from bladeray.inspection.runtime.backend import resolve_device, usable_cores
from bladeray.records.ledger import PendingFile
from bladeray.surveying.executor import CLUSTER_START_S, Reply, Workload
from bladeray.surveying.guard import Attempts, GuardedWorker
from bladeray.surveying.worker import WorkOrder

_MOST_THREADS = 8

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InProcessExecutor:
    cpus_each: int
    gpus_each: float = 0
    survives_crashes: bool = False

    @classmethod
    def on(cls, device: str) -> "InProcessExecutor":
        return cls(_threads(), int(resolve_device(device) == "cuda"))

    def inspect(
        self, files: Sequence[PendingFile], order: WorkOrder
    ) -> Generator[Reply, None, None]:
        """A block has a photo for each thread, so a crash takes only what was under way."""
        _log.info("Inspecting %s photos in this process", f"{len(files):,}")
        with closing(GuardedWorker(order, Attempts())) as worker:
            for start in range(0, len(files), self.cpus_each):
                block = files[start : start + self.cpus_each]
                results = worker.inspect([pickle.loads(each.pickled) for each in block])
                yield Reply(results, worker.runtime)


def suits_one_process(workload: Workload) -> bool:
    work_s = workload.photo_count * workload.core_s_per_photo / _threads()
    return work_s < CLUSTER_START_S and workload.workers is None and not workload.has_crashed


def _threads() -> int:
    return min(usable_cores(), _MOST_THREADS)
