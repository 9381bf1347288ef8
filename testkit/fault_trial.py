"""A survey on a misbehaving store, in which an actor, a node and the driver are killed."""

import io
import os
import random
import subprocess
import sys
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyarrow as pa

from bladeray.records.settings import SurveySummary
from bladeray.storage.location import open_store
from testkit.local_cluster import LocalCluster
from testkit.s3_server import FaultyProxy, client_environment
from testkit.tables import read_tables
from testkit.trivial_model import tiny_photo

_STAGES, _PHOTOS_PER_STAGE = 4, 50
_FAULT_RATE = 0.05
_PATIENCE_S = 400
_DRIVER = """
import sys, bladeray
from testkit.trivial_model import TRIVIAL_MODEL, TrivialInspector
bladeray.survey(*sys.argv[1:], model=TRIVIAL_MODEL, load_inspector=TrivialInspector, workers=2)
"""


class Trial:
    """A source in a bucket, a two-node cluster, and the tables of an undisturbed run."""

    def __init__(self, cluster: LocalCluster, endpoint: str, bucket: str, log: Path) -> None:
        self._cluster, self._endpoint, self._bucket, self._log = cluster, endpoint, bucket, log
        self._node = cluster.add_node(num_cpus=1)
        _upload_farm(f"{bucket}/photos")
        self._run_to_the_end("undisturbed", endpoint)
        self.expected = read_tables(f"{bucket}/undisturbed")

    def disturbed_run(self, seed: int) -> tuple[dict[str, pa.Table], str]:
        """Return its tables, and what befell it."""
        dice, out = random.Random(seed), f"round-{seed}"
        dest = open_store(f"{self._bucket}/{out}")
        with FaultyProxy(self._endpoint, seed) as proxy:
            proxy.fault_rate = _FAULT_RATE
            gates = _Gates(dice)
            proxy.before_whole_read = gates.pass_through
            with self._driver(out, proxy.endpoint) as driver, gates:
                gates.await_stage(0, driver)
                _await(lambda: bool(self._actors()), driver)
                actors = self._actors()
                for actor in dice.sample(actors, dice.randint(1, len(actors))):
                    actor.kill()
                gates.await_stage(1, driver)
                self._cluster.remove_node(self._node, allow_graceful=False)
                self._node = self._cluster.add_node(num_cpus=1)
                gates.await_stage(2, driver)
                _await(lambda: any(dest.list("_records/shards")), driver)
                driver.kill()
            assert dest.find("survey.json") is None, "an unfinished survey looks finished"
            self._run_to_the_end(out, proxy.endpoint)
        counts = SurveySummary.model_validate_json(dest.read("survey.json")).counts
        assert 0 < counts["read_in_this_run"] < counts["files"], "the rerun did not resume"
        story = f"{proxy.faults.total()} bad replies, {counts['read_in_this_run']} photos resumed"
        return read_tables(dest.location), story

    def _run_to_the_end(self, out: str, endpoint: str) -> None:
        with self._driver(out, endpoint) as driver:
            if driver.wait(_PATIENCE_S):
                raise RuntimeError(f"The survey failed:\n{self._log.read_text()}")

    @contextmanager
    def _driver(self, out: str, endpoint: str) -> Iterator[subprocess.Popen[bytes]]:
        command = [sys.executable, "-c", _DRIVER, f"{self._bucket}/photos", f"{self._bucket}/{out}"]
        with self._log.open("wb") as log:
            settings = os.environ | client_environment(endpoint)
            driver = subprocess.Popen(command, env=settings, stdout=log, stderr=log)
        try:
            yield driver
        except TimeoutError as error:
            raise RuntimeError(f"{error}:\n{self._log.read_text()}") from None
        finally:
            driver.kill()
            driver.wait()

    def _actors(self) -> list[psutil.Process]:
        found = []
        for node in self._cluster.list_all_nodes():
            raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
            for child in raylet.children(recursive=True):
                with suppress(psutil.Error):
                    if "".join(child.cmdline()).startswith("ray::MapWorker"):
                        found.append(child)
        return found


class _Gates:
    """Holds back each turbine's photos until its turn, so the job cannot outrun its faults."""

    def __init__(self, dice: random.Random) -> None:
        self._dice = dice
        self._open = [threading.Event() for _ in range(_STAGES)]
        self._reads = [0] * _STAGES

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        for gate in self._open:
            gate.set()

    def pass_through(self, path: str) -> None:
        for stage, gate in enumerate(self._open):
            if f"/photos/T{stage}/" in path:
                gate.wait()
                self._reads[stage] += 1

    def await_stage(self, stage: int, driver: subprocess.Popen[bytes]) -> None:
        self._open[stage].set()
        _await(lambda: self._reads[stage] > 0, driver)
        # The rest of the stage may be queued behind a closed gate, so this wait is brief.
        reads, deadline_s = self._dice.randrange(_PHOTOS_PER_STAGE), time.monotonic() + 5
        _await(lambda: self._reads[stage] > reads or time.monotonic() > deadline_s, driver)


def _await(condition: Callable[[], bool], driver: subprocess.Popen[bytes]) -> None:
    deadline_s = time.monotonic() + _PATIENCE_S
    while not condition():
        if driver.poll() is not None or time.monotonic() > deadline_s:
            raise TimeoutError("The survey ended or stalled before its faults were dealt")
        time.sleep(0.02)


def _upload_farm(location: str) -> None:
    store, looks = open_store(location), ("clean", "stained", "clean", "sky")
    for stage in range(_STAGES):
        for number in range(_PHOTOS_PER_STAGE):
            key = f"T{stage}/Blade {'ABC'[number % 3]}/{number:03}.jpg"
            store.write(key, tiny_photo(key, looks[number % 4]))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(10):
            archive.writestr(f"LE/{number}.jpg", tiny_photo(number % 9, "stained"))
        archive.writestr("cut.jpg", tiny_photo("cut")[:-10])
    store.write("S1.zip", content.getvalue())
