"""What learning from a review gains and loses, with `fleet`'s labels standing in for verdicts.

python -m benchmarks.review_learning DATA WORK [--model bladeyolo]

WORK keeps the two surveys, so a second run takes seconds. The train split is reviewed in three
ways, and each learnt classifier then judges the findings of the val split.
"""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import bladeray
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto
from bladeray.inspection.boxes import areas, intersections
from bladeray.inspection.result import UNUSUAL, Finding, Signature
from bladeray.inspection.reviewed import as_reviewed
from bladeray.models.scn.network import NO_DEFECT
from bladeray.models.scn.spot_classifier import SpotClassifier
from bladeray.records.reviewed import reviewed_spots, survey_model
from bladeray.training.scn.spots import JudgedSpot, train_on_spots

SIDE_PX = 640
LEAST_OVERLAP = 0.3
"""Of the smaller box, for a finding to be a labelled defect."""


def surveyed(photos: Sequence[LabelledPhoto], model: str, dest: Path) -> Iterator[JudgedSpot]:
    """Each finding, under the verdict that the labels give."""
    if not (dest / "survey.json").exists():
        source = dest.with_name(f"{dest.name}-photos")
        for photo in photos:
            (source / photo.group).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(photo.path, source / photo.group / photo.path.name)
        bladeray.survey(source, dest, model=model, pattern="{turbine}/*")
    by_name = {photo.path.name: photo for photo in photos}
    for spot in reviewed_spots(dest, with_open=True):
        assert spot.embedding is not None
        finding, label = spot.finding, true_label(spot.finding, by_name[Path(spot.path).name])
        yield JudgedSpot(
            spot.embedding, label, finding.label, spot.turbine, spot.path, finding.confidence
        )


def true_label(finding: Finding, photo: LabelledPhoto) -> str:
    """Dirt is boxed round the whole blade, so it makes no unusual spot true."""
    boxes_px, box_px = photo.boxes_px(SIDE_PX, SIDE_PX), np.array([finding.box_px], np.float32)
    shares = intersections(box_px, boxes_px)[0] / np.minimum(areas(boxes_px), areas(box_px))
    for label, share in zip(photo.labels, shares, strict=True):
        fits = label.name == finding.label or (finding.label == UNUSUAL and label.name != "dirt")
        if fits and share >= LEAST_OVERLAP:
            return label.name
    return NO_DEFECT


def main(data: Path, work: Path, model: str = "cascade") -> None:
    dataset = read_dataset(data / "fleet")
    # The train split holds up to three augmented copies of each photo.
    one_copy = {
        photo.path.name.partition(".rf.")[0]: photo for photo in dataset.split("train")[::-1]
    }
    train = [*surveyed([*one_copy.values()], model, work / "train")]
    val = [*surveyed(dataset.split("val"), model, work / "val")]
    in_tenth = np.random.default_rng(0).permutation(len(train)) < len(train) / 10
    reviews = {
        "Rejections only": [spot.label == NO_DEFECT for spot in train],
        "A tenth": in_tenth.tolist(),
        "All": [True] * len(train),
    }
    false = Counter(spot.found_as for spot in val if spot.label == NO_DEFECT)
    print(f"Train: {len(train)} findings. Val: {len(val)}, of which these are false: {dict(false)}")
    for name, is_judged in reviews.items():
        spots = [
            x if yes else replace(x, label=None) for x, yes in zip(train, is_judged, strict=True)
        ]
        classifier = SpotClassifier.unpacked(
            train_on_spots(survey_model(work / "train"), spots, name=name)
        )
        lost = cleared = 0
        for spot in val:
            finding = Finding(spot.found_as, spot.confidence, 0, 0, 1, 1, model)
            kept = as_reviewed(finding, Signature.of(spot.embedding), classifier)
            if spot.label == NO_DEFECT:
                cleared += kept is None
            else:
                lost += kept is None or kept.label not in (spot.label, spot.found_as)
        print(
            f"{name} ({sum(is_judged)} verdicts): loses {lost} of {len(val) - false.total()} true "
            f"findings, and dismisses {cleared} of {false.total()} false ones"
        )


if __name__ == "__main__":
    typer.run(main)
