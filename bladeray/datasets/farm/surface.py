"""The blade itself: paint, weathering and defects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from bladeray.datasets.farm.marks import MARK_LABELS, PaintedMark, mark_of
from bladeray.datasets.farm.shape import BladeSide
from bladeray.datasets.farm.truth import DrawnDefect
from bladeray.datasets.texture import Field, blend, noise, sample
from bladeray.inspection.result import Box
from bladeray.photo.pose import Pose, Vectors

_COLOURS = {"oil_leakage": (24, 22, 22), "pin_hole": (36, 32, 30), "dirt": (104, 92, 72)}
_STAMP_PX = 128
_SMALLEST_SHARE_IN_VIEW = 0.25


@dataclass(frozen=True)
class Light:
    sun: Vectors
    strength: float


def paint_blade(
    pixels: Field,
    pose: Pose,
    side: BladeSide,
    defects: Sequence[DrawnDefect],
    light: Light,
    seed: int,
) -> Box | None:
    """Paint over the scenery, and return the blade's box."""
    rows, columns = _pixels_near(pose, side)
    rays = pose.rays(np.stack([columns, rows], axis=-1) + 0.5)
    depth_m, radius_m, angle, clearance_m = side.hit(pose.position_m, rays)
    cover = clearance_m * pose.focal_length_px / depth_m + 0.5
    if not (cover > 0.5).any():
        return None
    width_m, thickness_m = side.half_sizes_m(radius_m)
    across = np.sin(angle)
    colour = _weathered_paint(radius_m, angle * (width_m + thickness_m) / 2, across, seed)
    for defect in defects:
        if defect.label in MARK_LABELS:
            # Smoke and stains fade out beyond the measured size.
            near = np.flatnonzero(np.abs(radius_m - defect.radius_m) < defect.length_m)
            if len(near):
                aside_m = across[near] * width_m[near] - _middle_m(defect, width_m[near])
                offsets_m = np.stack([radius_m[near] - defect.radius_m, aside_m])
                m_per_px = float(np.median(depth_m[near])) / pose.focal_length_px
                colour[near] = _with_mark(colour[near], defect, offsets_m, m_per_px)
            continue
        near = np.flatnonzero(np.abs(radius_m - defect.radius_m) < defect.length_m / 2)
        x = (across[near] - defect.across) / _half_across(defect, side)
        y = (radius_m[near] - defect.radius_m) / (defect.length_m / 2)
        stamp = _stamp(defect.label, defect.seed)
        opacity = sample(stamp, (x + 1) * _STAMP_PX / 2, (y + 1) * _STAMP_PX / 2) * (np.abs(x) < 1)
        colour[near] = blend(colour[near], _COLOURS[defect.label], opacity)

    normals = np.stack([across * thickness_m, np.cos(angle) * width_m], axis=-1)
    sunlit = normals @ (side.axes[1:] @ light.sun) / np.linalg.norm(normals, axis=-1)
    shade = 0.76 + 0.24 * light.strength * sunlit.clip(min=-0.3) - 0.14 * across**6
    colour *= shade.astype(np.float32)[:, None]
    pixels[rows, columns] = blend(pixels[rows, columns], colour, cover)
    x_px, y_px = columns[cover > 0.5], rows[cover > 0.5]
    return float(x_px.min()), float(y_px.min()), float(x_px.max() + 1), float(y_px.max() + 1)


def points_in_view(pose: Pose, side: BladeSide, defect: DrawnDefect) -> Vectors:
    """The pixels at which the photo shows a defect. There are none if that is only a sliver."""
    if defect.label in MARK_LABELS:
        mark = mark_of(defect.label, defect.seed)
        along_m, aside_m = _metres_per_px(defect, mark) @ (mark.visible_px - mark.centre_px).T
        radius_m = defect.radius_m + along_m
        half_width_m = side.half_sizes_m(radius_m)[0]
        across = (_middle_m(defect, half_width_m) + aside_m) / half_width_m
    else:
        y, x = (np.argwhere(_stamp(defect.label, defect.seed) > 0.1) * 2 / (_STAMP_PX - 1) - 1).T
        radius_m = defect.radius_m + y * defect.length_m / 2
        across = defect.across + x * _half_across(defect, side)
    points_px, _ = pose.project(side.surface_m(radius_m, across))
    seen = ((points_px >= 0) & (points_px <= (pose.width_px, pose.height_px))).all(axis=1)
    return points_px[seen & (seen.mean() >= _SMALLEST_SHARE_IN_VIEW)]


