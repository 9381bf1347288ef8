"""How well unusual spots are found, and what that costs.

python -m benchmarks.unusual_spots find DATASET [--model M] [--split val] [--drawn FOLDER]
python -m benchmarks.unusual_spots cost DATASET [--photos 12]
"""

import json
import random
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import bladeray
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto
from bladeray.inspection.result import UNUSUAL, Finding, Inspection
from bladeray.models.folder import read_model
from bladeray.serving.drawing import drawn_jpeg

_NOT_DAMAGE = "dirt"

app = typer.Typer()


@app.command()
def find(
    data: str,
    model: str = "bladeyolo",
    split: str | None = None,
    every: int = 1,
    drawn: Path | None = None,
) -> None:
    """A finding is in a labelled box if its centre is. Dirt counts on neither side."""
    dataset, inspector = read_dataset(data), bladeray.load_model(model, threads=1)
    counts = Counter[str]()
    for photo in (dataset.split(split) if split else dataset.photos)[::every]:
        seen = inspector.inspect(photo.path)
        findings = [each for each in seen.findings if each.label != _NOT_DAMAGE]
        unusual = np.array([each.label == UNUSUAL for each in findings], bool)
        inside = _centred_in(photo, seen, findings)
        counts.update(
            {
                "photos": 1,
                "photos with an unusual finding in a box": int(inside[:, unusual].any()),
                "photos with any finding in a box": int(inside.any()),
                "photos with an unusual finding": int(unusual.any()),
                "boxes": len(inside),
                "boxes with an unusual finding": int(inside[:, unusual].any(axis=1).sum()),
                "boxes with any finding": int(inside.any(axis=1).sum()),
                "unusual findings": int(unusual.sum()),
                "unusual findings outside boxes": int((unusual & ~inside.any(axis=0)).sum()),
            }
        )
        if drawn:
            drawn.mkdir(parents=True, exist_ok=True)
            (drawn / f"{photo.path.stem}.jpg").write_bytes(drawn_jpeg(photo.open(), seen))
    print(json.dumps(counts, indent=2))


@app.command()
def cost(data: str, photos: int = 12) -> None:
    """CPU time to decode and inspect. The two take turns, so that other load falls on both."""
    saved = read_model("bladeyolo")
    without = replace(saved, card=saved.card.model_copy(update={"bank": None}))
    inspectors = [bladeray.load_model(each, device="cpu", threads=1) for each in (saved, without)]
    chosen = random.Random(0).sample(read_dataset(data).photos, photos)
    seconds = np.zeros((photos, 2))
    for row, photo in enumerate(chosen):
        for column in (0, 1) if row % 2 else (1, 0):
            started_s = time.process_time()
            inspectors[column].inspect(photo.path)
            seconds[row, column] = time.process_time() - started_s
    on_s, off_s = seconds.mean(axis=0)
    print(f"{on_s:.3f} s a photo with scoring, {off_s:.3f} s without: {on_s / off_s - 1:+.1%}")


def _centred_in(photo: LabelledPhoto, seen: Inspection, findings: Sequence[Finding]) -> np.ndarray:
    """Labelled boxes x findings."""
    damage = [label.name != _NOT_DAMAGE for label in photo.labels]
    boxes = photo.boxes_px(seen.width_px, seen.height_px)[np.array(damage, bool), None]
    centres = np.reshape([each.box_px for each in findings], (-1, 2, 2)).mean(axis=1)
    return ((boxes[..., :2] <= centres) & (centres <= boxes[..., 2:])).all(axis=-1)


if __name__ == "__main__":
    app()
