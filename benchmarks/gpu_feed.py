"""What a photo costs a GPU's host, and how busy the host keeps it. It needs no GPU.

python -m benchmarks.gpu_feed PHOTOS [--model NAME]... [--cores 16] [--workers 8]

The real worker runs on a stand-in whose networks sleep for an H100's estimated time, and give what
they gave on the CPU. The host's times are measured, with an assumed cost for each kernel launch.
Then a host of many cores is played in slow motion, in which a worker's pipelines hold its GIL
throughout, and decoding and evidence never do. PHOTOS is a folder of upright JPEGs.
"""

import math
import pickle
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import patch

import cv2
import torch
import typer

from bladeray.inspection.loading import load_model
from bladeray.models.folder import read_model
from bladeray.sources.file import SourceFile
from bladeray.sources.listing import Source, open_source
from bladeray.surveying.worker import CALLS_AT_ONCE, Worker, WorkOrder
from testkit.simulated_gpu.clock import Clock
from testkit.simulated_gpu.device import SimulatedGpu
from testkit.stand_in_gpu import standing_in

_HOST_WORK = {
    "reading": "fetching, headers and uploading",
    "pipeline": "the pipeline, outside the lock",
    "lock": "inside a network's lock",
    "evidence": "evidence and the record",
    "queues": "queues and nvJPEG's thread",
}
_BLOCK_FILES = 128


def timed_worker(gpu: SimulatedGpu, model: str, source: Source, cores: int) -> Worker:
    """As a process with `cores` of its own would load it."""
    order = WorkOrder(source, "", read_model(model), load_model, "cuda", 1, None)
    with standing_in(gpu), patch("joblib.cpu_count", lambda: cores):
        worker: Any = Worker(order)
    clock, interpreter = gpu.clock, threading.Lock()
    worker.fetch = clock.step("reading")(worker.fetch)
    worker._decode = clock.step("reading")(worker._decode)
    worker._run_model = clock.step("pipeline", interpreter)(worker._run_model)
    worker._record = clock.step("evidence")(worker._record)
    return worker


def print_costs(clock: Clock, worker: Worker, files: Sequence[SourceFile], photos: int) -> None:
    """Of the quickest of three rounds, since a busy machine only adds to them."""
    rounds = []
    for _ in range(3):
        clock.restart(cores=1, slowdown=0)
        worker.inspect([*islice(cycle(files), photos)])
        rounds.append({name: 1000 * each / photos for name, each in clock.spent_s.items()})
    spent_ms = min(rounds, key=lambda each: sum(each.get(name, 0) for name in _HOST_WORK))
    total_ms = sum(spent_ms.get(name, 0) for name in _HOST_WORK)
    print(f"  {total_ms:6.2f} core-ms of host work for each photo, decoding aside:")
    for name, meaning in _HOST_WORK.items():
        print(f"  {spent_ms.get(name, 0):10.2f} {meaning}")
    print(f"  {spent_ms['gpu']:6.2f} ms of the GPU, by estimate")


def print_feeding(
    gpu: SimulatedGpu,
    workers: Sequence[Worker],
    files: Sequence[SourceFile],
    slowdown: float,
    simulated_s: float,
) -> None:
    """Over the last two thirds of the time, when the queues have filled."""
    finished_s: list[float] = []
    end_s = time.monotonic() + simulated_s * slowdown
    start_s = end_s - simulated_s * slowdown * 2 / 3

    def call(worker: Worker) -> None:
        while True:
            fetched = map(worker.fetch, islice(cycle(files), _BLOCK_FILES))
            for _ in worker.inspect_fetched(fetched):
                if time.monotonic() > end_s:
                    return

    def noted(record: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """As each is made, since a call hands them on in bursts."""
        return lambda inspected: (record(inspected), finished_s.append(time.monotonic()))[0]

    for each in workers:
        each._record = noted(each._record)  # type: ignore[method-assign,assignment]
    with ThreadPoolExecutor(len(workers) * CALLS_AT_ONCE) as pool:
        [*pool.map(call, [*workers] * CALLS_AT_ONCE)]
    rate = sum(start_s <= each < end_s for each in finished_s) / (simulated_s * 2 / 3)
    busy, nvjpeg_busy = (x.busy_share(start_s, end_s) for x in (gpu.clock.gpu, gpu.clock.nvjpeg))
    print(
        f"  {len(workers)} worker(s): {rate:.0f} photos a second, with the stand-in busy "
        f"{busy:.0%} of the time and its nvJPEG {nvjpeg_busy:.0%}"
    )


def main(
    photos: Path,
    model: Annotated[list[str] | None, typer.Option(help="By default, every starter.")] = None,
    every: Annotated[int, typer.Option(help="Take every so many photos.")] = 1,
    cores: int = 16,
    workers: Annotated[list[int] | None, typer.Option(help="By default, 1 and then 8.")] = None,
    simulated_s: Annotated[float, typer.Option(help="0 measures only the costs.")] = 3.0,
    slowdown: float = 100,
    recording: Annotated[Path | None, typer.Option(help="Keeps the CPU's outputs.")] = None,
) -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    source = open_source(photos)
    files = sorted((x for x in source.files() if not x.refusal), key=lambda x: x.path)[::every]
    recorded: dict[Hashable, Any] = {}
    if recording and recording.exists():
        recorded = pickle.loads(recording.read_bytes())
    known, gpu = len(recorded), SimulatedGpu(recorded)
    with gpu.installed():
        for name in model or ("cascade", "scn", "bladeyolo"):
            print(f"{name}, on {len(files)} photos", flush=True)
            gpu.clock.restart(cores=1, slowdown=0)
            (worker := timed_worker(gpu, name, source, 4)).inspect(files)
            if recording and len(recorded) > known:
                recording.write_bytes(pickle.dumps(recorded))
            print_costs(gpu.clock, worker, files, 8 * math.ceil(len(files) / 8))
            for count in (workers or (1, 8)) if simulated_s else ():
                gpu.clock.restart(cores=1, slowdown=0)
                team = [timed_worker(gpu, name, source, cores // count) for _ in range(count)]
                for each in team:  # A worker's first call is short, and sizes its queues.
                    each.inspect(files[:2])
                gpu.clock.restart(cores, slowdown)
                print_feeding(gpu, team, files, slowdown, simulated_s)


if __name__ == "__main__":
    typer.run(main)