def _with_mark(
    colour: Field, defect: DrawnDefect, offsets_m: Vectors, photo_m_per_px: float
) -> Field:
    """`offsets_m` has two rows: from the defect's middle along the blade, and across it."""
    mark = mark_of(defect.label, defect.seed)
    at_px = np.linalg.solve(_metres_per_px(defect, mark), offsets_m).T + mark.centre_px
    # Sampling a finer picture than the photo without blurring would break thin lines into dots.
    shrink = photo_m_per_px * mark.size_px[0] / defect.length_m
    rgba = np.asarray(cv2.GaussianBlur(mark.rgba, (0, 0), max(0.35 * shrink, 0.1)), np.float32)
    inside = ((at_px >= 0) & (at_px <= np.subtract(rgba.shape[1::-1], 1))).all(axis=1)
    over = sample(rgba, at_px[:, 0], at_px[:, 1])
    over[~inside] = 0
    return colour * (1 - over[:, 3:]) + 255 * over[:, :3]


def _metres_per_px(defect: DrawnDefect, mark: PaintedMark) -> Vectors:
    """The matrix from a step in the mark's picture to one along the blade and across it."""
    cos, sin = np.cos(np.radians(defect.turn_deg)), np.sin(np.radians(defect.turn_deg))
    return np.array([[cos, -sin], [sin, cos]]) * (defect.length_m, defect.width_m) / mark.size_px


def _middle_m(defect: DrawnDefect, half_width_m: Vectors) -> Vectors:
    """How far a mark's axis is from the side's. With `across` at 1, it follows the edge."""
    return defect.across * (half_width_m - defect.reach_m[1])


def _half_across(defect: DrawnDefect, side: BladeSide) -> float:
    return float(defect.width_m / 2 / side.half_sizes_m(defect.radius_m)[0])


def _pixels_near(pose: Pose, side: BladeSide) -> tuple[np.ndarray, ...]:
    rings_px, depths_m = pose.project(side.outline_m())
    near = np.zeros((pose.height_px, pose.width_px), np.uint8)
    for ring in np.flatnonzero(np.minimum(depths_m[:-1], depths_m[1:]).min(axis=1) > 2):
        hull = cv2.convexHull(rings_px[ring : ring + 2].reshape(-1, 2).astype(np.int32))
        cv2.fillConvexPoly(near, hull, (1,))
    return np.nonzero(cv2.dilate(near, np.ones((9, 9), np.uint8)))


def _weathered_paint(radius_m: Vectors, around_m: Vectors, across: Vectors, seed: int) -> Field:
    """White, with the faint runs that rain and the rotor's spin leave on every blade."""
    x_m, y_m = around_m + seed % 97 * 0.31, radius_m + seed % 89 * 1.7
    patches = sample(noise(1.5), x_m * 40, y_m * 9)
    sway_m = 0.03 * sample(noise(2.0), x_m * 90, y_m * 70)
    runs = sample(noise(0.6), (x_m + sway_m + 0.1 * y_m) * 42, y_m * 3.1)
    colour = blend((246, 247, 248), (170, 162, 146), 0.1 + 0.06 * patches)
    colour = blend(colour, (112, 106, 96), (runs - 0.9).clip(0, 1) * (0.2 + 0.1 * patches))
    return blend(colour, (120, 112, 100), 0.3 * across.clip(min=0) ** 8)


@lru_cache(maxsize=256)
def _stamp(label: str, seed: int) -> Field:
    """A defect's opacity, root at the top, touching all four sides."""
    y, x = np.mgrid[-1 : 1 : _STAMP_PX * 1j, -1 : 1 : _STAMP_PX * 1j]
    x0, y0 = np.random.default_rng(seed).uniform(0, 512, 2)
    lumps = sample(noise(1.8), x0 + x * 50, y0 + y * 80)
    runs = sample(noise(1.0), x0 + x * 14, y0 + y * 2.5)
    if label == "pin_hole":
        opacity = (0.85 + 0.06 * lumps - np.hypot(x, y)) * 6
    elif label == "dirt":
        fade = ((0.85 + 0.08 * lumps - np.hypot(x, y)) * 4).clip(0, 1)
        opacity = fade * (0.42 + 0.2 * runs + 0.1 * lumps).clip(0.15, 0.8)
    else:
        # Flung outwards, oil runs down one edge and spreads over the tip.
        reach = 0.1 + 0.85 * (y + 1) + 0.3 * lumps + 0.15 * runs
        pool = (reach - (1 - x)) * 6
        film = (0.3 + 0.15 * runs) * (reach + 0.9 - (1 - x)).clip(0, 1)
        opacity = np.maximum(pool, film) * ((1 + y) * 5).clip(max=1)
    left, top, width, height = cv2.boundingRect((opacity > 0.1).astype(np.uint8))
    tight = opacity[top : top + height, left : left + width].clip(0, 0.96).astype(np.float32)
    return np.asarray(cv2.resize(tight, (_STAMP_PX, _STAMP_PX)), np.float32)
