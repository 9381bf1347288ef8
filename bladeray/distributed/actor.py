"""The class that Ray Data runs. Ray sends a dead actor's blocks again, without limit."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import pyarrow as pa
from ray.experimental import internal_kv

from bladeray.errors import BladerayError
from bladeray.surveying.executor import Reply
from bladeray.surveying.guard import Attempts, GuardedWorker
from bladeray.surveying.worker import WorkOrder


class ClusterAttempts(Attempts):
    """Keeps count in the head's memory, which outlives actors."""

    def __init__(self, run_id: str) -> None:
        self._prefix = f"bladeray/{run_id}/"

    @contextmanager
    def at(self, name: str) -> Iterator[int]:
        """Yield how many earlier attempts ended with the process."""
        key = self._prefix + name
        earlier = self.crashes(name)
        internal_kv._internal_kv_put(key, str(earlier + 1))
        try:
            yield earlier
        finally:
            internal_kv._internal_kv_del(key)

    def crashes(self, name: str) -> int:
        return int(internal_kv._internal_kv_get(self._prefix + name) or 0)

    def forget_all(self) -> None:
        internal_kv._internal_kv_del(self._prefix, del_by_prefix=True)


class InspectBlock:
    def __init__(self, order: WorkOrder, attempts: Attempts) -> None:
        cv2.setNumThreads(1)
        self._failure: BladerayError | None = None
        try:
            self._worker = GuardedWorker(order, attempts)
        except BladerayError as error:
            self._failure = error

    def __call__(self, block: pa.Table) -> pa.Table:
        reply = Reply(failure=self._failure)
        if not self._failure:
            files = [*map(pickle.loads, block["files"][0].as_py())]
            try:
                reply = Reply(self._worker.inspect(files), self._worker.runtime)
            except BladerayError as error:
                reply = Reply(failure=error)
        return pa.table({"reply": [pickle.dumps(reply)]})
