"""Time a program as its user waits for it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

BLADERAY, RAY = (Path(sys.executable).with_name(name) for name in ("bladeray", "ray"))
_REPOSITORY = Path(__file__).parent.parent


class Times(NamedTuple):
    wall_s: float
    core_s: float

    def __str__(self) -> str:
        """Only the wait: a cluster that has ended takes its workers' processor time with it."""
        return f"{self.wall_s:.1f}"


def core_s_so_far() -> float:
    """Of this process and its descendants, running or waited for.

    An idle cluster uses some too, so a busy machine, where all takes longer, adds to it.
    """
    total_s = sum(os.times()[:4])
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total_s += sum(process.cpu_times()[:4])
    return total_s


def times_of(work: Callable[[], object]) -> Times:
    started_core_s, started_s = core_s_so_far(), time.perf_counter()
    work()
    return Times(time.perf_counter() - started_s, core_s_so_far() - started_core_s)


def command_times(*command: str | Path) -> Times:
    def run() -> None:
        ended = subprocess.run(command, capture_output=True, text=True, cwd=_REPOSITORY)
        if ended.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{ended.stdout}{ended.stderr}")

    return times_of(run)
