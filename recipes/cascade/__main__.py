"""Train the `cascade` starter: python -m recipes.cascade DATA runs/cascade [OUT]

It resumes from what it finds in the working folder. The stages `proposer` and `frame` do not
depend on each other, so each can run on a core of its own, by --stage.
"""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import torch
import typer
from numpy.random import default_rng

from bladeray.datasets.drawing.layer import LABELS
from bladeray.datasets.drawing.scene import BLADE, TOWER, Scene
from bladeray.inspection.cascade.proposals import label_groups
from bladeray.models.backbone import DINOV2, load_backbone, reference_to
from bladeray.models.cascade.folder import (
    CROP_PX,
    FRAME_PX,
    CascadeArchitecture,
    CascadeModel,
    arrays_of,
)
from bladeray.models.cascade.networks import FrameHead, Proposer, RegionEmbedder
from bladeray.models.folder import STARTERS_FOLDER
from bladeray.training.cascade.classifier import new_classifier, rehearsal_of
from bladeray.training.cascade.frame import encode, fit_frame_head
from bladeray.training.cascade.mining import Quota, mine
from bladeray.training.cascade.proposer import SceneSource, fit_proposer
from recipes.cascade.scenes import Scenes, views
from recipes.cascade.shelf import Shelf
from recipes.credit import FLEET, MASKS, NO_BLADE

ARCHITECTURE = CascadeArchitecture(labels=LABELS, frame_labels=len(LABELS))
OIL, PIN_HOLE = map(LABELS.index, ("oil_leakage", "pin_hole"))
PROPOSER_STEPS, FRAME_STEPS, CLASSIFIER_STEPS = 12000, 4000, 6000
THRESHOLDS = dict.fromkeys([*LABELS[1:], "dirt", "unusual"], 0.5) | {
    "pin_hole": 0.73,
    "oil_leakage": 0.7,
}


def main(
    data: Path,
    work: Path,
    out: Annotated[Path, typer.Argument()] = STARTERS_FOLDER / "cascade",
    stage: Literal["proposer", "frame", "all"] = "all",
) -> None:
    scenes = Scenes(data, work)
    if stage == "frame":
        train_frame_head(scenes, work)
        return
    proposer = train_proposer(scenes, work)
    embeddings, label_ids = mine_examples(scenes, proposer, work)
    if stage == "proposer":
        return
    torch.manual_seed(0)
    classifier = new_classifier(embeddings, label_ids, len(LABELS), CLASSIFIER_STEPS)
    codes = (embeddings - classifier.mean) @ classifier.projection
    model = CascadeModel(
        ARCHITECTURE,
        reference_to(DINOV2),
        arrays_of(train_frame_head(scenes, work)),
        arrays_of(proposer),
        classifier,
        rehearsal_of(codes, label_ids, default_rng(0)),
    )
    training = {
        "drawn_classes": ["crack", "lightning", "erosion", "paint_off"],
        "steps": {"proposer": PROPOSER_STEPS, "frame": FRAME_STEPS, "classifier": CLASSIFIER_STEPS},
        "regions": dict(zip(LABELS, np.bincount(label_ids).tolist(), strict=True)),
    }
    credit = (FLEET, MASKS, NO_BLADE)
    model.packed(name="cascade", thresholds=THRESHOLDS, training=training, credit=credit).write(out)


def train_proposer(scenes: Scenes, work: Path) -> Proposer:
    def train() -> Iterable[Proposer]:
        torch.manual_seed(0)
        proposer = Proposer(len(LABELS), pretrained=True)
        sources = [
            SceneSource(scenes.kept_drawn, 0.57),
            SceneSource(scenes.kept_marked, 0.2),
            SceneSource(scenes.fleet, 0.2, (0.7, 1.6), on_damage=0.6),
            SceneSource(scenes.masks, 0.03, (0.7, 1.8)),
        ]
        fit_proposer(proposer, sources, PROPOSER_STEPS, 2.5e-3, default_rng(0), _report)
        yield proposer

    return Shelf(work / "proposer", train)[0]


