"""Check a GPU against the CPU, and time it, in eight minutes. It needs no Ray and no network.

python -m benchmarks.gpu_kit DATA KIT    # once, where the photos and the backbone are
python -m benchmarks.gpu KIT [--only PART]... [--stand-in]

Exits with 1 if the devices disagree, if there is too little to compare, or if a part fails or runs
out of time. Each part has a process of its own, so the others still run. A missed target is only
shown. `--stand-in` rehearses it all in small sizes on the CPU, where the times mean nothing.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import psutil
import typer

from benchmarks import gpu_checks, gpu_kit, gpu_timings
from bladeray.inspection.gpu.device import Gpu
from bladeray.inspection.runtime.backend import cuda_problem, limit_cores, usable_cores
from testkit.stand_in_gpu import StandIn, standing_in

STARTERS = ("cascade", "scn", "bladeyolo")
CHECKS = (*(f"check-{name}" for name in STARTERS), "check-nvjpeg")
ENDS_S = {"cascade": 230, "scn": 295, "training": 390, "scans": 425, "tiles": 465}
"""By when each timing must be over, from the start. What one does not use goes to the next."""
CHECKS_END_S = 170
DEFAULT_MODEL_TARGET, SCN_TARGET, TRAINING_TARGET = 150, 4000, 150


@dataclass(frozen=True)
class Run:
    kit: Path
    large: Path
    """The folder of the unpacked 20 MP photo."""
    stand_in: bool
    workers: int
    duration_s: float = 8.0
    input_px: int = 640
    block_files: int = 64
    training_batches: tuple[int, ...] = (10, 32)
    """The paper's, and one that suits a large GPU."""

    @contextmanager
    def set_up(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(gpu_kit.passing_for_the_original(self.kit))
            if self.stand_in:
                stack.enter_context(standing_in(StandIn()))
            yield

    def part(self, name: str) -> None:
        with self.set_up():
            passed = (
                self._check(name.removeprefix("check-")) if name in CHECKS else self._time(name)
            )
        sys.exit(not passed)

    def _check(self, name: str) -> bool:
        small, large = (
            sorted(x.iterdir()) for x in (self.kit / "labelled/images/train", self.large)
        )
        if name == "nvjpeg":
            return gpu_checks.check_nvjpeg([*small, *large] * self.workers, 4 * self.workers)
        limit_cores(max(usable_cores() // len(STARTERS), 1))
        return gpu_checks.check_starter(name, small[::3] if self.stand_in else small + large)

    def _time(self, name: str) -> bool:
        large, duration_s = self.large, self.duration_s

        def in_workers(title: str, make_step: gpu_timings.StepMaker, target: int | None) -> None:
            rate = gpu_timings.in_workers(self.set_up, make_step, self.workers, duration_s)
            gpu_timings.show(f"{title}, in {self.workers} worker(s)", rate, target)

        surveying = partial(gpu_timings.surveying, name, large, self.block_files)
        match name:
            case "cascade":
                in_workers(
                    "The default model's photos, from 20 MP JPEGs", surveying, DEFAULT_MODEL_TARGET
                )
            case "scn":
                decoded = partial(gpu_timings.inspecting_decoded, name, large)
                in_workers("scn's decoded photos", decoded, SCN_TARGET)
                in_workers("scn's photos, from 20 MP JPEGs", surveying, None)
            case "training":
                for batch in self.training_batches:
                    gpu_timings.time_training(
                        self.kit / "labelled", self.input_px, batch, duration_s, TRAINING_TARGET
                    )
            case "scans":
                return gpu_timings.time_scans(self.input_px, duration_s)
            case "tiles":
                gpu_timings.time_tiles(self.input_px, duration_s)
        return True


def failures_among(run: Run, parts: Sequence[str], deadline_s: float | None) -> list[str]:
    """Run the parts side by side."""
    processes = {x: get_context("spawn").Process(target=run.part, args=(x,)) for x in parts}
    for process in processes.values():
        process.start()
    failures = []
    for name, process in processes.items():
        process.join(deadline_s and max(deadline_s - time.time(), 0))
        if process.is_alive():
            failures.append(f"{name} (out of time)")
            parent = psutil.Process(process.pid)
            for each in (*parent.children(recursive=True), parent):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        elif process.exitcode:
            failures.append(name)
    return failures


def main(
    kit: Path,
    only: Annotated[list[str] | None, typer.Option(help=", ".join([*CHECKS, *ENDS_S]))] = None,
    workers: Annotated[int | None, typer.Option(help="By default, one for two cores.")] = None,
    stand_in: bool = False,
) -> None:
    if unknown := set(only or ()) - {*CHECKS, *ENDS_S}:
        raise typer.BadParameter(f"there is no part {', '.join(unknown)}")
    started_s, workers = (
        psutil.Process().create_time(),
        workers or min(max(usable_cores() // 2, 1), 8),
    )
    rounds: list[tuple[Sequence[str], float | None]]
    if stand_in:
        run_on = partial(
            Run, stand_in=True, duration_s=0.01, input_px=64, block_files=1, training_batches=(2,)
        )
        rounds = [((name,), None) for name in (*CHECKS, *ENDS_S)]
    else:
        if problem := cuda_problem():
            sys.exit(f"There is no GPU to use: {problem}")
        print(Gpu.current().description, flush=True)
        run_on = partial(Run, stand_in=False)
        rounds = [(CHECKS, started_s + CHECKS_END_S)]
        rounds += [((name,), started_s + end_s) for name, end_s in ENDS_S.items()]
    failures = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(gpu_kit.unpack(kit, Path(scratch)), PYTHONUNBUFFERED="1")
        run = run_on(kit, Path(scratch, "large"), workers=workers)
        for parts, deadline_s in rounds:
            failures += failures_among(run, [x for x in parts if not only or x in only], deadline_s)
    print(f"It took {time.time() - started_s:.0f} s")
    if failures:
        sys.exit(f"Failed: {', '.join(failures)}")


if __name__ == "__main__":
    typer.run(main)
