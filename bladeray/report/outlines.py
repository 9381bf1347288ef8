"""Measuring a finding's outline, and preparing it for drawing."""

import cv2
import numpy as np

from bladeray.inspection.result import Box, Outline

_GAP_CELLS, _MOST_CELLS = 4, 512


def area_px(outline_px: Outline) -> float:
    x, y = (np.array(outline_px, float) - outline_px[0]).T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2


def length_and_width_px(outline_px: Outline) -> tuple[float, float]:
    """The length is the distance between its two farthest points.

    The width is that of the narrowest strip that holds it. A bent crack fills little of any
    strip, so the width is at most that of an ellipse with the same length and area.
    """
    points = np.array(outline_px, float)
    chords = (points[:, None] - points)[np.triu_indices(len(points), 1)]
    lengths = np.hypot(*chords.T)
    if not (length := float(lengths.max(initial=0))):
        return 0.0, 0.0
    # The narrowest strip runs along a side of the convex hull.
    corners = cv2.convexHull(points.astype(np.float32), returnPoints=False)
    hull = points[corners.ravel().astype(np.intp)]
    sides = np.vstack([hull - np.roll(hull, 1, axis=0), chords[lengths.argmax()]])
    angles = np.arctan2(sides[:, 1], sides[:, 0])
    strip = np.ptp(points @ [-np.sin(angles), np.cos(angles)], axis=0).min()
    return length, min(float(strip), 4 * area_px(outline_px) / (np.pi * length))


def line_around(box_px: Box, outline_px: Outline | None, gap_px: float) -> Outline:
    """What is drawn round a finding: its outline or else its box, moved out to hide none of it."""
    if outline_px:
        return standing_off(outline_px, gap_px)
    x0, y0, x1, y1 = np.add(box_px, (-gap_px, -gap_px, gap_px, gap_px)).round(1).tolist()
    return (x0, y0), (x1, y0), (x1, y1), (x0, y1)


def standing_off(outline_px: Outline, gap_px: float) -> Outline:
    """An outline about `gap_px` outside this one, since a line drawn on a crack would hide it."""
    points = np.array(outline_px, float)
    cell_px = max(gap_px / _GAP_CELLS, float(np.ptp(points, axis=0).max()) / _MOST_CELLS)
    gap = max(round(gap_px / cell_px), 2)
    origin_px = points.min(axis=0) - (gap + 2) * cell_px
    cells = ((points - origin_px) / cell_px).round().astype(np.int32)
    canvas = np.zeros(cells.max(axis=0)[::-1] + gap + 3, np.uint8)
    cv2.polylines(canvas, [cells], True, (1,), 2 * gap)
    contours, _ = cv2.findContours(canvas, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = cv2.approxPolyDP(contours[0], 0.9, closed=True).reshape(-1, 2)
    return tuple((x, y) for x, y in (corners * cell_px + origin_px).round(1).tolist())
