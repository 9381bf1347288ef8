"""The farm from above, north up and to scale. It needs no map tiles, and so no internet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from os.path import commonprefix
from string import digits
from unicodedata import east_asian_width

import numpy as np
from scipy.spatial import KDTree

from bladeray.photo.pose import offset_m
from bladeray.report.summary import TurbineSummary

_WIDTH, _HEIGHT, _MARGIN = 420, 300, 48
_MOST_IN_FULL, _MOST_NAMED, _LONGEST_NAME = 12, 150, 16
_LETTER_WIDTH, _LINE_HEIGHT = 7.6, 12
_RING = 1.35


@dataclass(frozen=True, slots=True)
class Pin:
    turbine: TurbineSummary
    x: float
    y: float
    name: str
    name_offset: tuple[float, float] | None
    """From the pin to the middle of its name. None where the name finds no room."""


@dataclass(frozen=True, slots=True)
class FarmMap:
    pins: list[Pin]
    """The worst comes last, and so lies on top."""
    radius: float
    bar_length: float
    bar_m: float
    prefix: str
    """What all names start with, and the map leaves out."""
    ring: float = _RING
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
    points = ((points_m - middle_m) * scale + (_WIDTH / 2, _HEIGHT / 2 - 8)).round(1)
    spacing = np.median(KDTree(points).query(points, k=2)[0][:, 1])
    radius = float(np.clip(min(70 / len(points) ** 0.5, spacing / 4), 3, 11))
    names = [turbine.turbine or "" for turbine, _ in located]
    prefix = ""
    if len(names) > _MOST_IN_FULL:
        prefix = commonprefix([name[:-1] for name in names]).rstrip(digits)  # noqa: RUF071
    names = [_shortened(name.removeprefix(prefix)) for name in names]
    offsets = _name_offsets(points, names[:_MOST_NAMED], radius * _RING)
    pins = [
        Pin(turbine, x, y, name, offset)
        for (turbine, _), (x, y), name, offset in zip_longest(
            located, points.tolist(), names, offsets
        )
    ]
    bar_m = max(
        (step * 10**power for power in range(8) for step in (1, 2, 5)),
        key=lambda metres: metres if metres * scale <= _WIDTH / 4 else 0,
    )
    return FarmMap(pins[::-1], round(radius, 1), round(bar_m * scale, 1), bar_m, prefix)


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _name_offsets(
    points: np.ndarray, names: Sequence[str], radius: float
) -> Iterator[tuple[float, float] | None]:
    """Each name in turn takes the first side of its pin where it covers no pin and no name."""
    centres, halves = points, np.full_like(points, radius)
    for point, name in zip(points, names, strict=False):
        letters = sum(1.6 if east_asian_width(letter) in "WF" else 1 for letter in name)
        half = np.array([letters * _LETTER_WIDTH, _LINE_HEIGHT]) / 2
        x, y = (half + radius + 0.5).round(1).tolist()
        for offset in ((0, y), (0, -y), (x, 0), (-x, 0)):
            centre = point + offset
            is_inside = (half <= centre).all() and (centre + half <= (_WIDTH, _HEIGHT)).all()
            if is_inside and (abs(centres - centre) >= halves + half).any(axis=1).all():
                centres, halves = np.vstack([centres, centre]), np.vstack([halves, half])
                yield offset
                break
        else:
            yield None
