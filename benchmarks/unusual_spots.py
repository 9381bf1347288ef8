"""How well unusual spots are found, what that costs, and what a review of them teaches.

python -m benchmarks.unusual_spots find DATASET [--split val] [--every 1] [--drawn FOLDER]
python -m benchmarks.unusual_spots cost DATASET [--photos 12]
python -m benchmarks.unusual_spots learn DATASET [--spots 500]
"""

import json
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import typer
from scipy import ndimage

import bladeray
from bladeray.datasets.groups import source_name
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto
from bladeray.inspection.detector.patches import Patches
from bladeray.inspection.result import UNUSUAL, Finding, Inspection, Signature
from bladeray.inspection.turbine_map import TurbineMap
from bladeray.models.bank import load_bank
from bladeray.models.card import DEFAULT_BANK
from bladeray.models.folder import read_model
from bladeray.models.scn.network import NO_DEFECT
from bladeray.serving.drawing import drawn_jpeg
from bladeray.training.scn.spots import JudgedSpot, train_on_spots
from recipes.bank_views import ViewMaker, by_patch

_NOT_DAMAGE = "dirt"

app = typer.Typer()


@app.command()
def find(data: str, split: str | None = None, every: int = 1, drawn: Path | None = None) -> None:
    """A finding is in a labelled box if its centre is. Dirt counts on neither side."""
    dataset, inspector = read_dataset(data), bladeray.load_model(threads=1)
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


@app.command()
def learn(data: str, spots: int = 500) -> None:
    """The train split's labels stand in for a reviewer, and its groups for turbines."""
    judged = [*islice(judged_by_labels(read_dataset(data).split("train")), spots)]
    started_s = time.process_time()
    saved = train_on_spots(read_model("bladeyolo"), judged, name="learnt")
    print(f"Fitted {len(judged)} spots in {time.process_time() - started_s:.1f} CPU seconds")
    print(json.dumps(saved.card.scores["review"]))


def judged_by_labels(photos: Sequence[LabelledPhoto]) -> Iterator[JudgedSpot]:
    """Each photo's labelled boxes, and its most unusual spot outside them as a rejected one.

    The tokens are those of the recipes' training frames, which are cached.
    """
    card = read_model("bladeyolo").card
    maker, bank = ViewMaker(card), load_bank(read_model(DEFAULT_BANK)).requires_grad_(False)
    one_copy = {source_name(photo.path): photo for photo in photos}.values()
    for photo in sorted(one_copy, key=lambda each: -len(each.labels)):
        frame = maker.augmented([photo])[0]
        scores, features = (x.numpy() for x in bank(torch.tensor(frame.taps).float().flatten(2)))
        blade, labelled = frame.scene.blade, frame.scene.labelled
        turbine = TurbineMap(blade, blade, blade.shape[::-1])
        patches = Patches.on_blade(scores, features, None, card.view, turbine)
        near_label = ndimage.binary_dilation(by_patch(labelled) > 0, iterations=2)
        others = np.where(near_label, -np.inf, patches.scores)
        y, x = np.unravel_index(others.argmax(), others.shape)
        rejected = patches.boxes_px(np.array([x - 1, y - 1, x + 2, y + 2]))
        for label, box in [*frame.labels, (NO_DEFECT, rejected)]:
            embedding = Signature.of(patches.pooled(box)).embedding
            yield JudgedSpot(embedding, label, UNUSUAL, photo.group, photo.path.name)


def _centred_in(photo: LabelledPhoto, seen: Inspection, findings: Sequence[Finding]) -> np.ndarray:
    """Labelled boxes x findings."""
    damage = [label.name != _NOT_DAMAGE for label in photo.labels]
    boxes = photo.boxes_px(seen.width_px, seen.height_px)[np.array(damage, bool), None]
    centres = np.reshape([each.box_px for each in findings], (-1, 2, 2)).mean(axis=1)
    return ((boxes[..., :2] <= centres) & (centres <= boxes[..., 2:])).all(axis=-1)


if __name__ == "__main__":
    app()
