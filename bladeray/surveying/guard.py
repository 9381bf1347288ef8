"""A worker, and the means to find a photo that it fails on without blaming the others.

A block that fails, or comes again after its process died, is worked through one photo at a time,
with nothing else running, so that a fault has one suspect.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.records.shards import FileResult
from bladeray.sources.file import Refusal, SourceFile
from bladeray.surveying.worker import CALLS_AT_ONCE, Worker, WorkOrder, refused

CRASHES_TO_BLAME = 3
"""On one photo alone. Fewer could be a spot machine's bad luck."""


class Counters(Protocol):
    def get(self, name: str) -> int: ...
    def put(self, name: str, count: int) -> None: ...
    def delete(self, name: str) -> None: ...


class Attempts:
    """Counts work that was begun and not finished, in counters that outlive the process."""

    def __init__(self, counters: Counters | None = None) -> None:
        self._counters = counters

    @contextmanager
    def at(self, name: str) -> Iterator[int]:
        """Yield how many earlier attempts ended with the process."""
        earlier = self.crashes(name)
        if self._counters:
            self._counters.put(name, earlier + 1)
        try:
            yield earlier
        finally:
            if self._counters:
                self._counters.delete(name)

    def crashes(self, name: str) -> int:
        return self._counters.get(name) if self._counters else 0


class GuardedWorker:
    """Raises BladerayError for a fault that is no photo's."""

    def __init__(self, order: WorkOrder, attempts: Attempts) -> None:
        self._attempts = attempts
        self._seats = threading.Semaphore(CALLS_AT_ONCE)
        self._clearing_the_room = threading.Lock()
        try:
            self._worker = Worker(order)
        except BladerayError:
            raise
        except Exception as error:
            raise BladerayError(f"A worker cannot load the model: {_describe(error)}") from error
        self.runtime = self._worker.inspector.runtime

    def close(self) -> None:
        self._worker.close()

    def inspect(self, files: Sequence[SourceFile]) -> list[FileResult]:
        with self._attempts.at(f"block/{files[0].path}") as crashes:
            if not crashes:
                try:
                    with self._seats:
                        return self._worker.inspect(files)
                except Exception as error:
                    if _ends_the_job(error):
                        raise
            with self._alone():
                return [*map(self._inspect_alone, files)]

    def _inspect_alone(self, file: SourceFile) -> FileResult:
        name = f"photo/{file.path}"
        if self._attempts.crashes(name) >= CRASHES_TO_BLAME:
            self._prove_worker_sound(file)
            reason = f"it crashed, hung or exhausted its worker {CRASHES_TO_BLAME} times"
            return refused(file, Refusal("unreadable", reason))
        fetched = self._worker.fetch(file)
        try:
            with self._attempts.at(name):
                return next(self._worker.inspect_fetched(iter([fetched])))
        except Exception as error:
            if _ends_the_job(error):
                raise
            self._prove_worker_sound(file)
            reason = f"the model failed on it ({_describe(error)})"
            return refused(file, Refusal("unreadable", reason), provisional=True)

    def _prove_worker_sound(self, suspect: SourceFile) -> None:
        """A photo is blamed only by a worker that can inspect another."""
        with self._attempts.at(f"test card/{suspect.path}") as crashes:
            if crashes >= CRASHES_TO_BLAME:
                raise BladerayError("The workers crash on any photo: see their logs in Ray")
            try:
                self._worker.inspect_test_card()
            except Exception as error:
                raise BladerayError(f"The model fails on any photo: {_describe(error)}") from error

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._clearing_the_room:
            for _ in range(CALLS_AT_ONCE):
                self._seats.acquire()
        try:
            yield
        finally:
            self._seats.release(CALLS_AT_ONCE)


def _ends_the_job(error: Exception) -> bool:
    return isinstance(error, BladerayError) and not isinstance(error, UnreadablePhotoError)


def _describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"
