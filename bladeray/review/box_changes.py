"""How a photo's boxes differ from those exported. Tools keep no ids, so it goes by place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bladeray.inspection.boxes import ious
from bladeray.report.verdicts import Shape
from bladeray.review.baselines import ExportedBox

_ROUNDING_PX = 1.01
"""Some formats hold whole pixels, and Pascal VOC counts them from 1."""
_MOVED_IOU, _MOVED_AND_RENAMED_IOU, _TWIN_IOU = 0.1, 0.5, 0.8


class ReturnedBox(NamedTuple):
    label: str
    shape: Shape


class BoxChange(NamedTuple):
    """With no `before` a box was added, and with no `after` it was deleted."""

    before: ExportedBox | None
    after: ReturnedBox | None


def box_changes(
    exported: Sequence[ExportedBox], returned: Sequence[ReturnedBox]
) -> list[BoxChange]:
    """CVAT holds an outline's box as a second shape, so one finding may come back as two."""
    fates: dict[int, list[ReturnedBox]] = {at: [] for at in range(len(exported))}
    others = []
    for box in returned:
        same = [at for at, each in enumerate(exported) if is_same_shape(each.shape, box.shape)]
        if same:
            at = min(same, key=lambda at: (exported[at].label != box.label, len(fates[at])))
            fates[at].append(ReturnedBox(box.label, exported[at].shape))
        elif not _is_twin(box, returned):
            others.append(box)

    def is_free(at: int, box: ReturnedBox) -> bool:
        """An outline can have been edited while its twin was left alone."""
        has_twin = exported[at].shape.outline_px and box.shape.outline_px and len(fates[at]) == 1
        return not fates[at] or bool(
            has_twin and _overlap(exported[at], box) >= _MOVED_AND_RENAMED_IOU
        )

    pairs = [
        (each.label != box.label, -overlap, at, number)
        for at, each in enumerate(exported)
        for number, box in enumerate(others)
        if (overlap := _overlap(each, box))
        >= (_MOVED_IOU if each.label == box.label else _MOVED_AND_RENAMED_IOU)
    ]
    added = dict(enumerate(others))
    for *_, at, number in sorted(pairs):
        if number in added and is_free(at, added[number]):
            fates[at].append(added.pop(number))

    changes = []
    for before, afters in zip(exported, fates.values(), strict=True):
        differing = [each for each in afters if each != (before.label, before.shape)]
        if differing or not afters:
            changes.append(BoxChange(before, differing[-1] if differing else None))
    return changes + [BoxChange(None, box) for box in added.values()]


def is_same_shape(exported: Shape, returned: Shape) -> bool:
    """A format without outlines gives back the box, or the outline's own."""
    own_px = np.reshape(exported.outline_px or exported.box_px, (-1, 2))
    if returned.outline_px is None:
        boxes_px = np.array([exported.box_px, (*own_px.min(axis=0), *own_px.max(axis=0))])
        return bool((abs(boxes_px - returned.box_px) <= _ROUNDING_PX).all(axis=1).any())
    gaps_px = abs(own_px[:, None] - np.array(returned.outline_px)).max(axis=2)
    return bool(max(gaps_px.min(axis=0).max(), gaps_px.min(axis=1).max()) <= _ROUNDING_PX)


def _is_twin(box: ReturnedBox, returned: Sequence[ReturnedBox]) -> bool:
    outlines = (each for each in returned if each.shape.outline_px and each.label == box.label)
    return not box.shape.outline_px and any(_overlap(x, box) >= _TWIN_IOU for x in outlines)


def _overlap(first: ExportedBox | ReturnedBox, second: ReturnedBox) -> float:
    boxes_px = np.array([[first.shape.box_px], [second.shape.box_px]], np.float32)
    return float(ious(*boxes_px).item())
