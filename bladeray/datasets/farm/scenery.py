"""What lies behind the blade: sky, fields, and turbines."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from bladeray.datasets.farm.shape import HUB_HEIGHT_M, OVERHANG_M, TIP_RADIUS_M, UP
from bladeray.datasets.texture import Field, blend, noise, sample
from bladeray.photo.pose import Pose, Vectors

_HAZE = (205, 211, 220)
_LAND_PX, _LAND_M_PER_PX = 1536, 0.8
_CROPS = (
    *[(158, 132, 104), (176, 156, 122), (134, 104, 84), (190, 172, 136), (150, 140, 100)],
    *[(104, 120, 70), (84, 108, 62), (128, 134, 84)],
)


def draw_scenery(
    pose: Pose, foot_m: Vectors, others_m: Sequence[Vectors], upwind: Vectors
) -> Field:
    """`foot_m` is where this turbine stands on the farm, and `others_m` where the rest do."""
    pixels = _sky_and_land(pose, foot_m).clip(0, 255).astype(np.uint8)
    sideways = np.cross(UP, upwind)
    for other_m in sorted(others_m, key=lambda each: -np.linalg.norm(each - foot_m)):
        top_m = other_m - foot_m + UP * HUB_HEIGHT_M
        hub_m = top_m + upwind * OVERHANG_M
        _draw_rod(pixels, pose, [other_m - foot_m, top_m], [1.9, 1.1])
        _draw_rod(pixels, pose, [top_m - upwind * 4, hub_m], [1.3, 1.3])
        for turn in other_m[0] + np.arange(3) * 2 * np.pi / 3:
            blade = (sideways * np.cos(turn) + UP * np.sin(turn)) * TIP_RADIUS_M
            _draw_rod(pixels, pose, [hub_m, hub_m + blade / 5, hub_m + blade], [0.7, 1.1, 0.15])
    top_m = UP * HUB_HEIGHT_M
    # The tower would crowd every photo, so it appears only under the nacelle, and never in front.
    if pose.project(top_m - UP * 2)[0][1] > 0 and pose.axes[2] @ upwind < 0.5:
        heights_m = np.linspace(0, HUB_HEIGHT_M, 12)
        _draw_rod(pixels, pose, [*(UP * heights_m[:, None])], [*np.linspace(1.6, 0.9, 12)])
    nacelle_m = [top_m + upwind * metres for metres in (-4.2, -3.6, 1.4, 1.6, 3.2, 3.9, 4.2)]
    _draw_rod(pixels, pose, nacelle_m, [0.8, 1.3, 1.3, 1.1, 1.1, 0.6, 0.1])
    return pixels.astype(np.float32)


def _sky_and_land(pose: Pose, foot_m: Vectors) -> Field:
    # At half size: the lens is focused on the blade.
    columns, rows = np.arange(1, pose.width_px, 2), np.arange(1, pose.height_px, 2)
    rays = pose.rays(np.stack(np.meshgrid(columns, rows), axis=-1)).astype(np.float32)
    east, north, up = np.moveaxis(rays / np.linalg.norm(rays, axis=-1, keepdims=True), -1, 0)
    x_m, y_m, height_m = (float(each) for each in pose.position_m + foot_m)
    pixels = np.empty(rays.shape, np.float32)

    hills = 0.012 + 0.006 * sample(noise(2.0), east * 150, north * 150)
    land = up < hills
    reach_m = height_m / np.maximum(-up[land], 0.004)
    x_px, y_px = x_m + east[land] * reach_m, y_m + north[land] * reach_m
    fields = sample(_land(), x_px / _LAND_M_PER_PX, y_px / _LAND_M_PER_PX)
    fields = blend(fields, (112, 116, 96), reach_m / 5000 - 0.2)
    pixels[land] = blend(fields, (172, 182, 196), 0.85 * (1 - np.exp(-reach_m / 3500)))

    rise = up[~land]
    sky = blend(_HAZE, (104, 146, 208), 1 - np.exp(-3 * rise))
    reach = 45 / (rise + 0.16)
    clouds = sample(noise(1.7), east[~land] * reach + foot_m[0], north[~land] * reach)
    pixels[~land] = blend(sky, (238, 239, 242), (clouds - 0.5) * (rise * 5).clip(max=0.7))
    return np.asarray(cv2.resize(pixels, (pose.width_px, pose.height_px)), np.float32)


@cache
def _land() -> Field:
    """Fields, hedges and trees, seen from above."""
    random = np.random.default_rng(0)
    land = np.empty((_LAND_PX, _LAND_PX, 3), np.uint8)
    plots, trees = [(0, 0, _LAND_PX, _LAND_PX)], [random.uniform(0, _LAND_PX, (1500, 2))]
    while plots:
        x0, y0, x1, y1 = plots.pop()
        share = random.uniform(0.3, 0.7)
        if max(x1 - x0, y1 - y0) < random.uniform(70, 260):
            land[y0:y1, x0:x1] = np.add(
                _CROPS[random.integers(len(_CROPS))], random.integers(-9, 9)
            )
            land[y0:y1, x0:x1:4] -= np.uint8(random.integers(14))
            cv2.rectangle(
                land, (x0, y0), (x1, y1), (168, 152, 122) if share < 0.4 else (92, 98, 66)
            )
            hedge = np.linspace(
                (x0, y0), (x1, y0) if share < 0.5 else (x0, y1), random.integers(24)
            )
            trees.append(hedge + random.normal(0, 2, hedge.shape))
        elif x1 - x0 > y1 - y0:
            cut = round(x0 + (x1 - x0) * share)
            plots += [(x0, y0, cut, y1), (cut, y0, x1, y1)]
        else:
            cut = round(y0 + (y1 - y0) * share)
            plots += [(x0, y0, x1, cut), (x0, cut, x1, y1)]
    for x, y in np.concatenate(trees).astype(int).tolist():
        cv2.circle(land, (x, y), int(random.integers(2, 6)), (48, 62 + x % 14, 42), -1)
    return land * np.tile(1 + 0.08 * noise(0.9), (3, 3))[..., None]


def _draw_rod(
    pixels: np.ndarray, pose: Pose, points_m: Sequence[Vectors], radii_m: Sequence[float]
) -> None:
    """A round, white body, as strips that darken towards one edge."""
    centres_px, depths_m = pose.project(np.array(points_m))
    ahead = depths_m > 4
    if ahead.sum() < 2:
        return
    centres_px, depths_m = centres_px[ahead], depths_m[ahead]
    along = centres_px[-1] - centres_px[0]
    across = np.array([-along[1], along[0]]) / max(float(np.hypot(*along)), 1e-6)
    reach_px = across * (np.array(radii_m)[ahead] * pose.focal_length_px / depths_m)[:, None]
    strips = int(np.clip(np.abs(reach_px).max() / 2, 2, 24))
    for start, end in pairwise(np.linspace(-1, 1, strips + 1)):
        edges = [centres_px + reach_px * start, (centres_px + reach_px * end)[::-1]]
        grey = 232 - 34 * (start + 0.4) ** 2
        corners = (np.concatenate(edges).clip(-1e5, 1e5) * 16).astype(np.int32)
        cv2.fillPoly(pixels, [corners], (grey - 2, grey, grey + 3), cv2.LINE_AA, shift=4)
