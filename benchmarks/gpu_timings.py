"""The parts of `benchmarks.gpu` that take times. Each target is for one H100."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from threading import Barrier

import cv2
import numpy as np
import torch

import bladeray
from bladeray.datasets.labelled import read_dataset
from bladeray.inspection.gpu import SHARE_VARIABLE
from bladeray.inspection.gpu.device import Gpu
from bladeray.inspection.runtime.backend import limit_cores, usable_cores
from bladeray.inspection.runtime.square_network import compile_saved
from bladeray.models.folder import read_model
from bladeray.models.loading import load_detector
from bladeray.models.scan.inputs import ScanInputs, random_inputs
from bladeray.models.scan.operator import KERNELS, _works, kernel_name, values_and_gradients
from bladeray.sources.listing import open_source
from bladeray.surveying.worker import CALLS_AT_ONCE, Worker, WorkOrder
from bladeray.training.detector.loop import Trainer
from bladeray.training.detector.samples.batches import Batch, Batches
from bladeray.training.detector.samples.views import Views
from bladeray.training.settings import train_settings
from testkit.untrained import PAPER_SIZE, untrained

Step = Callable[[], int]
"""Returns how many items it has finished."""
StepMaker = Callable[[], Step]

_SCAN_CHANNELS, _SCAN_STATES, _SCAN_STRIDE_PX = 768, 16, 8
"""Of BladeYOLO-l's largest scan."""


def per_second(step: Step, duration_s: float) -> float:
    """The first step warms up."""
    step()
    count, started_s = 0, time.perf_counter()
    while (taken_s := time.perf_counter() - started_s) < duration_s:
        count += step()
    return count / taken_s


def show(title: str, rate: float, target: int | None = None) -> None:
    verdict = (
        f" (the target of {target:,} is {'met' if rate >= target else 'missed'})" if target else ""
    )
    print(f"{title}: {rate:,.1f} a second{verdict}", flush=True)


def in_workers(
    set_up: Callable[[], AbstractContextManager[object]],
    make_step: StepMaker,
    count: int,
    duration_s: float,
) -> float:
    """The sum over processes that share the GPU and the cores, as a survey's workers do."""
    spawn = get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(count, spawn) as pool:
        work = partial(_as_a_worker, set_up, make_step, count, duration_s)
        return sum(pool.map(work, [manager.Barrier(count)] * count))


def _as_a_worker(
    set_up: Callable[[], AbstractContextManager[object]],
    make_step: StepMaker,
    count: int,
    duration_s: float,
    together: Barrier,
) -> float:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    limit_cores(max(usable_cores() // count, 1))
    os.environ[SHARE_VARIABLE] = str(1 / count)
    try:
        with set_up(), ThreadPoolExecutor(CALLS_AT_ONCE) as calls:
            step = make_step()
            step()
            together.wait()
            return sum(calls.map(per_second, [step] * CALLS_AT_ONCE, [duration_s] * CALLS_AT_ONCE))
    finally:
        together.abort()  # The others must not wait for one that has failed.


def surveying(model: str, photos: Path, block_files: int) -> Step:
    """The real worker, from files to records."""
    source = open_source(photos)
    block = [*islice(cycle(source.files()), block_files)]
    worker = Worker(
        WorkOrder(source, block[0].key, read_model(model), bladeray.load_model, "cuda", 1, None)
    )
    worker.inspect(block[:1])  # A survey's first block is short too, and sizes the queues.
    return lambda: sum(each.file_status.status == "inspected" for each in worker.inspect(block))


def inspecting_decoded(model: str, photos: Path) -> Step:
    inspector = bladeray.load_model(model, device="cuda")
    frames = [inspector.prepare_file(each.read_bytes()) for each in sorted(photos.iterdir())]
    batch = [*islice(cycle(frames), inspector.batch_size)]
    return lambda: len(inspector.inspect_batch(batch))


def time_scans(input_px: int, duration_s: float) -> bool:
    """Whether the device's own kernel agrees with the step loop."""
    device, side = Gpu.current().device.type, input_px // _SCAN_STRIDE_PX
    own = "Triton" if device == "cuda" else "Numba"
    working = [name for name in (own, "mamba-ssm", "PyTorch") if _works(name, device)]
    inputs = random_inputs(1, side, side, _SCAN_CHANNELS, _SCAN_STATES, device=device)

    def forward(scan: Callable[[ScanInputs], torch.Tensor]) -> int:
        with torch.no_grad():
            return int(scan(inputs).isfinite().all())

    def both_ways(scan: Callable[[ScanInputs], torch.Tensor]) -> int:
        return int(values_and_gradients(scan, inputs)[1].isfinite().all())

    print(f"These scans agree with the step loop: {', '.join(working)}")
    for name in working:
        for title, step in {"forward": forward, "forward and backward": both_ways}.items():
            rate = per_second(partial(step, KERNELS[name]), duration_s / 4)
            show(f"The {name} scan of {side} x {side} cells, {title}", rate)
    return own in working


def time_tiles(input_px: int, duration_s: float) -> None:
    network = compile_saved(untrained("bladeyolo", PAPER_SIZE, input_px), "cuda", None)
    shape = (network.batch_size, input_px, input_px, 3)
    tiles = [*np.random.default_rng(0).integers(0, 256, shape, np.uint8)]
    lowest = np.full((len(tiles), 3), 0.25, np.float32)
    rate = per_second(lambda: len(network.detect(tiles, lowest)[0]), duration_s)
    show(f"BladeYOLO-l's tiles, with the {kernel_name(Gpu.current().device.type)} scan", rate)


def time_training(
    labelled: Path, input_px: int, batch: int, duration_s: float, target: int
) -> None:
    """With the real loader, and then on one batch, which shows whether the loader holds it back."""
    saved, dataset = untrained("bladeyolo", PAPER_SIZE, input_px), read_dataset(labelled)
    settings = train_settings(
        "bladeyolo",
        paper=True,
        data=[str(labelled)],
        out="",
        input_px=input_px,
        batch=batch,
        epochs=10**4,
    )
    card = saved.card.model_copy(update={"classes": dataset.classes})
    batches = Batches(Views(dataset.split("train"), card, settings.augmentation), settings, 0, 1)
    detector = load_detector(saved).to(Gpu.current().device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    trainer = Trainer(detector.train(), settings)
    loaded = trainer.loaded(batches)

    def update(samples: Batch) -> int:
        if not trainer.step(samples, 1e-4).isfinite().all():
            raise ArithmeticError("The loss is not finite")
        return batch

    title = f"BladeYOLO-l's training images, in batches of {batch}"
    show(title, per_second(lambda: update(next(loaded)), duration_s), target)
    show(f"{title}, without loading", per_second(partial(update, next(loaded)), duration_s / 2))
