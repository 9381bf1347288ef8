"""A picture with its labels, which can be flipped, blended and set beside others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.boxes import Boxes, areas

CELL_PX = 32
"""The coarsest feature map's grid, on which samples meet and are marked as checked."""
_LEAST_SIDE_PX = 3
_LEAST_VISIBLE_SHARE = 0.4
_RECOGNISABLE_AREA_PX = 48 * 48


@dataclass(frozen=True, slots=True)
class Sample:
    pixels: NDArray[np.uint8]
    boxes_px: Boxes
    class_ids: NDArray[np.int64]
    checked: NDArray[np.bool_]
    """Rows x columns x classes, by cell: where the absence of a box means that nothing is there."""

    def keeping_visible(self, visible_shares: NDArray[np.float32]) -> "Sample":
        """Drop the remnants of cut boxes. They teach nothing, neither as objects nor background."""
        sides = self.boxes_px[:, 2:] - self.boxes_px[:, :2]
        recognisable = areas(self.boxes_px) >= _RECOGNISABLE_AREA_PX
        kept = (visible_shares >= _LEAST_VISIBLE_SHARE) | recognisable
        kept &= (sides >= _LEAST_SIDE_PX).all(axis=1)
        checked, remnants = self.checked.copy(), ~kept & (visible_shares > 0)
        for box, class_id in zip(self.boxes_px[remnants], self.class_ids[remnants], strict=True):
            x0, y0, x1, y1 = (box // CELL_PX).astype(int)
            checked[y0 : y1 + 1, x0 : x1 + 1, class_id] = False
        return Sample(self.pixels, self.boxes_px[kept], self.class_ids[kept], checked)

    def flipped(self, axis: int) -> "Sample":
        """Upside down for axis 0, mirrored for axis 1."""
        boxes, near, far = self.boxes_px.copy(), 1 - axis, 3 - axis
        boxes[:, [near, far]] = self.pixels.shape[axis] - self.boxes_px[:, [far, near]]
        pixels, checked = np.flip(self.pixels, axis), np.flip(self.checked, axis)
        return Sample(pixels, boxes, self.class_ids, checked)

    def blended(self, other: "Sample", weight: float) -> "Sample":
        return Sample(
            pixels=(self.pixels * weight + other.pixels * (1 - weight)).astype(np.uint8),
            boxes_px=np.concatenate([self.boxes_px, other.boxes_px]),
            class_ids=np.concatenate([self.class_ids, other.class_ids]),
            checked=self.checked & other.checked,
        )


def side_by_side(samples: Sequence[Sample], axis: int) -> Sample:
    """Stacked downwards for axis 0, or across for axis 1."""
    if len(samples) == 1:
        return samples[0]
    starts_px = np.cumsum([0, *(sample.pixels.shape[axis] for sample in samples[:-1])])
    direction = np.array([axis, 1 - axis] * 2, np.float32)
    boxes = [x.boxes_px + direction * int(at) for x, at in zip(samples, starts_px, strict=True)]
    return Sample(
        np.concatenate([sample.pixels for sample in samples], axis),
        np.concatenate(boxes),
        np.concatenate([sample.class_ids for sample in samples]),
        np.concatenate([sample.checked for sample in samples], axis),
    )
