"""The farm from above, north up and to scale. It needs no map tiles, and so no internet."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bladeray.photo.pose import offset_m
from bladeray.report.summary import TurbineSummary

_WIDTH, _HEIGHT, _MARGIN = 420, 300, 48
_MOST_NAMED = 24


@dataclass(frozen=True, slots=True)
class Pin:
    turbine: TurbineSummary
    x: float
    y: float
    named: bool


@dataclass(frozen=True, slots=True)
class FarmMap:
    pins: list[Pin]
    """The worst comes last, and so lies on top."""
    radius: float
    bar_length: float
    bar_m: float
    width: int = _WIDTH
    height: int = _HEIGHT


def farm_maps(ranked: Sequence[TurbineSummary]) -> dict[str | None, FarmMap]:
    """One for each site, the worst first. On a map of several, each would be a dot."""
    sites = defaultdict(list)
    for each in ranked:
        if each.position:
            sites[each.site if each.key != each.turbine else None].append((each, each.position))
    return {site: _map_of(located) for site, located in sites.items()}


def _map_of(located: Sequence[tuple[TurbineSummary, tuple[float, float]]]) -> FarmMap:
    points_m = np.array([offset_m(*at, located[0][1]) for _, at in located]) * (1, -1)
    room = np.array([_WIDTH, _HEIGHT]) - 2 * _MARGIN
    scale = float((room / np.ptp(points_m, axis=0).clip(min=200)).min())
    middle_m = (points_m.min(axis=0) + points_m.max(axis=0)) / 2
    points = ((points_m - middle_m) * scale + (_WIDTH / 2, _HEIGHT / 2 - 8)).round(1).tolist()
    pins = [
        Pin(turbine, x, y, named=len(located) <= _MOST_NAMED or number < 5)
        for number, ((turbine, _), (x, y)) in enumerate(zip(located, points, strict=True))
    ]
    bar_m = max(
        (step * 10**power for power in range(8) for step in (1, 2, 5)),
        key=lambda metres: metres if metres * scale <= _WIDTH / 4 else 0,
    )
    radius = float(np.clip(70 / len(pins) ** 0.5, 3, 11))
    return FarmMap(pins[::-1], round(radius, 1), round(bar_m * scale, 1), bar_m)
