"""Cut a real turbine out of its photo, and snap a blade or set it before another sky."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from bladeray.datasets.drawing.camera import photographed
from bladeray.datasets.drawing.layer import LABELS, UNKNOWN
from bladeray.datasets.drawing.rotor import Canvas, shatter
from bladeray.datasets.drawing.scene import BLADE, TOWER, Scene
from bladeray.datasets.drawing.shapes import Points, blurred, widened
from bladeray.datasets.texture import Field, blend

_SHORTEST_PX, _SLENDER = 70, 5


def moved(rng: Generator, scene: Scene, behind: Field, broken: bool) -> Scene:
    """Drawn breaks on real turbines keep a real one from coming to mean a sound one."""
    light = np.float32(rng.choice([1, 1, rng.uniform(0.15, 0.8)]))
    canvas = Canvas(scene.pixels * light, scene.parts.copy(), scene.labels.copy())
    if broken and (blades := _whole_blades(scene)):
        _snap(rng, canvas, blades[rng.integers(len(blades))])
    image = blend(behind, canvas.image, blurred((canvas.parts > 0).astype(np.float32), 0.7))
    return replace(scene, pixels=photographed(rng, image), parts=canvas.parts, labels=canvas.labels)


def _whole_blades(scene: Scene) -> list[tuple[np.ndarray, Points]]:
    """Each slender blade's pixels, and its root and tip."""
    count, ids = cv2.connectedComponents((scene.parts == BLADE).astype(np.uint8))
    if not len(tower := np.argwhere(scene.parts == TOWER)[::9, ::-1]):
        return []
    found = []
    for number in range(1, count):
        points = np.argwhere(ids == number)[:, ::-1].astype(np.float32)
        width_px, length_px = sorted(cv2.minAreaRect(points)[1])
        if length_px > max(_SHORTEST_PX, _SLENDER * width_px):
            along = points @ cv2.fitLine(points, cv2.DIST_L2, 0, 0.1, 0.1)[:2, 0]
            ends = points[[along.argmin(), along.argmax()]].astype(float)
            nearest = np.linalg.norm(ends[:, None] - tower, axis=2).min(axis=1)
            found.append((ids == number, ends[nearest.argsort()]))
    return found


def _snap(rng: Generator, canvas: Canvas, blade: tuple[np.ndarray, Points]) -> None:
    inside, (root, tip) = blade
    length_px, size = np.hypot(*(tip - root)), inside.shape[::-1]
    span = (tip - root) / length_px
    y, x = np.indices(inside.shape)
    along_px = (x - root[0]) * span[0] + (y - root[1]) * span[1]
    along_px -= length_px * rng.uniform(0.1, 0.6)
    if not (cut := inside & (np.abs(along_px) < 2)).any():
        return
    at, chord_px = np.argwhere(cut).mean(axis=0)[::-1], max(cut.sum() / 4, 3)
    outer, paint = inside & (along_px > 0), canvas.image[inside].mean(axis=0)
    canvas.parts[outer] = 0
    heading = np.arctan2(span[1], span[0])
    turn = (np.pi / 2 + rng.normal(0, 0.45) - heading + np.pi) % (2 * np.pi) - np.pi
    turn = np.sign(turn) * np.clip(abs(turn), 0.6, 2.8)
    fall, hangs = np.array([np.cos(heading + turn), np.sin(heading + turn)]), rng.random() < 0.8
    if hangs:
        matrix = cv2.getRotationMatrix2D(tuple(at), -np.degrees(turn), 1)
        hanging = cv2.warpAffine(outer.astype(np.uint8), matrix, size) > 0
        canvas.image[hanging] = cv2.warpAffine(canvas.image, matrix, size)[hanging]
        canvas.parts[hanging], canvas.labels[hanging] = BLADE, UNKNOWN
        near = np.hypot(x - at[0], y - at[1]) < 0.2 * length_px
        canvas.labels[widened(hanging, 3) & near] = LABELS.index("crack")
    if not hangs or rng.random() < 0.6:
        path = at + np.outer([-1, rng.uniform(1, 5)], fall if hangs else span) * chord_px
        shatter(rng, canvas, path, chord_px, paint)
