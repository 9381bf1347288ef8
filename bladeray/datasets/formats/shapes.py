"""The shapes that labelling tools draw, each as one outline in pixels."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bladeray.photo.decode import MAX_PIXELS

Points = NDArray[np.float64]
"""Rows of x and y."""

LINE_WIDTH_PX = 4
"""Cracks are often drawn as lines, which have no width of their own."""
_ELLIPSE_POINTS = 32


def points_of(values: Any, at_least: int = 3) -> Points:
    """From pairs, or from x and y in turn."""
    try:
        points = np.array(values, np.float64).reshape(-1, 2)
    except (TypeError, ValueError):
        raise ValueError(f"expected pairs of numbers, not {values!r:.80}") from None
    if len(points) < at_least:
        raise ValueError(f"the shape has {len(points)} point(s), which enclose nothing")
    return points


def rectangle(x: Any, y: Any, width: Any, height: Any) -> Points:
    x, y, width, height = map(float, (x, y, width, height))
    if width < 0 or height < 0:
        raise ValueError("the box has a negative width or height")
    return np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]])


def between(x0: Any, y0: Any, x1: Any, y1: Any) -> Points:
    return rectangle(x0, y0, float(x1) - float(x0), float(y1) - float(y0))


def around(x: Any, y: Any, width: Any, height: Any) -> Points:
    return rectangle(x, y, width, height) - [float(width) / 2, float(height) / 2]


def ellipse(x: Any, y: Any, radius_x: Any, radius_y: Any) -> Points:
    turns = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    return np.array([x, y], np.float64) + circle * np.array([radius_x, radius_y], np.float64)


def turned(points: Points, clockwise_deg: Any, pivot: Points | None = None) -> Points:
    """By default about the middle of its box."""
    if not (angle := np.radians(float(clockwise_deg or 0))):
        return points
    if pivot is None:
        pivot = (points.min(axis=0) + points.max(axis=0)) / 2
    cos, sin = np.cos(angle), np.sin(angle)
    return pivot + (points - pivot) @ np.array([[cos, sin], [-sin, cos]])


def stroke(line: Points) -> Points:
    """A narrow band along a line. Its box is the line's own, unless that would be narrower."""
    along = np.gradient(line, axis=0)
    across = along[:, ::-1] * [1, -1] / np.linalg.norm(along, axis=1, keepdims=True).clip(min=1e-9)
    band = np.vstack([line + across * LINE_WIDTH_PX / 2, (line - across * LINE_WIDTH_PX / 2)[::-1]])
    room = (LINE_WIDTH_PX - np.ptp(line, axis=0)).clip(min=0) / 2
    return band.clip(line.min(axis=0) - room, line.max(axis=0) + room)


def joined_parts(parts: Sequence[Points]) -> Points:
    """The pieces of one object, linked there and back by lines that enclose nothing."""
    if len(parts) == 1:
        return parts[0]
    rings = [np.vstack([part, part[:1]]) for part in parts]
    return np.vstack([*rings, *(part[:1] for part in parts[-2:0:-1])])


def traced(mask: NDArray[np.bool_]) -> Points:
    """Along the outer edges of a mask's pixels. Holes are filled."""
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if not width:
        raise ValueError("the mask is empty")
    # OpenCV traces through the middles of pixels. At twice the size, those round to the edges.
    doubled = mask[y : y + height, x : x + width].astype(np.uint8).repeat(2, 0).repeat(2, 1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    parts = [(each[:, 0].astype(np.float64) + 1) // 2 for each in contours]
    parts = [part[(part != np.roll(part, 1, axis=0)).any(axis=1)] for part in parts]
    return joined_parts([part + np.array([x, y]) for part in parts])


def traced_runs(
    lengths: ArrayLike, width: int, height: int, filled: NDArray[np.bool_] | None = None
) -> Points:
    """From a run-length mask, row by row. By default, runs alternate from the background."""
    runs = np.array(lengths, np.int64, ndmin=1)
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"the mask must have 1 to {MAX_PIXELS:,} pixels, not {width} x {height}")
    if runs.ndim > 1 or ((runs < 0) | (runs > MAX_PIXELS)).any() or runs.sum() != width * height:
        raise ValueError(f"the mask's runs do not add up to its {width} x {height} pixels")
    filled = (np.arange(len(runs)) % 2 == 1 if filled is None else filled) & (runs > 0)
    if not filled.any():
        raise ValueError("the mask is empty")
    # Only the rows that hold the object are unpacked.
    ends = runs.cumsum()
    top, bottom = (ends - runs)[filled][0] // width, -(-ends[filled][-1] // width)
    inside = np.diff(ends.clip(top * width, bottom * width), prepend=top * width)
    return traced(filled.repeat(inside).reshape(-1, width)) + np.array([0, top])


def not_an_area(kind: object) -> ValueError:
    return ValueError(f"a shape of the type {kind!r} marks no area: draw a box or a polygon")
