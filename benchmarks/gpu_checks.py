"""The parts of `benchmarks.gpu` that compare a GPU with the CPU."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import bladeray
from bladeray.inspection.boxes import ious
from bladeray.inspection.gpu.device import Gpu
from bladeray.inspection.gpu.imaging import GpuImaging
from bladeray.inspection.result import UNUSUAL, Finding, Inspection
from bladeray.inspection.runtime.processor import in_float32
from bladeray.models.card import ModelCard
from bladeray.photo.decode import open_photo

_CONFIDENCE_GAP = 0.05
_SAME_BOX_IOU = 0.8
_LEAST_AGREEMENT = 0.95
_FEWEST_COMPARED = 6
"""Counting each device's findings."""
_MOST_GREY_LEVELS = 2.0
"""On average. Decoders round differently, and a photo with another's pixels is off by far more."""


class Agreement(NamedTuple):
    """Each list says, for each of its kind, whether the other device has the same."""

    statuses: list[bool]
    named: list[bool]
    others: list[bool]
    """Unusual spots and moved tiles hang on single cells of the mask, so they decide nothing."""

    @classmethod
    def of(cls, pairs: Sequence[tuple[Inspection, Inspection]], card: ModelCard) -> "Agreement":
        agreement = cls([first.status == second.status for first, second in pairs], [], [])
        for ours, theirs in (*pairs, *(pair[::-1] for pair in pairs)):
            for finding in ours.findings:
                # A finding at its threshold may fall on either side of it.
                if not finding.confidence <= card.threshold(finding.label) + _CONFIDENCE_GAP:
                    comparable = finding.label != UNUSUAL and ours.tiles_px == theirs.tiles_px
                    matched = any(_is_same(finding, other) for other in theirs.findings)
                    (agreement.named if comparable else agreement.others).append(matched)
        return agreement

    @property
    def problem(self) -> str | None:
        if not all(self.statuses):
            return "a status differs"
        if len(self.named) < _FEWEST_COMPARED:
            return "there are too few findings to compare"
        return "findings differ" if np.mean(self.named) < _LEAST_AGREEMENT else None

    def __str__(self) -> str:
        statuses, named, others = (f"{sum(each)} of {len(each)}" for each in self)
        return f"{statuses} statuses, {named} named findings and {others} other findings"


def check_starter(model: str, files: Sequence[Path]) -> bool:
    with in_float32():
        on_cpu = bladeray.load_model(model, device="cpu")
    on_gpu = bladeray.load_model(model, device="cuda")
    pairs = [*zip(on_cpu.inspect_all(files), on_gpu.inspect_all(files), strict=True)]
    agreement = Agreement.of(pairs, on_cpu.card)
    print(
        f"{model} on {on_gpu.runtime}, as on the CPU: {agreement}: {agreement.problem or 'agrees'}"
    )
    return not agreement.problem


def check_nvjpeg(files: Sequence[Path], threads: int) -> bool:
    """From many threads at once, where a shared stream would mix photos up."""
    imaging = GpuImaging(Gpu.current(), cores=0)

    def gap(file: Path) -> float:
        """Infinite where a core had to decode it."""
        photo, wanted = open_photo(file.read_bytes()), open_photo(file.read_bytes()).pixels()
        image = imaging._decoder._by_nvjpeg(photo, None)
        return np.inf if image is None else np.abs(np.int16(image.cpu().numpy()) - wanted).mean()

    with ThreadPoolExecutor(threads) as pool:
        largest = max(pool.map(gap, files))
    print(f"nvJPEG on {len(files)} photos: within {largest:.2f} grey levels of the CPU, on average")
    return largest <= _MOST_GREY_LEVELS


def _is_same(first: Finding, second: Finding) -> bool:
    overlap = ious(*(np.array([each.box_px], np.float32) for each in (first, second))).item()
    near = abs(first.confidence - second.confidence) <= _CONFIDENCE_GAP
    return first.label == second.label and near and overlap >= _SAME_BOX_IOU
