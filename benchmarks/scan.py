"""The CPU scan at the paper's P3 size, beside a PyTorch step loop, on every core and on one.

python -m benchmarks.scan
"""

import os
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import torch

from bladeray.models.scan.inputs import ScanInputs, random_inputs
from bladeray.models.scan.operator import selective_scan
from bladeray.models.scan.oracle import oracle_scan

SCANS = {"step loop": oracle_scan, "bladeray": selective_scan}
CHANNELS, STATES, SIDE = 768, 16, 80


def measure(name: str, backward: bool, threads: int) -> tuple[float, float]:
    """The median seconds of five passes, and the megabytes that the first adds to its inputs."""

    def timed(inputs: ScanInputs) -> float:
        started_s = time.perf_counter()
        with torch.set_grad_enabled(backward):
            result = SCANS[name](inputs)
        if backward:
            torch.autograd.grad(result.sum(), inputs[:-1])
        return time.perf_counter() - started_s

    torch.set_num_threads(threads)
    timed(random_inputs(1, 2, 2, CHANNELS, STATES))
    inputs = random_inputs(1, SIDE, SIDE, CHANNELS, STATES)
    before_mb = peak_mb()
    first_s = timed(inputs)
    added_mb = peak_mb() - before_mb
    return statistics.median([first_s, *(timed(inputs) for _ in range(4))]), added_mb


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    # A process for each measurement, because peak memory never goes down.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for threads, backward in product((os.cpu_count() or 1, 1), (False, True)):
            title = f"{threads} thread(s), forward{' and backward' * backward}"
            timings = pool.map(measure, SCANS, [backward] * 2, [threads] * 2)
            (loop_s, loop_mb), (own_s, own_mb) = timings
            print(
                f"{title}: step loop {loop_s:.2f} s and {loop_mb:.0f} MB, "
                f"bladeray {own_s:.3f} s and {own_mb:.0f} MB: "
                f"{loop_s / own_s:.1f} times as fast in {own_mb / loop_mb:.0%} of the memory"
            )
