"""What the endpoint gains from its own HTTP front, and from giving each photo one core.

python -m benchmarks.endpoint_parts front DATA/nordtank
python -m benchmarks.endpoint_parts inspector DATA/nordtank [--model M]
"""

import argparse
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
import uvicorn
from ray import serve

import bladeray
from benchmarks.endpoint import Endpoint
from bladeray.datasets.labels import files_below
from bladeray.distributed.cluster import ray_cluster
from bladeray.distributed.endpoint import application
from bladeray.distributed.endpoint.deployments import (
    DeployedModel,
    EndpointSettings,
    Sizing,
    bind_models,
    deployment_name,
    have_replicas,
)
from bladeray.distributed.ray_internals import forbid_auto_connect
from bladeray.inspection.inspector import Prepared
from bladeray.inspection.result import Inspection
from bladeray.inspection.runtime.backend import usable_cores
from bladeray.inspection.runtime.onnx.network import on_one_core
from bladeray.photo.decode import Photo
from bladeray.serving.api import build_api
from testkit.s3_server import free_port
from testkit.trivial_model import CARD, TRIVIAL_MODEL, TrivialInspector

_ROUNDS = 3


class Idle(TrivialInspector):
    """It decodes nothing, so only the way to it and back is measured."""

    def prepare(self, photo: Photo) -> Prepared:
        return Prepared(photo)

    def inspect_batch(self, batch: Sequence[Prepared]) -> list[Inspection]:
        return [Inspection("no_blade", 1, 1, each.photo.camera) for each in batch]


def core_ms_each(endpoint: Endpoint, photos: list[bytes]) -> float:
    def core_s() -> float:
        total_s = 0.0
        for process in endpoint.processes():
            with suppress(psutil.NoSuchProcess):
                total_s += sum(process.cpu_times()[:2])
        return total_s

    before_s = core_s()
    endpoint.post_all(photos)
    return 1000 * (core_s() - before_s) / len(photos)


def front(photos: list[bytes], _: str) -> None:
    """Both fronts call the same replica. Processor time is of all processes, the client's too."""
    ours, proxied = (Endpoint(free_port(), psutil.Process()) for _ in range(2))
    os.environ |= {"RAY_ADDRESS": "local", "PYTHONPATH": str(Path(__file__).parent.parent)}
    with TemporaryDirectory() as folder, ray_cluster():
        forbid_auto_connect()
        TRIVIAL_MODEL.write(folder)
        settings = EndpointSettings(models=(folder,), device="cpu", max_replicas=1)
        serve.start(http_options={"host": "127.0.0.1", "port": proxied.port})
        with patch.object(application, "bind_models", partial(bind_models, load=Idle)):
            serve.run(application.build(settings), name="both")
        handle = serve.get_deployment_handle(deployment_name(0), "both")
        model = DeployedModel(CARD, handle, Sizing.for_cluster(settings))
        api = build_api([model], partial(have_replicas, ["both"], 1), None)
        server = uvicorn.Server(uvicorn.Config(api, port=ours.port, log_level="warning"))
        threading.Thread(target=server.run, daemon=True).start()
        while not server.started:
            time.sleep(0.1)
        _, *rounds = [
            [core_ms_each(x, photos) for x in (ours, proxied)] for _ in range(_ROUNDS + 1)
        ]
    for name, each_ms in zip(("Ours", "Serve's proxy"), zip(*rounds, strict=True), strict=True):
        spread = f"{min(each_ms):.0f} to {max(each_ms):.0f}"
        print(f"{name}: {median(each_ms):.0f} core-ms a photo ({spread})")


def inspector(photos: list[bytes], model: str) -> None:
    """A replica uses all its cores for a lone photo, and one for each of a crowd."""
    cores, photos = usable_cores(), photos[: 2 * usable_cores()]
    inspect = bladeray.load_model(model, device="cpu").inspect
    ways = inspect, on_one_core()(inspect)

    def ms_each(inspect: Callable[[bytes], object], at_once: int) -> tuple[float, float]:
        started_s, started_core_s = time.perf_counter(), time.process_time()
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(inspect, photos))
        taken_s = time.perf_counter() - started_s, time.process_time() - started_core_s
        return 1000 * taken_s[0] / len(photos), 1000 * taken_s[1] / len(photos)

    for each in ways:
        each(photos[0])
    for load, at_once in (("Alone", 1), ("In a crowd", cores)):
        rounds = [[ms_each(x, at_once) for x in ways] for _ in range(_ROUNDS)]
        for threads, taken in zip((cores, 1), zip(*rounds, strict=True), strict=True):
            wall_ms, core_ms = map(median, zip(*taken, strict=True))
            print(f"{load}, threads={threads}: {wall_ms:.0f} ms a photo, {core_ms:.0f} core-ms")


def main() -> None:
    parts = {each.__name__: each for each in (front, inspector)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default="scn")
    options = parser.parse_args()
    photos = [file.read_bytes() for file in files_below(options.photos)[:24]]
    parts[options.part](photos, options.model)


if __name__ == "__main__":
    main()
