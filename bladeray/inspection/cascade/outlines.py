"""Polygons in a photo's pixels: their overlap, their distance and their union."""

from collections.abc import Sequence

import cv2
import numpy as np

from bladeray.inspection.cascade.regions import Floats, filled

MOST_POINTS = 48
_GRID_CELLS = 160


def length_px(outline: Floats) -> float:
    return float(max(cv2.minAreaRect(outline)[1]))


def gap_px(first: Floats, second: Floats) -> float:
    """Between their convex hulls, and 0 if those meet."""
    hulls = cv2.convexHull(first), cv2.convexHull(second)
    if cv2.intersectConvexConvex(*hulls)[0] > 0:
        return 0
    depths = [
        cv2.pointPolygonTest(hull, point, True)
        for hull, other in (hulls, hulls[::-1])
        for point in other[:, 0].tolist()
    ]
    return max(-max(depths), 0)


def share_inside(inner: Floats, outer: Floats) -> float:
    """Of the first's convex hull, in the second's."""
    hull = cv2.convexHull(inner)
    shared, _ = cv2.intersectConvexConvex(hull, cv2.convexHull(outer))
    return float(shared / max(cv2.contourArea(hull), 1e-6))


def union(outlines: Sequence[Floats]) -> Floats:
    """One simple outline round them all. Pieces that do not touch get their convex hull."""
    points = np.vstack(outlines)
    if len(outlines) > 1:
        origin, cell_px = (
            points.min(axis=0),
            max(float(np.ptp(points, axis=0).max()), 1) / _GRID_CELLS,
        )
        grid = (_GRID_CELLS + 1,) * 2
        covered = np.maximum.reduce([filled((each - origin) / cell_px, grid) for each in outlines])
        contours, _ = cv2.findContours(covered, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        whole = len(contours) == 1 and len(contours[0]) > 2
        traced = (contours[0][:, 0] + 0.5) * cell_px + origin if whole else None
        points = np.asarray(cv2.convexHull(points)[:, 0] if traced is None else traced, np.float32)
    return _simplified(points.astype(np.float32))


def _simplified(outline: Floats) -> Floats:
    tolerance_px, simple = 0.002 * length_px(outline) + 0.05, outline
    while len(simple) > MOST_POINTS:
        simple = np.asarray(cv2.approxPolyDP(outline, tolerance_px, True)[:, 0], np.float32)
        tolerance_px *= 1.5
    return simple if len(simple) > 2 else cv2.boxPoints(cv2.minAreaRect(outline)).astype(np.float32)
