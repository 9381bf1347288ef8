"""Turns a decoder or a model that hangs into a crash, which the survey knows how to survive."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_log = logging.getLogger(__name__)


class Watchdog:
    def __init__(self, limit_s: float = 300.0) -> None:
        """The limit is for one step: decoding a photo, or running a batch of photos or tiles."""
        self._limit_s = limit_s
        self._deadlines_s: dict[int, float] = {}
        self._stopped = threading.Event()
        threading.Thread(target=self._patrol, daemon=True).start()

    @contextmanager
    def watching(self) -> Iterator[None]:
        thread = threading.get_ident()
        self._deadlines_s[thread] = time.monotonic() + self._limit_s
        try:
            yield
        finally:
            del self._deadlines_s[thread]

    def note_progress(self) -> None:
        """Start the limit afresh, if this thread is being watched."""
        if (thread := threading.get_ident()) in self._deadlines_s:
            self._deadlines_s[thread] = time.monotonic() + self._limit_s

    def stop(self) -> None:
        self._stopped.set()

    def _patrol(self) -> None:
        while all(time.monotonic() < deadline for deadline in self._deadlines_s.copy().values()):
            if self._stopped.wait(self._limit_s / 20):
                return
        _log.error(
            "A photo has hung for %.0f s, so this process ends. Finished photos are kept, and "
            "running the survey again continues it",
            self._limit_s,
        )
        os._exit(1)  # A thread that is stuck in native code cannot be interrupted.
