"""Check a GPU's findings against the CPU's, and time it. Needs no Ray and no network.

python -m benchmarks.gpu DATA [--seconds 10]

Exits with 1 if the two devices disagree. `pytest tests/inspection/test_gpu.py
tests/models/test_scan.py` checks the parts one by one.
"""

import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
import typer

import bladeray
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import files_below
from bladeray.inspection.boxes import ious
from bladeray.inspection.gpu.device import Gpu
from bladeray.inspection.result import UNUSUAL, Finding
from bladeray.inspection.runtime.square_network import compile_saved
from bladeray.models.loading import load_detector
from bladeray.models.scan.operator import kernel_name
from bladeray.training.detector.loop import Trainer
from bladeray.training.detector.samples.batches import Batches
from bladeray.training.detector.samples.views import Views
from bladeray.training.settings import train_settings
from testkit.untrained import PAPER_SIZE, untrained

_CONFIDENCE_GAP = 0.05
_SAME_BOX_IOU = 0.8
_LEAST_AGREEMENT = 0.95

STARTERS = ("cascade", "scn", "bladeyolo")


def agrees(model: str, title: str, files: Sequence[Path]) -> bool:
    """Unusual spots and moved tiles hang on single cells of the mask, so they decide nothing."""
    on_cpu, on_gpu = (bladeray.load_model(model, device=each) for each in ("cpu", "cuda"))
    pairs = [*zip(on_cpu.inspect_all(files), on_gpu.inspect_all(files), strict=True)]
    named: list[bool] = []
    others: list[bool] = []
    for ours, theirs in (*pairs, *(pair[::-1] for pair in pairs)):
        for finding in ours.findings:
            # A finding at its threshold may fall on either side of it.
            lowest = on_cpu.card.thresholds.get(finding.label, 0.5) + _CONFIDENCE_GAP
            if finding.confidence > lowest:
                comparable = finding.label != UNUSUAL and ours.tiles_px == theirs.tiles_px
                matched = any(_is_same(finding, other) for other in theirs.findings)
                (named if comparable else others).append(matched)
    same_status = sum(first.status == second.status for first, second in pairs)
    same_tiles = sum(first.tiles_px == second.tiles_px for first, second in pairs)
    print(
        f"{model} on {len(files)} photos of {title}, the same on both devices: {same_status} "
        f"statuses, {same_tiles} sets of tiles, {sum(named)} of {len(named)} named findings in "
        f"those, and {sum(others)} of {len(others)} other findings"
    )
    return same_status == len(files) and sum(named) >= _LEAST_AGREEMENT * len(named)


def _is_same(first: Finding, second: Finding) -> bool:
    overlap = ious(*(np.array([each.box_px], np.float32) for each in (first, second))).item()
    near = abs(first.confidence - second.confidence) <= _CONFIDENCE_GAP
    return first.label == second.label and near and overlap >= _SAME_BOX_IOU


def per_second(step: Callable[[], int], duration_s: float) -> float:
    """`step` returns how many items it has finished. The first call warms up."""
    step()
    count, started_s = 0, time.perf_counter()
    while (taken_s := time.perf_counter() - started_s) < duration_s:
        count += step()
    return count / taken_s


def time_scn(files: Sequence[Path], duration_s: float) -> None:
    inspector, contents = bladeray.load_model("scn", device="cuda"), [*map(Path.read_bytes, files)]
    frames = [*map(inspector.prepare_file, contents)]
    batch = list(islice(cycle(frames), inspector.batch_size))
    rate = per_second(lambda: len(inspector.inspect_batch(batch)), duration_s)
    print(f"scn on decoded photos: {rate:.0f} a second")
    inspections = inspector.inspect_all(cycle(contents))
    rate = per_second(lambda: len([*islice(inspections, len(batch))]), duration_s)
    print(f"scn from JPEG bytes: {rate:.0f} a second")


def time_bladeyolo(data: Path, input_px: int, duration_s: float) -> None:
    saved, gpu = untrained("bladeyolo", PAPER_SIZE, input_px), Gpu.current()
    network = compile_saved(saved, "cuda", None)
    shape = (network.batch_size, input_px, input_px, 3)
    tiles = [*np.random.default_rng(0).integers(0, 256, shape, np.uint8)]
    lowest = np.full((len(tiles), 3), 0.25, np.float32)
    rate = per_second(lambda: len(network.detect(tiles, lowest)[0]), duration_s)
    print(f"BladeYOLO-l, {kernel_name(gpu.device.type)} scan: {rate:.0f} tiles a second")

    dataset = read_dataset(data)
    settings = train_settings("bladeyolo", paper=True, data=[str(data)], out="", input_px=input_px)
    card = saved.card.model_copy(update={"classes": dataset.classes[:3]})
    views = Views(dataset.split("train"), card, settings.augmentation)
    batch = Batches(views, settings, 0, 1)[0]
    detector = load_detector(saved).to(gpu.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    trainer = Trainer(detector.train(), settings)

    def update() -> int:
        if not trainer.step(batch, 1e-4).isfinite().all():
            raise ArithmeticError("The loss is not finite")
        return settings.batch

    rate = per_second(update, duration_s)
    print(f"BladeYOLO-l training, without loading: {rate:.0f} images a second")


def main(data: Path, seconds: float = 10, every: int = 2, input_px: int = 640) -> None:
    print(Gpu.current().description)
    frames = files_below(data / "nordtank")
    sets = {"fleet val": files_below(data / "fleet/images/val"), "nordtank": frames[::4]}
    checks = [agrees(x, name, sets[name][::every]) for x in STARTERS for name in sets]
    time_scn(frames, seconds)
    time_bladeyolo(data / "fleet", input_px, seconds)
    raise typer.Exit(not all(checks))


if __name__ == "__main__":
    typer.run(main)
