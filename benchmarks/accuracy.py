"""A model's accuracy on the public photos.

python -m benchmarks.accuracy DATA [--model MODEL]
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import typer

import bladeray
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto, files_below
from bladeray.evaluation.detector import evaluate_detector
from bladeray.inspection.boxes import areas, intersections
from bladeray.inspection.result import UNUSUAL, Finding, Inspection
from bladeray.models.folder import DEFAULT_MODEL, read_model

Inspect = Callable[[Sequence[Path]], Iterable[Inspection]]

SEVERE = ("crack", "lightning")
"""The default rules give these a severity of 4 or more, whatever their size."""
COATING = ("erosion", "paint_off")
WTBD_FAMILIES = {
    **dict.fromkeys(["crack", "craze", "hide_craze"], ("crack",)),
    "thunderstrike": ("lightning",),
    **dict.fromkeys(["corrosion", "surface_injure"], COATING),
}
# Model-labelled.
ERODED = ("full_7", "full_8", "reduced_07")
DOUBTFUL = ("full_1", "reduced_05", "reduced_08", "reduced_09", "reduced_10")


def ranked(inspection: Inspection) -> list[Finding]:
    return [each for each in inspection.findings if each.label != "dirt"]


def held_by(box_px: np.ndarray, findings: Sequence[Finding]) -> list[Finding]:
    """Those that share half of the smaller of the two boxes, the closest fit first."""
    boxes_px = np.array([each.box_px for each in findings], np.float32).reshape(-1, 4)
    shared = intersections(box_px[None], boxes_px)[0]
    held = shared >= 0.5 * np.minimum(areas(boxes_px), areas(box_px))
    fit = shared / (areas(boxes_px) + areas(box_px) - shared)
    return [findings[row] for row in np.argsort(-fit) if held[row]]


def wtbd(photos: Sequence[LabelledPhoto], inspect: Inspect) -> dict[str, int]:
    keys = "boxes held centred right_family strays unusual severe_photos reach_4 no_blade"
    counts = dict.fromkeys(keys.split(), 0)
    for photo, seen in zip(photos, inspect([each.path for each in photos]), strict=True):
        named = [each for each in ranked(seen) if each.label != UNUSUAL]
        centres_px = np.array([each.box_px for each in named]).reshape(-1, 2, 2).mean(axis=1)
        used = set()
        for label, box_px in zip(
            photo.labels, photo.boxes_px(seen.width_px, seen.height_px), strict=True
        ):
            held = held_by(box_px, named)
            used.update(held)
            counts["boxes"] += 1
            counts["held"] += bool(held)
            counts["centred"] += bool(
                ((centres_px >= box_px[:2]) & (centres_px <= box_px[2:])).all(axis=1).any()
            )
            counts["right_family"] += bool(held) and held[0].label in WTBD_FAMILIES[label.name]
        counts["strays"] += len(named) - len(used)
        counts["unusual"] += len(ranked(seen)) - len(named)
        if any(WTBD_FAMILIES[label.name] != COATING for label in photo.labels):
            counts["severe_photos"] += 1
            counts["reach_4"] += any(each.label in SEVERE for each in named)
        counts["no_blade"] += seen.status == "no_blade"
    return counts


def closeups(paths: Sequence[Path], inspect: Inspect) -> dict[str, int]:
    seen = dict(zip((path.stem for path in paths), inspect(paths), strict=True))
    sound = [ranked(each) for name, each in seen.items() if name not in (*ERODED, *DOUBTFUL)]
    return {
        "eroded_named": sum(any(x.label in COATING for x in ranked(seen[name])) for name in ERODED),
        "findings_on_eroded": sum(len(ranked(seen[name])) for name in ERODED),
        "sound": len(sound),
        "findings_on_sound": sum(map(len, sound)),
        "severe_on_sound": sum(x.label in SEVERE for each in sound for x in each),
        "no_blade": sum(each.status == "no_blade" for each in seen.values()),
    }


def counted(paths: Sequence[Path], inspect: Inspect) -> dict[str, int]:
    seen = [*inspect(paths)]
    return {
        "photos": len(seen),
        "findings": sum(len(ranked(each)) for each in seen),
        "severe": sum(x.label in SEVERE for each in seen for x in each.findings),
        "no_blade": sum(each.status == "no_blade" for each in seen),
    }


def labelled(photos: Sequence[LabelledPhoto], inspect: Inspect) -> dict[str, int]:
    counts = dict.fromkeys(["photos", "boxes", "held", "right_class", "others"], 0)
    for photo, seen in zip(photos, inspect([each.path for each in photos]), strict=True):
        boxes_px = photo.boxes_px(seen.width_px, seen.height_px)
        held = [held_by(box_px, ranked(seen)) for box_px in boxes_px]
        names = [{each.label for each in own} for own in held]
        counts["photos"] += 1
        counts["boxes"] += len(held)
        counts["held"] += sum(map(bool, held))
        counts["right_class"] += sum(
            x.name in own for x, own in zip(photo.labels, names, strict=True)
        )
        counts["others"] += len(set(ranked(seen)).difference(*held))
    return counts


def main(data: Path, model: str = DEFAULT_MODEL, only_nordtank_val: bool = False) -> None:
    inspect = bladeray.load_model(model).inspect_all
    if only_nordtank_val:
        print(labelled(read_dataset(data / "nordtank").split("val"), inspect))
        return
    print("wtbd", wtbd(read_dataset(data / "wtbd").photos, inspect))
    print("closeups", closeups(files_below(data / "closeups"), inspect))
    for folder in (
        "nordtank",
        "fleet/images/val",
        "no-blade/park",
        "no-blade/ranch",
        "no-blade/sea",
    ):
        print(folder, counted(files_below(data / folder), inspect))
    for name, scores in evaluate_detector(read_model(model), data / "fleet")["classes"].items():
        print("fleet val", name, scores)


if __name__ == "__main__":
    typer.run(main)
