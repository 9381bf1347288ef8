"""Compare what a model finds in the reference photo with what was drawn, or with another device."""

import logging
import socket
from collections.abc import Mapping
from typing import Any

import numpy as np

from bladeray.errors import BladerayError
from bladeray.inspection.boxes import ious
from bladeray.inspection.inspector import Inspector
from bladeray.inspection.loading import load_model
from bladeray.inspection.result import UNUSUAL, Box, Finding, Inspection
from bladeray.inspection.runtime.backend import resolve_device
from bladeray.inspection.runtime.processor import in_float32
from bladeray.models.card import ModelCard
from bladeray.models.folder import SavedModel

_CONFIDENCE_GAP = 0.15
"""Wide enough for half precision. A faulty kernel or driver is off by far more."""
_SAME_PLACE_IOU = 0.3
"""Low, since the box of a thin crack moves with its faint ends."""

_log = logging.getLogger(__name__)


def load_verified(
    saved: SavedModel,
    *,
    device: str = "auto",
    threads: int | None = None,
    tile_px: int | None = None,
) -> Inspector[Any]:
    """As `load_model`, but a GPU is used only if it finds what the CPU does in a drawn photo."""
    inspector = load_model(saved, device=device, threads=threads, tile_px=tile_px)
    if resolve_device(device) == "cpu":
        return inspector
    from bladeray.diagnostics.reference_photo import reference_photo

    with in_float32():
        on_cpu = load_model(saved, device="cpu", tile_px=tile_px)
    jpeg = reference_photo().jpeg
    if not (found := differences(on_cpu.inspect(jpeg), inspector.inspect(jpeg), saved.card)):
        return inspector
    problem = (
        f"The GPU of {socket.gethostname()} ({inspector.runtime}) disagrees with the CPU on a "
        f"test photo, and is not used: {'; '.join(found)}"
    )
    if device == "cuda":
        raise BladerayError(f"{problem}. Update its driver, leave it out, or use --device cpu")
    _log.warning(problem)
    return on_cpu


def differences(
    first: Inspection,
    second: Inspection,
    card: ModelCard,
    names: tuple[str, str] = ("the CPU", "the GPU"),
) -> list[str]:
    """Unusual spots and findings near their threshold hang on rounding, so they decide nothing."""
    if first.status != second.status:
        return [f"the photo is {first.status} to {names[0]} and {second.status} to {names[1]}"]

    def is_clear(finding: Finding) -> bool:
        threshold = card.threshold(finding.label)
        is_borderline = finding.confidence < threshold + _CONFIDENCE_GAP  # False of a NaN.
        return finding.label != UNUSUAL and not is_borderline

    return [
        f"only {name} finds {finding.label} at {finding.confidence:.2f}"
        for name, ours, theirs in ((names[0], first, second), (names[1], second, first))
        for finding in filter(is_clear, ours.findings)
        if not any(
            abs(other.confidence - finding.confidence) <= _CONFIDENCE_GAP
            for other in _found_at(theirs, finding.label, finding.box_px)
        )
    ]


def missed(inspection: Inspection, defects_px: Mapping[str, Box]) -> list[str]:
    return [label for label, box in defects_px.items() if not _found_at(inspection, label, box)]


def _found_at(inspection: Inspection, label: str, box_px: Box) -> list[Finding]:
    def overlap(finding: Finding) -> float:
        return ious(*(np.array([each], np.float32) for each in (box_px, finding.box_px))).item()

    return [x for x in inspection.findings if x.label == label and overlap(x) >= _SAME_PLACE_IOU]
