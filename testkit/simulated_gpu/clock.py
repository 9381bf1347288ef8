"""Accounts for each thread's CPU time, and plays a host of many cores in slow motion."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

SIMULATING = "simulating"
"""The activity that a real machine would not have. It takes no simulated time."""


class Engine:
    """Does one piece of work at a time, in the order of asking."""

    def __init__(self, slowdown: float) -> None:
        self._slowdown, self._lock = slowdown, threading.Lock()
        self._spans_s = [(0.0, 0.0)]

    def work(self, duration_s: float) -> None:
        with self._lock:
            start_s = max(time.monotonic(), self._spans_s[-1][1])
            self._spans_s.append((start_s, end_s := start_s + duration_s * self._slowdown))
        time.sleep(max(end_s - time.monotonic(), 0))

    def busy_share(self, from_s: float, to_s: float) -> float:
        overlaps_s = (min(end, to_s) - max(start, from_s) for start, end in self._spans_s)
        return sum(max(each, 0) for each in overlaps_s) / (to_s - from_s)


class _Thread(threading.local):
    activity = "queues"
    interpreter: AbstractContextManager[object] = nullcontext()
    counted_s = owed_s = queued_s = 0.0


class Clock:
    """A thread works at full speed, and then sleeps `slowdown` times as long on a simulated core.

    So one real core can play many, as long as it is mostly idle. With 0, nothing sleeps.
    """

    def __init__(self) -> None:
        self._thread, self._adding = _Thread(), threading.Lock()
        self.restart(cores=1, slowdown=0)

    def restart(self, cores: int, slowdown: float) -> None:
        self.spent_s: dict[str, float] = defaultdict(float)
        self.gpu, self.nvjpeg = Engine(slowdown), Engine(slowdown)
        self._cores, self._slowdown = cores, slowdown
        self._running: set[int] = set()

    @contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        """The time counts for the innermost activity."""
        outer = self._switch(activity)
        try:
            yield
        finally:
            self._switch(outer)

    @contextmanager
    def step(
        self, activity: str, interpreter: AbstractContextManager[object] | None = None
    ) -> Iterator[None]:
        """An activity that is slept off as it ends. Those with one `interpreter` take turns."""
        self.catch_up()
        outer, self._thread.interpreter = self._thread.interpreter, interpreter or nullcontext()
        try:
            with self.doing(activity):
                yield
        finally:
            self.catch_up()
            self._thread.interpreter = outer

    def charge(self, duration_s: float, activity: str | None = None) -> None:
        """For work that a real host would do now."""
        activity = activity or self._thread.activity
        with self._adding:
            self.spent_s[activity] += duration_s
        if activity != SIMULATING:
            self._thread.owed_s += duration_s

    def launch(self, duration_s: float) -> None:
        """Queue work for the GPU."""
        self._thread.queued_s += duration_s

    def wait_for_gpu(self) -> None:
        self.catch_up()
        queued_s, self._thread.queued_s = self._thread.queued_s, 0.0
        with self._adding:
            self.spent_s["gpu"] += queued_s
        if queued_s:
            self.gpu.work(queued_s)

    def catch_up(self) -> None:
        self._switch(self._thread.activity)
        owed_s, self._thread.owed_s = self._thread.owed_s, 0.0
        if self._slowdown:
            with self._thread.interpreter:
                self._running.add(thread := threading.get_ident())
                crowding = max(len(self._running) / self._cores, 1)  # They share the cores evenly.
                time.sleep(owed_s * self._slowdown * crowding)
                self._running.remove(thread)

    def _switch(self, activity: str) -> str:
        thread, now_s = self._thread, time.thread_time()
        self.charge(now_s - thread.counted_s)
        outer, thread.activity, thread.counted_s = thread.activity, activity, now_s
        return outer
