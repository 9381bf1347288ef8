"""Choose the few regions, out of all that the maps suggest, which the classifier will see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from bladeray.inspection.boxes import areas, intersections
from bladeray.inspection.cascade.outlines import share_inside
from bladeray.inspection.cascade.overview import Leak, Overview
from bladeray.inspection.cascade.regions import Floats, HeatMap, Region, damage_log_odds, regions_in
from bladeray.inspection.result import STRUCTURAL
from bladeray.inspection.turbine_map import CellMask
from bladeray.models.cascade.folder import CascadeArchitecture

OIL, SMALL_BY_NATURE = "oil_leakage", "pin_hole"
MOST_CANDIDATES = 12
_MOST_FROM_FRAME = 5
_SAME_IOU = 0.4
_INSIDE_SHARE = 0.8
_MOST_INSIDE_ONE = 2
"""So that the pieces of one large defect cannot crowd out all others."""


@dataclass(frozen=True)
class Candidate:
    region: Region
    in_frame: Floats
    """The labels' probabilities in the whole frame's map."""
    close_up: Floats
    """The same at the proposer's level that saw most damage there."""
    on_tower: float
    """The probability that it lies on the tower, hub or nacelle."""


@dataclass(frozen=True)
class Proposals:
    candidates: Sequence[Candidate] = ()
    unjudged: Sequence[Region] = ()
    """The proposer's regions that there was no room for."""
    dirt: Region | None = None
    leaks: Sequence[Leak] = ()
    """As the frame network outlines them, which alone sees the whole of one."""

    @property
    def regions(self) -> list[Region]:
        """All that need an embedding."""
        return [*(each.region for each in self.candidates), *filter(None, [self.dirt])]


def label_groups(architecture: CascadeArchitecture) -> list[list[int]]:
    """The labels that form regions together. The first group is the frame network's too."""
    ids = range(1, len(architecture.labels))
    apart = [x for x in ids if architecture.labels[x] == SMALL_BY_NATURE]
    return [[x for x in ids if x not in apart], apart]


def propose(
    overview: Overview, levels: Sequence[HeatMap], architecture: CascadeArchitecture
) -> Proposals:
    if not levels:
        return Proposals()
    frame, blade, size_px = overview.damage, overview.near_blade, overview.turbine.size_px
    groups = label_groups(architecture)
    known = [each for each in groups[0] if each < len(frame.probabilities)]
    large = [*regions_in(frame, known, blade, edge=0.25, peak=0.35)][:_MOST_FROM_FRAME]
    large += _within_milder(frame, large, blade, architecture.labels)
    small = []
    marked = blade.astype(np.uint8)
    for level in levels:
        cells = np.divide(size_px, level.cell_px).round().astype(int).clip(min=1)
        where = np.zeros(level.probabilities.shape[1:], bool)
        where[: cells[1], : cells[0]] = cv2.resize(marked, cells.tolist())
        small += [region for group in groups for region in regions_in(level, group, where)]
    small.sort(key=_promise, reverse=True)
    chosen, spare = [*large], []
    boxes = np.array([each.box_px for each in (*large, *small)], np.float32).reshape(-1, 4)
    shared, sizes = intersections(boxes, boxes), areas(boxes).clip(min=1)
    same = shared > _SAME_IOU * (sizes[:, None] + sizes - shared)
    inside = shared > _INSIDE_SHARE * sizes[:, None]
    rows = [*range(len(large))]
    for row, region in enumerate(small, len(large)):
        crowding = (inside[rows, x].sum() > _MOST_INSIDE_ONE for x in rows if inside[row, x])
        if len(chosen) >= MOST_CANDIDATES or same[row, rows].any() or any(crowding):
            spare.append(region)
        else:
            chosen.append(region)
            rows.append(row)
    candidates = [
        Candidate(
            region,
            frame.over(region),
            min((each.over(region) for each in levels), key=lambda each: each[0]),
            float(overview.parts.over(region)[2]),
        )
        for region in chosen
    ]
    leaks = [*overview.leaks(architecture.labels.index(OIL))]
    return Proposals(candidates, spare, overview.dirty_region(), leaks)


def _within_milder(
    frame: HeatMap, large: Sequence[Region], blade: CellMask, labels: Sequence[str]
) -> list[Region]:
    """A strike or a crack amid lost paint is in one region with it, and would take its name."""
    mild = [each.outline_px for each in large if labels[each.label_id] not in STRUCTURAL]
    regions = regions_in(frame, [*map(labels.index, STRUCTURAL)], blade, edge=0.25, peak=0.35)
    inside = (x for x in regions if any(share_inside(x.outline_px, y) > 0.5 for y in mild))
    return [*islice(inside, _MOST_INSIDE_ONE)] if mild else []


def _promise(region: Region) -> float:
    return damage_log_odds(region.probabilities) + 0.5 * math.log(min(region.cells, 200))
