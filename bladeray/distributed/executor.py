"""The executor on Ray Data: it shards file references over actors that each load the model once."""

import logging
import math
import pickle
import uuid
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import pyarrow as pa
import ray
import ray.data
from ray.data.exceptions import ExecutionTimeoutError

from bladeray.distributed.capacity import patience_s, present, reachable, wait_for_resources
from bladeray.distributed.cluster import Cluster, ray_cluster
from bladeray.distributed.failed_gpus import StartUps
from bladeray.distributed.gpus import (
    MOST_WORKERS_PER_GPU,
    exiting_on_cuda_errors,
    take_share_of_cores,
    uses_gpus,
    workers_per_gpu,
)
from bladeray.distributed.ray_internals import ClusterCounters
from bladeray.errors import BladerayError
from bladeray.records.ledger import PendingFile
from bladeray.surveying.executor import Reply, Workload
from bladeray.surveying.guard import Attempts, GuardedWorker
from bladeray.surveying.worker import CALLS_AT_ONCE, WorkOrder

_PHOTOS_WORTH_A_WORKER = 8
_WORKER_START_S = 5
_PHOTOS_WORTH_A_NEW_WORKER = 1000
"""One on a machine that has to be started first."""
_PHOTOS_WORTH_SHARING_A_GPU = 500
"""For each of its workers."""
_WORKER_MEMORY_BYTES = 1.5 * 2**30
_MOST_THREADS = 4
_BLOCK_FILES = 128
_CPU_BLOCK_BYTES, _GPU_BLOCK_BYTES = 64 * 2**20, 512 * 2**20
"""A batch comes from one block, and a GPU's holds dozens of photos."""
_DEATHS_WHILE_LOADING = 8

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pool:
    size: int
    max_size: int
    """Above `size` where an autoscaler can add nodes."""
    cpus_each: int
    gpus_each: float
    slow: bool = False
    """A photo takes its workers seconds."""
    survives_crashes: bool = True

    def __str__(self) -> str:
        count = str(self.size) if self.size == self.max_size else f"{self.size} to {self.max_size}"
        share = f"{self.gpus_each:g} GPU" if self.gpus_each else f"{self.cpus_each} CPU"
        return f"{count} worker{'s' * (self.max_size > 1)} of {share}"

    def inspect(
        self, files: Sequence[PendingFile], order: WorkOrder
    ) -> Generator[Reply, None, None]:
        """Yield a reply for each block, as it is finished."""
        counters = ClusterCounters(f"bladeray/{uuid.uuid4().hex}/")
        if not self.gpus_each:
            yield from self._replies(files, order, counters, None)
            return
        # With `auto`, a worker whose GPU fails would quietly go on with its one core.
        load = partial(exiting_on_cuda_errors, order.load_inspector)
        on_gpus = replace(order, device="cuda", load_inspector=load)
        (start_ups := StartUps(counters, self.size)).open()
        try:
            for reply in self._replies(files, on_gpus, counters, start_ups):
                yield replace(reply, warnings=start_ups.warnings())
            return
        except BladerayError:
            room = int(present("GPU")) * int(1 / self.gpus_each)
            if self.size >= room or not start_ups.have_all_failed():
                raise
            earlier = start_ups.warnings()
        finally:
            counters.clear()
        # A small pool may have met only the cluster's bad GPUs.
        size = min(2 * self.size, room)
        for reply in replace(self, size=size, max_size=size).inspect(files, order):
            yield replace(reply, warnings=[*earlier, *reply.warnings])

    def _replies(
        self,
        files: Sequence[PendingFile],
        order: WorkOrder,
        counters: ClusterCounters,
        start_ups: StartUps | None,
    ) -> Iterator[Reply]:
        blocks: Iterable[Any] = self._dataset(files, order, counters, start_ups).iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        )
        try:
            for block in blocks:
                for reply in map(pickle.loads, block["reply"].to_pylist()):
                    if reply.failure:
                        raise reply.failure
                    yield reply
        except ExecutionTimeoutError as error:
            raise BladerayError(
                f"No worker has finished a photo for {patience_s():.0f} s: the cluster has lost "
                "its nodes, or is full. Run the same command again to continue"
            ) from error
        except ray.exceptions.RayError as error:
            cause = str(error).strip().partition("\n")[0]
            raise BladerayError(f"The workers keep failing: {cause}") from error
        counters.clear()

    def blocks(self, files: Sequence[PendingFile]) -> Iterator[pa.Table]:
        """Large blocks cost Ray least. The last are small, so that the workers end together."""
        most_bytes = _GPU_BLOCK_BYTES if self.gpus_each else _CPU_BLOCK_BYTES
        # The first are small too: progress shows early, and so does a fault.
        first_count, files_per_step = (1, 200) if self.slow else (4, 2)
        start = 0
        while start < len(files):
            share = math.ceil((len(files) - start) / (2 * CALLS_AT_ONCE * self.size))
            count = min(share, first_count + start // (files_per_step * self.size), _BLOCK_FILES)
            block, size_bytes = [], 0
            for file in files[start : start + count]:
                block.append(file.pickled)
                if (size_bytes := size_bytes + file.size_bytes) >= most_bytes:
                    break
            start += len(block)
            yield pa.table({"files": [block]})

    def _dataset(
        self,
        files: Sequence[PendingFile],
        order: WorkOrder,
        counters: ClusterCounters,
        start_ups: StartUps | None,
    ) -> ray.data.Dataset:
        references = ray.data.from_blocks([*self.blocks(files)])
        context = references.context
        context.enable_progress_bars = context.print_on_execution_start = False
        context.max_consecutive_actor_init_deaths = _DEATHS_WHILE_LOADING
        context.execution_no_progress_timeout_s = patience_s()
        return references.map_batches(
            _InspectBlock,
            fn_constructor_args=(order, Attempts(counters), start_ups),
            batch_size=1,  # A row is a whole block of files. The worker does its own batching.
            batch_format="pyarrow",
            num_cpus=self.cpus_each,
            num_gpus=self.gpus_each,
            compute=ray.data.ActorPoolStrategy(
                min_size=self.size,
                max_size=self.max_size,
                max_concurrent_calls_per_actor=CALLS_AT_ONCE,
                max_tasks_in_flight_per_actor=CALLS_AT_ONCE,
                enable_true_multi_threading=True,
            ),
        )


class _InspectBlock:
    """The actor. Ray sends a dead one's blocks again, without limit."""

    def __init__(self, order: WorkOrder, attempts: Attempts, start_ups: StartUps | None) -> None:
        cv2.setNumThreads(1)
        take_share_of_cores()
        self._failure: BladerayError | None = None
        try:
            self._worker = GuardedWorker(order, attempts)
        except BladerayError as error:
            self._failure = error
        if start_ups and self._failure:
            start_ups.stand_aside(str(self._failure))
        elif start_ups:
            start_ups.note_success()

    def __call__(self, block: pa.Table) -> pa.Table:
        reply = Reply(failure=self._failure)
        if not self._failure:
            files = [*map(pickle.loads, block["files"][0].as_py())]
            try:
                reply = Reply(self._worker.inspect(files), self._worker.runtime)
            except BladerayError as error:
                reply = Reply(failure=error)
        return pa.table({"reply": [pickle.dumps(reply)]})


@contextmanager
def open_pool(workload: Workload) -> Iterator[Pool]:
    """Join or start a cluster, wait until it has room for one worker, and size the pool."""
    device, workers, photo_count = workload.device, workload.workers, workload.photo_count
    slow_model = workload.core_s_per_photo > _WORKER_START_S
    with ray_cluster() as cluster, _quiet_ray_data():
        if uses_gpus(device, needs_all=False):
            pool = _gpu_pool(cluster, workers, photo_count)
        else:
            pool = _cpu_pool(cluster, workers, photo_count, slow_model)
        where = "this machine" if cluster.private else "the Ray cluster"
        _log.info("Inspecting %s photos on %s, with %s", f"{photo_count:,}", where, pool)
        yield pool


def _gpu_pool(cluster: Cluster, workers: int | None, photo_count: int) -> Pool:
    wait_for_resources(cluster, {"CPU": 1, "GPU": 1})
    if workers:
        size = _fitted(workers, min(reachable("GPU") * MOST_WORKERS_PER_GPU, reachable("CPU")))
        sharing = math.ceil(size / reachable("GPU"))
        return Pool(size, size, 1, _share_of_gpu(sharing))
    gpus = int(min(math.ceil(photo_count / _PHOTOS_WORTH_A_WORKER), present("GPU")))
    sharing = workers_per_gpu(photo_count // (gpus * _PHOTOS_WORTH_SHARING_A_GPU))
    most_gpus = _grown(gpus, "GPU", photo_count)
    return Pool(gpus * sharing, most_gpus * sharing, 1, _share_of_gpu(sharing))


def _share_of_gpu(workers: int) -> float:
    return math.floor(100 / workers) / 100


def _cpu_pool(cluster: Cluster, workers: int | None, photo_count: int, slow_model: bool) -> Pool:
    wait_for_resources(cluster, {"CPU": 1})
    # On a shared cluster, no one node need have several cores free.
    most_threads = _MOST_THREADS if cluster.private else 1
    if workers:
        size = max_size = _fitted(workers, reachable("CPU"))
    else:
        room = min(present("CPU"), max(present("memory") // _WORKER_MEMORY_BYTES, 1))
        wanted = math.ceil(photo_count / _PHOTOS_WORTH_A_WORKER)
        if slow_model:
            wanted = max(wanted, min(photo_count, math.ceil(present("CPU") / most_threads)))
        size = int(min(wanted, room))
        max_size = _grown(size, "CPU", photo_count)
    threads = max(min(present("CPU") // size, most_threads), 1)
    return Pool(size, max_size, int(threads), 0, slow_model)


def _fitted(workers: int, room: float) -> int:
    if workers > room:
        _log.warning("There is room for %d workers, not %d", room, workers)
    return int(min(workers, room))


def _grown(size: int, resource: str, photo_count: int) -> int:
    if reachable(resource) <= present(resource):
        return size
    return max(size, int(min(photo_count // _PHOTOS_WORTH_A_NEW_WORKER, reachable(resource))))


@contextmanager
def _quiet_ray_data() -> Iterator[None]:
    """Its advice is about pipelines that move pixels, and its failures are reported above."""
    logger = logging.getLogger("ray.data")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
