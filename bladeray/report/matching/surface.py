"""Which part of a photo is blade. The background moves between photos, and must not be matched."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.boxes import ious
from bladeray.inspection.result import Box, Finding, Inspection
from bladeray.photo.decode import Pixels

Mask = NDArray[np.uint8]
"""1 for blade, on a grid that is stretched over the photo."""

_GRID_PX = 256
_WHOLE_BLADE_IOU = 0.7
_SEEDS = 6


def blade_mask(pixels: Pixels, inspection: Inspection) -> Mask:
    """From the model's outlines of the blades, or else from the colour of their paint."""
    frame = (0.0, 0.0, float(inspection.width_px), float(inspection.height_px))
    scale = min(_GRID_PX / max(frame), 1)
    width, height = (max(round(side * scale), 1) for side in frame[2:])
    mask = np.zeros((height, width), np.uint8)
    blades_px = np.array(inspection.blades_px or [frame], np.float32)
    local = [each for each in inspection.findings if each.outline_px or _is_local(each, blades_px)]
    for outline_px in inspection.blade_outlines_px:
        _fill(mask, np.array(outline_px) * scale)
    # A model's outline can miss a blade that fills the photo, and the findings then lie outside it.
    boxes = np.array([each.box_px for each in local]).reshape(-1, 4) * scale
    seeds = [box for box in boxes if mask[_cells(box)].sum() <= 0.1 * mask[_cells(box)].size]
    within = np.ones_like(mask)
    if not inspection.blade_outlines_px:
        seeds = [*(np.array(_middle(box)) * scale for box in blades_px.tolist()), *seeds]
        within[:] = 0
        for box_px in blades_px.tolist():
            _fill(within, corners_of(box_px) * scale)
    if seeds:
        small = np.asarray(cv2.resize(pixels, (width, height)), np.uint8)
        mask |= _painted(small, within, seeds[:_SEEDS])
    for finding in local:
        _fill(mask, np.array(finding.outline_px or corners_of(finding.box_px)) * scale)
    return mask


def corners_of(box_px: Box) -> NDArray[np.float64]:
    x0, y0, x1, y1 = box_px
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)


def unlike_paint(colours: Pixels, sample: Pixels) -> NDArray[np.bool_]:
    """The pixels whose tint or brightness is not that of the paint in `sample`."""
    sample = sample.reshape(-1, 3)
    # Paint is paler than the defects on it and than most ground.
    paint = sample[np.argsort(sample.min(axis=1))[len(sample) * 7 // 10]].astype(np.float32)
    colour = cv2.blur(colours, (3, 3)).astype(np.float32)
    brightness = (colour @ paint / max(float(paint @ paint), 1))[..., None]
    tint = cv2.absdiff(colour, brightness * paint) @ np.ones(3, np.float32)
    return np.asarray((tint > 24) | (np.abs(brightness[..., 0] - 1) > 0.35))


def _painted(small: Pixels, within: Mask, seeds: Sequence[np.ndarray]) -> Mask:
    """Around each seed's box, all that has the palest colour there, and what that encloses."""
    painted = np.zeros_like(within)
    for at in map(_cells, seeds):
        if not small[at].size or painted[at].mean() > 0.5:
            continue
        alike = within * ~unlike_paint(small, small[at])
        solid = cv2.morphologyEx(alike, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        parts = np.asarray(cv2.connectedComponents(solid)[1], np.intp)
        sizes = np.bincount(parts[at].ravel(), minlength=2)[1:]
        if sizes.any():
            part = (parts == 1 + sizes.argmax()).astype(np.uint8)
            borders, _ = cv2.findContours(part, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            cv2.fillPoly(painted, borders, (1,))
    return painted


def _cells(box: np.ndarray) -> tuple[slice, slice]:
    """With a margin, so that even a speck has paint around it."""
    x0, y0, x1, y1 = np.add(box, (-2, -2, 3, 3)).clip(0).astype(int).tolist()
    return slice(y0, y1), slice(x0, x1)


def _is_local(finding: Finding, blades_px: NDArray[np.float32]) -> bool:
    return bool(ious(np.array([finding.box_px], np.float32), blades_px).max() < _WHOLE_BLADE_IOU)


def _middle(box_px: Box) -> Box:
    """A blade crosses the middle of its box at any slant."""
    x0, y0, x1, y1 = box_px
    dx, dy = 0.45 * (x1 - x0), 0.45 * (y1 - y0)
    return x0 + dx, y0 + dy, x1 - dx, y1 - dy


def _fill(mask: Mask, polygon: np.ndarray) -> None:
    cv2.fillPoly(mask, [np.floor(polygon).astype(np.int32)], (1,))
