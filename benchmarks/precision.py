"""A model in each number format that this CPU has: its processor time, and what it finds.

python -m benchmarks.precision DATA [--model MODEL] [--photos closeups/full] [--no-score]
"""

import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import bladeray
from benchmarks.flips import flipped_copies
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import files_below
from bladeray.evaluation.detector import evaluate_dataset
from bladeray.evaluation.scn import evaluate_scn
from bladeray.inspection.boxes import ious
from bladeray.inspection.result import Finding, Inspection
from bladeray.inspection.runtime.processor import PRECISION_VARIABLE, usable_precisions
from bladeray.models.folder import DEFAULT_MODEL, SavedModel, read_model


def confidence_gap(finding: Finding, others: Sequence[Finding]) -> float:
    """NaN if none of the others is the same finding."""
    alike = [each for each in others if each.label == finding.label]
    boxes_px = np.array([each.box_px for each in (finding, *alike)], np.float32)
    overlaps = ious(boxes_px[:1], boxes_px[1:])[0]
    if not (overlaps >= 0.5).any():
        return np.nan
    return abs(alike[overlaps.argmax()].confidence - finding.confidence)


def agreement(exact: Sequence[Inspection], rounded: Sequence[Inspection]) -> str:
    pairs = zip(exact, rounded, strict=True)
    gaps = np.array([confidence_gap(each, b.findings) for a, b in pairs for each in a.findings])
    kept = gaps[~np.isnan(gaps)]
    median, largest = np.percentile(kept, [50, 100]) if len(kept) else (0, 0)
    return (
        f"{sum(len(each.findings) for each in rounded)} findings, with {len(kept)} of float32's "
        f"{len(gaps)}, whose confidences move by {median:.3f} (median) to {largest:.3f}"
    )


def print_scores(saved: SavedModel, fleet: Path) -> None:
    if saved.card.traits.evaluation == "labels":
        found = evaluate_scn(saved, fleet, device="cpu")
        print(f"  fleet val: balanced accuracy {found['balanced_accuracy']:.4f}")
        return
    dataset = read_dataset(fleet)
    val = dataset.split("val")
    with tempfile.TemporaryDirectory() as folder:
        sets = {"fleet val": val, "its three flips": [*flipped_copies(val, Path(folder))]}
        for name, photos in sets.items():
            found = evaluate_dataset(saved, replace(dataset, photos=photos), "val", device="cpu")
            by_class = ", ".join(f"{x} {y['ap50']:.4f}" for x, y in found["classes"].items())
            means = f"mAP50 {found['map50']:.4f} ({by_class}), mAP50-95 {found['map50_95']:.4f}"
            print(f"  {name}: {means}", flush=True)


def main(
    data: Path, model: str = DEFAULT_MODEL, photos: str = "closeups/full", score: bool = True
) -> None:
    saved, files, exact = read_model(model), files_below(data / photos), []
    for precision in reversed(usable_precisions()):
        os.environ[PRECISION_VARIABLE] = precision
        bladeray.load_model(saved, device="cpu", threads=1).inspect(files[0])  # Fills the caches.
        started_s = time.process_time()
        inspector = bladeray.load_model(saved, device="cpu", threads=1)
        loaded_s = time.process_time()
        seen = [*map(inspector.inspect, files)]
        each_s = (time.process_time() - loaded_s) / len(files)
        print(f"{precision}: {loaded_s - started_s:.1f} core-s to load, and {each_s:.3f} a photo")
        exact = exact or seen
        print(f"  {photos}: {agreement(exact, seen)}", flush=True)
        if score:
            print_scores(saved, data / "fleet")


if __name__ == "__main__":
    typer.run(main)