def train_frame_head(scenes: Scenes, work: Path) -> FrameHead:
    """Most scenes are shown small, as tokens cost far more than the head does."""

    def train() -> Iterable[FrameHead]:
        vit = load_backbone(reference_to(DINOV2), dynamic_img_size=True)
        fleet, masks, drawn, bold = scenes.fleet, scenes.masks, scenes.kept_drawn, scenes.kept_bold
        oily_and_others = (x for n, x in enumerate(fleet) if n % 3 == 0 or (x.labels == OIL).any())
        sets: list[tuple[str, int, float, Callable[[], Iterable[Scene]]]] = [
            ("bold", 224, 0.8, lambda: islice(bold, 4800)),
            ("fleet-near", 224, 0.08, lambda: views(fleet, 4, 450, (1.5, 3.5))),
            ("towers-near", 224, 0.07, lambda: views(masks, 5, 350, (1, 3), TOWER)),
            ("empty-near", 224, 0.05, lambda: scenes.empty(6, 300)),
            ("drawn", 256, 0.56, lambda: islice(drawn, 2600)),
            ("marked", 256, 0.26, lambda: islice(scenes.kept_marked, 1200)),
            ("masks-turned", 256, 0.06, lambda: views(masks, 7, 200, (0.8, 1.6))),
            ("moved", 256, 0.1, lambda: scenes.moved(16, 600)),
            ("empty", 256, 0.06, lambda: scenes.empty(8, 250)),
            ("fleet", FRAME_PX, 0.3, lambda: oily_and_others),
            ("oil", FRAME_PX, 0.17, lambda: views(fleet, 9, 500, (0.7, 1), BLADE, OIL, [10])),
            ("masks", FRAME_PX, 0.1, lambda: islice(masks, 0, None, 2)),
            ("bold-whole", FRAME_PX, 0.22, lambda: islice(bold, 4800, 5500)),
            ("drawn-whole", FRAME_PX, 0.16, lambda: islice(drawn, 2600, 3100)),
            ("no-blade", FRAME_PX, 0.05, scenes.no_blade),
        ]
        shelves = []
        for name, side_px, weight, make in sets:
            encoded = lambda: (encode(vit, each, side_px) for each in make())  # noqa: B023, E731
            shelves.append((Shelf(work / f"tokens-{name}", encoded), weight))
            _report(f"tokens of {name}")
        torch.manual_seed(0)
        head = FrameHead(vit.embed_dim, len(LABELS))
        fit_frame_head(head, shelves, FRAME_STEPS, default_rng(0), _report)
        yield head

    return Shelf(work / "frame", train)[0]


def mine_examples(scenes: Scenes, proposer: Proposer, work: Path) -> tuple[np.ndarray, np.ndarray]:
    """The proposer never saw these drawn scenes, so its mistakes on them are its real ones."""
    embedder = RegionEmbedder(load_backbone(reference_to(DINOV2), img_size=CROP_PX)).eval()
    fleet, masks = scenes.fleet, scenes.masks
    sets: list[tuple[str, Quota, Callable[[], Iterable[Scene]]]] = [
        ("fleet", Quota(2, 3), lambda: views(fleet, 10, 1100, (0.9, 1.8))),
        ("pin-holes", Quota(2, 1, 1), lambda: views(fleet, 11, 400, (0.9, 1.4), label=PIN_HOLE)),
        ("towers", Quota(0, 3), lambda: views(masks, 12, 300, (0.9, 2.5), TOWER)),
        ("moved", Quota(1, 2, 1), lambda: scenes.moved(17, 550)),
        ("marked", Quota(2, 2, 1), lambda: scenes.marked(13, 1500)),
        ("stained", Quota(0, 0, 2), lambda: scenes.stained(15, 600)),
        ("eroded", Quota(1, 0, 1), lambda: scenes.eroded(18, 500)),
        ("bold", Quota(2, 1, 2), lambda: islice(scenes.kept_bold, 2500, None)),
        ("drawn", Quota(2, 2, 1), lambda: scenes.drawn(14, 1500)),
    ]
    mined = []
    for name, quota, make in sets:
        groups, rng = label_groups(ARCHITECTURE), default_rng(0)
        examples = lambda: [mine(make(), proposer, embedder, groups, quota, rng)]  # noqa: B023, E731
        mined += Shelf(work / f"regions-{name}", examples)
        _report(f"regions of {name}: {np.bincount(mined[-1][1])}")
    embeddings, label_ids = map(np.concatenate, zip(*mined, strict=True))
    return embeddings, label_ids


def _report(line: str) -> None:
    print(time.strftime("%T"), line, flush=True)


if __name__ == "__main__":
    typer.run(main)
