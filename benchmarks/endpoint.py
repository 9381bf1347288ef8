"""The endpoint beside the batch job and the Python API, and under stress.

python -m benchmarks.endpoint {agreement,speed,stress} PHOTOS [--model M]
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import cycle, islice
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import pyarrow.parquet as pq

import bladeray
from benchmarks.processes import BLADERAY, Times, times_of
from benchmarks.surveys import distinct_photos, warm_times, write_copies
from bladeray.models.folder import DEFAULT_MODEL

CLIENTS = 8
NUMBERS = ("confidence", "x0_px", "y0_px", "x1_px", "y1_px")


@dataclass(frozen=True)
class Reply:
    status: int | str
    """The name of the error, where no answer came."""
    took_s: float
    body: bytes = b""


@dataclass(frozen=True)
class Endpoint:
    port: int
    process: psutil.Process

    def post(self, photo: bytes) -> Reply:
        # http.client, because the client's work comes out of the same cores as the endpoint's.
        started_s = time.perf_counter()
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=150)) as connection:
                connection.request("POST", "/v1/inspect", photo)
                response = connection.getresponse()
                body = response.read()
        except OSError as error:
            return Reply(type(error).__name__, time.perf_counter() - started_s)
        return Reply(response.status, time.perf_counter() - started_s, body)

    def post_all(self, photos: list[bytes]) -> list[Reply]:
        with ThreadPoolExecutor(CLIENTS) as clients:
            replies = list(clients.map(self.post, photos))
        assert {each.status for each in replies} == {200}
        return replies

    def times_each(self, photos: list[bytes]) -> Times:
        self.post_all(photos[:CLIENTS])
        return Times(*(each / len(photos) for each in times_of(lambda: self.post_all(photos))))

    def photos_per_s(self, photos: list[bytes]) -> float:
        return 1 / self.times_each(photos).wall_s

    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def memory_mb(self) -> int:
        total_bytes = 0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                total_bytes += process.memory_full_info().pss
        return total_bytes // 10**6


@contextmanager
def serving(model: str) -> Iterator[Endpoint]:
    command = [BLADERAY, "serve", "--model", model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            address = next(line for line in process.stdout if line.startswith("Listening"))
            yield Endpoint(int(address.rpartition(":")[2]), psutil.Process(process.pid))
        finally:
            process.terminate()


def agreement(files: list[Path], options: argparse.Namespace) -> None:
    files = files[:: options.every]
    with TemporaryDirectory() as source, TemporaryDirectory() as out:
        for serial, file in enumerate(files):
            shutil.copy(file, Path(source, f"{serial}.jpg"))
        bladeray.survey(source, out, model=options.model)
        rows = pq.read_table(Path(out, "findings")).to_pylist()
    surveyed = [[r for r in rows if r["path"] == f"{serial}.jpg"] for serial in range(len(files))]
    with serving(options.model) as endpoint:
        replies = endpoint.post_all([each.read_bytes() for each in files])
    served = [json.loads(each.body)["findings"] for each in replies]
    print(
        f"The survey has {len(rows)} findings in {len(files)} photos. The endpoint's confidences "
        f"and coordinates differ from them by at most {max(map(largest_gap, surveyed, served)):.2g}"
    )


def largest_gap(first: list[dict[str, Any]], second: list[dict[str, Any]]) -> float:
    """Infinite where the labels are not the same."""
    order = itemgetter("label", "confidence")
    first, second = sorted(first, key=order), sorted(second, key=order)
    if [each["label"] for each in first] != [each["label"] for each in second]:
        return math.inf
    pairs = zip(first, second, strict=True)
    return max((abs(a[name] - b[name]) for a, b in pairs for name in NUMBERS), default=0)


def speed(files: list[Path], options: argparse.Namespace) -> None:
    photos = [content for _, content in distinct_photos(options.photos, options.count)]
    inspector = bladeray.load_model(options.model)
    with serving(options.model) as endpoint:
        served = endpoint.times_each(photos)
        inspector.inspect(photos[0])
        direct_s, served_s = [], []
        for photo in photos[: options.count // 5]:
            started_s = time.perf_counter()
            inspector.inspect(photo)
            direct_s.append(time.perf_counter() - started_s)
            served_s.append(endpoint.post(photo).took_s)
    direct_ms, served_ms = (1000 * statistics.median(each) for each in (direct_s, served_s))
    print(f"One photo: Python {direct_ms:.0f} ms, endpoint {served_ms:.0f} ms (medians)")
    with TemporaryDirectory() as source:
        write_copies(options.photos, options.count, source)
        batch = warm_times(source, model=options.model)
    print(
        f"Photos per second: batch job once warm {1 / batch.wall_s:.2f}, "
        f"endpoint {1 / served.wall_s:.2f} ({batch.wall_s / served.wall_s:.0%})\n"
        f"Core-ms a photo: batch job {1000 * batch.core_s:.0f}, "
        f"endpoint and clients {1000 * served.core_s:.0f} ({batch.core_s / served.core_s:.0%})"
    )


def stress(files: list[Path], options: argparse.Namespace) -> None:
    photos = [each.read_bytes() for each in files]

    def offer(per_s: float, duration_s: float, kill_at_s: float | None = None) -> None:
        memory_mb: list[Future[int]] = []
        pending, started_s = [], time.perf_counter()
        with ThreadPoolExecutor(1000) as clients:
            for serial, photo in enumerate(islice(cycle(photos), int(per_s * duration_s))):
                time.sleep(max(0, started_s + serial / per_s - time.perf_counter()))
                pending.append(clients.submit(endpoint.post, photo))
                if serial / per_s >= 10 * len(memory_mb):
                    memory_mb.append(clients.submit(endpoint.memory_mb))
                if kill_at_s and serial == int(kill_at_s * per_s):
                    next(p for p in endpoint.processes() if is_replica(p)).kill()
        replies = [each.result() for each in pending]
        for status, count in Counter(each.status for each in replies).items():
            took_s = [each.took_s for each in replies if each.status == status]
            median_s = statistics.median(took_s)
            print(f"  {count} x {status}: median {median_s:.3f} s, longest {max(took_s):.1f} s")
        print(f"  Memory every 10 s, in MB: {[each.result() for each in memory_mb]}")

    with serving(options.model) as endpoint:
        capacity_per_s = endpoint.photos_per_s(photos)
        print(f"Ten times the capacity of {capacity_per_s:.2f} a second, for {options.seconds} s:")
        offer(10 * capacity_per_s, options.seconds)
        print(f"Capacity afterwards: {endpoint.photos_per_s(photos):.2f} a second")
        print("At capacity, with the replica killed:")
        offer(capacity_per_s, 10, kill_at_s=2)
        print(f"The next request: {endpoint.post(photos[0]).status}")


def is_replica(process: psutil.Process) -> bool:
    return any("ServeReplica" in part for part in process.cmdline())


def main() -> None:
    checks = {each.__name__: each for each in (agreement, speed, stress)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("photos", type=Path, help="A folder of JPEGs.")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--every", type=int, default=1, help="agreement: take every Nth photo.")
    parser.add_argument("--count", type=int, default=140, help="speed: photos in each run.")
    parser.add_argument("--seconds", type=int, default=60, help="stress: length of the overload.")
    options = parser.parse_args()
    os.environ["RAY_ADDRESS"] = "local"
    files = sorted(each for each in options.photos.rglob("*") if each.suffix.lower() == ".jpg")
    checks[options.check](files, options)


if __name__ == "__main__":
    main()
