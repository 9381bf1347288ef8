"""Which defects a drawn blade has, and what a year does to them."""

from dataclasses import replace

import numpy as np

from bladeray.datasets.farm.shape import TIP_RADIUS_M, BladeSide
from bladeray.datasets.farm.truth import DrawnDefect

_GROWTH = 1.6
_FATES = {"stable": 0.5, "grows": 0.2, "repaired": 0.15, "appears": 0.15}


def plan_defects(
    random: np.random.Generator,
    place: tuple[str, str, str],
    shape: BladeSide,
    wear: float,
    year: int,
) -> list[DrawnDefect]:
    """The defects of one turbine, blade and side. `wear` is about how many there are."""
    labels = ["oil_leakage"] * int(not shape.edge_on and random.random() < 0.3 * wear)
    labels += ["pin_hole"] * random.poisson(0.5 * wear) + ["dirt"] * random.poisson(0.35 * wear)
    defects = []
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
        fate = random.choice(list(_FATES), p=list(_FATES.values()))
        if fate != ("repaired" if year else "appears"):
            defects.append(_grown(defect) if year and fate == "grows" else defect)
    return defects


def _grown(defect: DrawnDefect) -> DrawnDefect:
    length_m = defect.length_m * _GROWTH
    radius_m = min(defect.radius_m, TIP_RADIUS_M - length_m / 2)
    width_m = defect.width_m * (_GROWTH if defect.label == "pin_hole" else 1)
    return replace(defect, radius_m=radius_m, length_m=length_m, width_m=width_m)
