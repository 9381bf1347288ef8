"""What the benchmarks of surveys share."""

import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import linear_regression
from tempfile import TemporaryDirectory
from typing import Any

import psutil

import bladeray
from benchmarks.processes import Times, core_s_so_far
from bladeray.datasets.labels import files_below
from bladeray.storage.location import open_store

_PHOTOS_PER_TURBINE = 70


def distinct_photos(folder: Path, count: int) -> Iterator[tuple[str, bytes]]:
    """Keys and contents. Bytes after a JPEG's end keep a copy from being skipped as one."""
    for number, file in enumerate(islice(cycle(files_below(folder)), count)):
        key = f"T{number // _PHOTOS_PER_TURBINE}/{number:04}_{file.name}"
        yield key, file.read_bytes() + b"%d" % number


def write_copies(folder: Path, count: int, location: str | Path) -> None:
    store = open_store(location)
    for key, content in distinct_photos(folder, count):
        store.write(key, content)


def warm_times(source: str | Path, **options: Any) -> Times:
    """For each photo: the slope of a survey's progress, which leaves out its start."""
    marks: list[tuple[int, float, float]] = []

    def note(done: int, _: int) -> None:
        if done:
            marks.append((done, time.perf_counter(), core_s_so_far()))

    with TemporaryDirectory() as out:
        bladeray.survey(source, out, on_progress=note, **options)
    done, *clocks = zip(*marks, strict=True)
    return Times(*(linear_regression(done, each).slope for each in clocks))


def timed_survey(source: Path, out: Path, **options: Any) -> tuple[float, float, int]:
    """Photos a second from the first result on, seconds in all, and the largest actor's bytes."""
    marks, peak_bytes = [], 0

    def on_progress(done: int, total: int) -> None:
        nonlocal peak_bytes
        marks.append((time.perf_counter(), total - done))
        if total / 2 < done < total:
            children = psutil.Process().children(recursive=True)
            actors = [each for each in children if each.name().startswith("ray::Map")]
            peak_bytes = max([peak_bytes, *(each.memory_info().rss for each in actors)])

    started_s = time.perf_counter()
    bladeray.survey(source, out, device="cpu", on_progress=on_progress, **options)
    (first_s, left), ended_s = marks[0], time.perf_counter()
    return left / (ended_s - first_s), ended_s - started_s, peak_bytes
