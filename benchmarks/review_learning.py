"""What learning from a review gains and loses, with `fleet`'s labels standing in for verdicts.

python -m benchmarks.review_learning DATA WORK [--command scn] [--review all] [--model bladeyolo]

A survey of the train split is reviewed in several ways, and each command learns from each review.
The learnt models then inspect the val split, and `wtbd`, whose damage no review here has shown.
WORK keeps the survey, the reviews and the models, so empty it after a change.
"""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path

import numpy as np
import typer

import bladeray
from benchmarks.accuracy import SEVERE, held_by, ranked
from bladeray.cli.train_cascade import train_cascade
from bladeray.cli.train_scn import train_scn
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto
from bladeray.errors import BladerayError
from bladeray.inspection.boxes import Boxes, areas, intersections
from bladeray.inspection.result import UNUSUAL, Finding, Inspection
from bladeray.models.cascade.folder import DIRT
from bladeray.report.verdicts import Shape, Verdict
from bladeray.review import corrections
from bladeray.review.session import ReviewSession

SIDE_PX = 640
LEAST_OVERLAP = 0.3
"""Of the smaller box, for two boxes to be one defect."""


class Command(StrEnum):
    SCN = "scn"
    CASCADE = "cascade"


class Review(StrEnum):
    REJECTIONS = "rejections"
    TENTH = "tenth"
    ALL = "all"
    DRAWN = "drawn"
    """All the verdicts, with each missed label drawn and each photo checked."""


def overlapping(box_px: Sequence[float], boxes_px: Boxes) -> np.ndarray:
    one_px = np.array([box_px], np.float32)
    shared = intersections(one_px, boxes_px)[0]
    return shared >= LEAST_OVERLAP * np.minimum(areas(boxes_px), areas(one_px))


def labels_under(finding: Finding, photo: LabelledPhoto) -> list[int]:
    """Those that make it true. Dirt is boxed round the whole blade, so it makes no spot true."""
    under = np.flatnonzero(overlapping(finding.box_px, photo.boxes_px(SIDE_PX, SIDE_PX))).tolist()
    if finding.label == UNUSUAL:
        return [at for at in under if photo.labels[at].name != DIRT]
    return [at for at in under if photo.labels[at].name == finding.label]


def survey(photos: Sequence[LabelledPhoto], model: str, dest: Path) -> None:
    source = dest.with_name(f"{dest.name}-photos")
    for photo in photos:
        (source / photo.group).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo.path, source / photo.group / photo.path.name)
    bladeray.survey(source, dest, model=model, pattern="{turbine}/*")


def give_verdicts(dest: Path, review: Review, photos: Sequence[LabelledPhoto]) -> None:
    session, by_name = ReviewSession(dest, "labels"), {x.path.name: x for x in photos}
    items = session.queue.items
    in_tenth = np.random.default_rng(0).permutation(len(items)) < len(items) / 10
    verdicts = []
    for item, is_in_tenth in zip(items, in_tenth, strict=True):
        photo = by_name[Path(item.photo.path).name]
        names = [photo.labels[at].name for at in labels_under(item.spot.finding, photo)]
        if (review != Review.REJECTIONS or not names) and (review != Review.TENTH or is_in_tenth):
            verdicts += session.judged([item], "confirmed" if names else "rejected", *names[:1])
    checks = []
    if review == Review.DRAWN:
        verdicts += missed_labels(session, by_name)
        checks = [corrections.checked(session, row) for row in session.queue.survey.photos]
    session.save(verdicts, checks)


def missed_labels(session: ReviewSession, by_name: dict[str, LabelledPhoto]) -> Iterator[Verdict]:
    for row in session.queue.survey.photos:
        photo = by_name[Path(row.path).name]
        found = {at for x in session.items_in(row) for at in labels_under(x.spot.finding, photo)}
        for at, box_px in enumerate(photo.boxes_px(SIDE_PX, SIDE_PX).tolist()):
            if at not in found and min(np.subtract(box_px[2:], box_px[:2])) > 1:
                yield corrections.drawn(session, row, Shape(box_px=box_px), photo.labels[at].name)


def on_fleet(
    photos: Sequence[LabelledPhoto], before: Sequence[Inspection], after: Sequence[Inspection]
) -> str:
    """A true finding is lost when no finding is left on any label that it lay on."""
    true, gained = 0, 0
    lost, false_before, false_after = Counter[str](), Counter[str](), Counter[str]()
    for photo, old, new in zip(photos, before, after, strict=True):
        was, now = ([(x.label, {*labels_under(x, photo)}) for x in y.findings] for y in (old, new))
        found_before, found_now = ({at for _, under in x for at in under} for x in (was, now))
        true += sum(bool(under) for _, under in was)
        gained += len(found_now - found_before)
        lost.update(label for label, under in was if under and not under & found_now)
        false_before.update(label for label, under in was if not under)
        false_after.update(label for label, under in now if not under)
    return (
        f"loses {lost.total()} of {true} true findings {dict(lost)}, finds {gained} more labels, "
        f"and has {false_after.total()} false findings {dict(false_after)} "
        f"for {false_before.total()}"
    )


def on_wtbd(
    photos: Sequence[LabelledPhoto], before: Sequence[Inspection], after: Sequence[Inspection]
) -> str:
    counts = Counter[str]()
    for photo, old, new in zip(photos, before, after, strict=True):
        for box_px in photo.boxes_px(old.width_px, old.height_px):
            was, now = ({x.label for x in held_by(box_px, ranked(y))} for y in (old, new))
            counts.update(found=bool(was), lost=bool(was and not now))
            if was.intersection(SEVERE):
                counts.update(severe=1, milder=not now.intersection(SEVERE))
    line = "loses {lost} of {found} found defects, and {milder} of {severe} cracks and strikes"
    return line.format_map(counts)


def main(
    data: Path,
    work: Path,
    model: str = "cascade",
    command: list[Command] | None = None,
    review: list[Review] | None = None,
    steps: int = 2000,
) -> None:
    fleet, wtbd = read_dataset(data / "fleet"), read_dataset(data / "wtbd").photos
    # The train split holds up to three augmented copies of each photo.
    one_copy = {photo.path.name.partition(".rf.")[0]: photo for photo in fleet.split("train")[::-1]}
    train, val = [*one_copy.values()], fleet.split("val")
    if not (work / "train/survey.json").exists():
        survey(train, model, work / "train")

    def inspected(model: str | Path) -> list[list[Inspection]]:
        inspect = bladeray.load_model(model).inspect_all
        return [[*inspect([photo.path for photo in photos])] for photos in (val, wtbd)]

    val_before, wtbd_before = inspected(model)
    for kind in review or Review:
        if not (dest := work / kind).exists():
            give_verdicts(shutil.copytree(work / "train", dest), kind, train)
        for name in command or Command:
            out = work / f"{kind}-{name}"
            try:
                if not out.exists():
                    with out.with_suffix(".log").open("w") as log, redirect_stdout(log):
                        learn(name, str(dest), str(out), steps)
            except BladerayError as error:
                print(f"{kind}, train {name}: {error}")
                continue
            val_after, wtbd_after = inspected(out)
            print(f"{kind}, train {name}\n  fleet val: {on_fleet(val, val_before, val_after)}")
            print(f"  wtbd: {on_wtbd(wtbd, wtbd_before, wtbd_after)}", flush=True)


def learn(command: Command, dest: str, out: str, steps: int) -> None:
    if command == Command.SCN:
        train_scn(dest, out)
    else:
        train_cascade([dest], out, steps=steps)


if __name__ == "__main__":
    typer.run(main)
