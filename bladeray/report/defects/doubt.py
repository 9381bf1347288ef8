"""Where the model saw something strong that it could not name, mild advice is withheld."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from bladeray.inspection.reviewed import STRONG_CONFIDENCE
from bladeray.report.defects.grouping import at_one_point
from bladeray.report.defects.sightings import Sighting
from bladeray.report.rows import DefectRow

ASK_A_PERSON = "Have a person look: an unusual spot may be serious damage"

_LEAST_OVERLAP = 0.1
"""As a share of the smaller box, since a strike may be boxed as a pin hole or lie within dirt."""
_FARTHEST_M = 5.0


def is_strong(spot: DefectRow) -> bool:
    return spot.confidence >= STRONG_CONFIDENCE


def in_doubt(defect: DefectRow) -> DefectRow:
    """The severity stands, and so does advice that is already urgent."""
    defect = replace(defect, in_doubt=True)
    return replace(defect, action=ASK_A_PERSON) if defect.needs_person else defect


def at_same_place(spots: Sequence[Sighting], others: Sequence[Sighting]) -> Iterator[Sighting]:
    """Those that overlap a spot in its photo, or that another photo shows at the same point."""
    if not (spots and others):
        return
    shots = np.array([each.shot.number for each in others])
    boxes_px = np.array([each.finding.box_px for each in others])
    areas_px = np.array([np.prod(each.sides_px) for each in others])
    points_m = np.array([e.whereabouts[0] if e.whereabouts else [np.inf] * 3 for e in others])
    for spot in spots:
        box_px, same_photo = spot.finding.box_px, shots == spot.shot.number
        shared = np.minimum(boxes_px[:, 2:], box_px[2:]) - np.maximum(boxes_px[:, :2], box_px[:2])
        shares = shared.clip(min=0).prod(axis=1) / areas_px.clip(max=np.prod(spot.sides_px))
        yield from compress(others, same_photo & (shares >= _LEAST_OVERLAP))
        if spot.whereabouts:
            near = np.linalg.norm(points_m - spot.whereabouts[0], axis=1) < _FARTHEST_M
            candidates = compress(others, near & ~same_photo)
            yield from (each for each in candidates if at_one_point(spot, each))
