"""What the bank made of one view of a photo, patch by patch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bladeray.inspection.boxes import Boxes, areas, intersections
from bladeray.inspection.network_io import fitted_size
from bladeray.inspection.result import Heat
from bladeray.inspection.turbine_map import TurbineMap
from bladeray.models.card import View

Grid = NDArray[np.float32]

_OFF_BLADE_SCORE = -8.0
_SMOOTHING_PATCHES = 0.6
_SCORE_PER_LOG_ODDS = 1.5
_HEAT_LEVELS_PER_SCORE = 50
_HEAT_MARGIN_PATCHES = 3
_MOST_HEAT_CELLS = 40
_HELD_SHARE = 0.8


@dataclass(frozen=True, slots=True)
class Patches:
    scores: Grid
    """Rows x columns. Unusual above 0."""
    features: Grid
    view_px: Boxes
    """The part of the photo that was seen."""
    patch_px: Grid
    """A patch's width and height in the photo."""

    @classmethod
    def on_blade(
        cls,
        scores: Grid,
        features: Grid,
        tile_px: NDArray[np.int64] | None,
        view: View,
        turbine: TurbineMap,
    ) -> Self:
        """Drop a letterbox's padding, and smooth the scores over the patches that lie on blade."""
        view_px = np.array([0, 0, *turbine.size_px] if tile_px is None else tile_px, np.float32)
        width_px, height_px = size_px = view_px[2:] - view_px[:2]
        patches = np.array(fitted_size(width_px, height_px, view)) * len(scores) / view.input_px
        columns, rows = patches.round().clip(min=1).astype(int)
        patch_px = (size_px / (columns, rows)).astype(np.float32)
        scores, features = scores[:rows, :columns], features[:rows, :columns]
        x_px = view_px[0] + (np.arange(columns) + 0.5) * patch_px[0]
        y_px = view_px[1] + (np.arange(rows) + 0.5) * patch_px[1]
        inside = turbine.scored_at(x_px, y_px).astype(np.float32)
        total, weight = (
            cv2.GaussianBlur(each, (5, 5), _SMOOTHING_PATCHES) for each in (scores * inside, inside)
        )
        smooth = np.where(inside > 0, total / weight.clip(min=1e-6), _OFF_BLADE_SCORE)
        return cls(smooth.astype(np.float32), features, view_px, patch_px)

    def boxes_px(self, cells: NDArray[np.integer]) -> Boxes:
        """From rows of first column, first row, end column, end row."""
        boxes = cells * np.tile(self.patch_px, 2) + np.tile(self.view_px[:2], 2)
        return np.minimum(boxes, np.tile(self.view_px[2:], 2)).astype(np.float32)

    def pooled(self, box_px: Boxes) -> Grid:
        """The box's features. Its most unusual patches count most: the rest is plain blade."""
        (x0, y0), (x1, y1) = (box_px.reshape(2, 2) - self.view_px[:2]) / self.patch_px
        rows, columns = self.scores.shape
        window = np.s_[max(int(y0), 0) : max(int(y1) + 1, 0), max(int(x0), 0) : max(int(x1) + 1, 0)]
        weights = np.outer(_covered(y0, y1, rows), _covered(x0, x1, columns))[window]
        weights *= confidence_of(self.scores[window])
        # BLAS would wake threads that then spin on the networks' cores.
        return np.einsum("yx,yxc->c", weights.astype(np.float32), self.features[window])


def confidence_of(scores: Grid) -> Grid:
    return expit(scores / _SCORE_PER_LOG_ODDS)


def score_of(confidence: float) -> float:
    bounded = min(max(confidence, 1e-6), 1 - 1e-6)
    return _SCORE_PER_LOG_ODDS * float(np.log(bounded / (1 - bounded)))


def closest_view(views: Sequence[Patches], box_px: Boxes) -> Patches:
    """The tile that holds most of the box, if it holds enough; else the frame, which is first."""
    tiles_px = np.array([view.view_px for view in views[1:]], np.float32).reshape(-1, 4)
    held = intersections(box_px[None], tiles_px)[0] / areas(box_px)
    return views[1 + int(held.argmax())] if (held >= _HELD_SHARE).any() else views[0]


def heat_around(views: Sequence[Patches], box_px: Boxes) -> Heat:
    """The highest score that any view gave to each place in and near the box."""
    patch_px, frame_px = closest_view(views, box_px).patch_px, views[0].view_px
    start = np.maximum(box_px[:2] - _HEAT_MARGIN_PATCHES * patch_px, frame_px[:2])
    end = np.minimum(box_px[2:] + _HEAT_MARGIN_PATCHES * patch_px, frame_px[2:])
    cells = ((end - start) / patch_px).round().clip(1, _MOST_HEAT_CELLS).astype(int)
    x_px, y_px = (
        first + (np.arange(count) + 0.5) / count * length
        for first, count, length in zip(start, cells, end - start, strict=True)
    )
    scores = np.full(cells[::-1], _OFF_BLADE_SCORE)
    for view in views:
        left, top, right, bottom = view.view_px.tolist()
        if left <= x_px[-1] and x_px[0] <= right and top <= y_px[-1] and y_px[0] <= bottom:
            (rows, y), (columns, x) = _seen_by(view, 1, y_px), _seen_by(view, 0, x_px)
            seen = scores[rows, columns]
            np.maximum(seen, view.scores[y[:, None], x], out=seen)
    levels = (128 + _HEAT_LEVELS_PER_SCORE * scores).clip(0, 255).astype(np.uint8)
    x0, y0, x1, y1 = np.hstack([start, end]).tolist()
    return Heat((x0, y0, x1, y1), int(cells[0]), levels.tobytes())


def _seen_by(
    view: Patches, axis: int, places_px: NDArray[np.float64]
) -> tuple[slice, NDArray[np.int64]]:
    """Which of these rising places along x (0) or y (1) lie in the view, and their patches."""
    start_px, end_px = view.view_px[axis::2]
    seen = slice(places_px.searchsorted(start_px), places_px.searchsorted(end_px, "right"))
    patches = ((places_px[seen] - start_px) / view.patch_px[axis]).astype(np.int64)
    return seen, np.minimum(patches, view.scores.shape[1 - axis] - 1)


def _covered(start: float, end: float, count: int) -> NDArray[np.float64]:
    """The share of each of `count` cells that lies between `start` and `end`."""
    return np.diff(np.arange(count + 1.0).clip(start, end))
