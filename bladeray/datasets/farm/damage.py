"""Which defects a drawn blade has, and what a year does to them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bladeray.datasets.farm.marks import MARK_LABELS, mark_of
from bladeray.datasets.farm.shape import TIP_RADIUS_M, BladeSide
from bladeray.datasets.farm.truth import DrawnDefect

DEFAULT_LABELS = ("oil_leakage", "pin_hole", "dirt")
ALL_LABELS = (*MARK_LABELS, *DEFAULT_LABELS)

MOST_GROWTH = 1.6
"""Defects are placed so that they stay apart, and on the blade, if they grow this much."""

_GROW_WIDER = ("pin_hole", "crack", "lightning", "paint_off")
_FATES = {"stable": 0.5, "grows": 0.2, "repaired": 0.15, "appears": 0.15}
_LEADING_EDGE_ACROSS = {"LE": 0.0, "PS": 1.0, "SS": -1.0}
_LENGTHS_M = {
    "crack": (0.8, 1.4),
    "lightning": (0.7, 1.1),
    "erosion": (1.8, 2.7),
    "paint_off": (0.55, 0.95),
}
_RADII_M = {"crack": (4, 20), "lightning": (7, 23), "erosion": (14, 23), "paint_off": (4, 22)}
_CLEARANCE_M = 0.3
_PLACES_TRIED = 40

_Place = tuple[str, str, str]
_Planned = tuple[DrawnDefect, str]
"""A defect at its first size, and its fate."""


def plan_defects(
    random: np.random.Generator,
    place: _Place,
    shape: BladeSide,
    wear: float,
    year: int,
    labels: Collection[str],
    growth: float = MOST_GROWTH,
) -> list[DrawnDefect]:
    """The defects of one turbine, blade and side. `wear` is about how many there are."""
    # Classes are left out afterwards, so that the choice of them does not move the others.
    planned = [*_stains_and_holes(random, place, shape, wear)]
    if any(label in MARK_LABELS for label in labels):
        for label in _mark_labels(random, place[2], wear):
            if defect := _placed_mark(random, place, shape, label, [e for e, _ in planned]):
                planned.append((defect, _fate(random)))
    return [
        _grown(defect, growth) if _has_grown(defect, fate, year) else defect
        for defect, fate in planned
        if defect.label in labels and fate != ("repaired" if year else "appears")
    ]


def _stains_and_holes(
    random: np.random.Generator, place: _Place, shape: BladeSide, wear: float
) -> Iterator[_Planned]:
    labels = ["oil_leakage"] * int(not shape.edge_on and random.random() < 0.3 * wear)
    labels += ["pin_hole"] * random.poisson(0.5 * wear) + ["dirt"] * random.poisson(0.35 * wear)
    for number, label in enumerate(labels):
        across = random.uniform(-0.45, 0.45)
        if label == "oil_leakage":
            length_m = random.uniform(1.6, 2.4)
            radius_m, across = TIP_RADIUS_M - length_m / 2, 0.0
            width_m = 2 * float(shape.half_sizes_m(radius_m)[0])
        elif label == "dirt":
            length_m, radius_m = random.uniform(0.9, 1.8), random.uniform(4, 21)
            width_m = min(0.5 * length_m, float(shape.half_sizes_m(radius_m)[0]))
        else:
            length_m, radius_m = random.uniform(0.06, 0.11), random.uniform(4, 22.5)
            width_m = length_m * random.uniform(0.7, 0.9)
        name, seed = f"{'/'.join(place)}/{number}", int(random.integers(2**31))
        defect = DrawnDefect(name, *place, label, radius_m, length_m, width_m, across, seed)
        yield defect, _fate(random)


def _mark_labels(random: np.random.Generator, side: str, wear: float) -> list[str]:
    """The longest first, while there is most room."""
    counts = {
        "erosion": int(side in _LEADING_EDGE_ACROSS and random.random() < 0.3 * wear),
        "lightning": int(random.random() < 0.2 * wear),
        "crack": random.poisson(0.25 * wear),
        "paint_off": random.poisson(0.2 * wear),
    }
    return [label for label, count in counts.items() for _ in range(count)]


def _placed_mark(
    random: np.random.Generator,
    place: _Place,
    shape: BladeSide,
    label: str,
    others: Sequence[DrawnDefect],
) -> DrawnDefect | None:
    """Where it stays on the blade and clear of the others, even if they all grow."""
    name, seed = f"{'/'.join(place)}/{len(others)}", int(random.integers(2**31))
    aspect = mark_of(label, seed).aspect
    for _ in range(_PLACES_TRIED):
        length_m, radius_m = random.uniform(*_LENGTHS_M[label]), random.uniform(*_RADII_M[label])
        if label == "erosion":
            across, turn_deg = _LEADING_EDGE_ACROSS[place[2]], 0.0
        else:
            across = random.uniform(-0.6, 0.6)
            turn_deg = random.uniform(-90, 90) if label == "crack" else random.normal(0, 15)
        size_m = length_m, length_m * aspect
        defect = DrawnDefect(name, *place, label, radius_m, *size_m, across, seed, turn_deg)
        along_m, across_m = _grown(defect).reach_m
        fits = across_m < 0.9 * shape.half_sizes_m(radius_m + along_m)[0]
        if fits and all(
            abs(other.radius_m - radius_m) > along_m + other.reach_m[0] + _CLEARANCE_M
            for other in map(_grown, others)
        ):
            return defect
    return None


def _fate(random: np.random.Generator) -> str:
    return str(random.choice(list(_FATES), p=list(_FATES.values())))


def _has_grown(defect: DrawnDefect, fate: str, year: int) -> bool:
    """A third of those that stay as they are for one year grow in the next."""
    starts_late = fate == "stable" and defect.seed % 3 == 0
    return (year >= 1 and fate == "grows") or (year >= 2 and starts_late)


def _grown(defect: DrawnDefect, growth: float = MOST_GROWTH) -> DrawnDefect:
    length_m = defect.length_m * growth
    radius_m = min(defect.radius_m, TIP_RADIUS_M - length_m / 2)
    width_m = defect.width_m * (growth if defect.label in _GROW_WIDER else 1)
    return replace(defect, radius_m=radius_m, length_m=length_m, width_m=width_m)
