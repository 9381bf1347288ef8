"""The public photos as scenes."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from bladeray.datasets.drawing.layer import LABELS, UNKNOWN
from bladeray.datasets.drawing.scene import BACKGROUND, BLADE, TOWER, Scene
from bladeray.datasets.drawing.shapes import widened
from bladeray.datasets.formats.masks import read_mask
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto, files_below, read_pixels
from bladeray.inspection.blade_finder import BladeFinder
from bladeray.models.folder import read_model

LEFT_OUT = "park"
"""The folder of `no-blade` that nothing learns from, so that it can be scored."""
_PIN_HOLE_RADIUS_PX = 4


def no_blade_photos(data: Path) -> list[np.ndarray]:
    return [read_pixels(x) for x in files_below(data / "no-blade") if x.parent.name != LEFT_OUT]


def masked_scenes(data: Path) -> Iterator[Scene]:
    for photo in read_dataset(data / "masks").photos:
        parts = read_mask(photo.mask_path)
        yield Scene(read_pixels(photo.path), parts, np.zeros_like(parts))


def fleet_scenes(data: Path) -> Iterator[Scene]:
    finder = BladeFinder(read_model("blade-mask"), "cpu", None)
    for photo in read_dataset(data / "fleet").split("train"):
        yield fleet_scene(photo, finder.probabilities([finder.prepare(photo.open())])[0])


def fleet_scene(photo: LabelledPhoto, probabilities: np.ndarray) -> Scene:
    """Its parts are model-labelled, from a blade mask's `probabilities` and the defect boxes."""
    pixels = _without_speckle(read_pixels(photo.path))
    size = pixels.shape[1::-1]
    background, _, tower = (cv2.resize(each.astype(np.float32), size) for each in probabilities)
    parts = np.select([background > 0.7, tower > 0.8], [BACKGROUND, TOWER], UNKNOWN)
    labels = np.zeros(parts.shape, np.uint8)
    boxed = zip(photo.labels, photo.boxes_px(*size).round().astype(int), strict=True)
    for label, (x0, y0, x1, y1) in sorted(boxed, key=lambda each: each[0].name):
        box = np.s_[y0:y1, x0:x1]
        # Only a box makes a blade certain: the mask takes some skies and towers for blade.
        parts[box][background[box] < 0.5] = BLADE
        if label.name == "oil_leakage":
            # The mask takes a black tip for background.
            parts[box][(parts[box] == BACKGROUND) & (background[box] < 0.97)] = UNKNOWN
            labels[box][widened(background < 0.8, 9)[box]] = LABELS.index(label.name)
        elif label.name == "pin_hole":
            labels[box] = UNKNOWN
            centre = ((x0 + x1) // 2, (y0 + y1) // 2)
            cv2.circle(labels, centre, _PIN_HOLE_RADIUS_PX, (LABELS.index(label.name),), -1)
    dirty = any(label.name == "dirt" for label in photo.labels)
    return Scene(pixels, parts.astype(np.uint8), labels, dirty or None)


def backgrounds_in(scene: Scene) -> Iterator[np.ndarray]:
    """The strips to the left and right of the turbine, where they are wide enough."""
    turbine = (scene.parts == BLADE).any(axis=0) | ((scene.parts != BACKGROUND).mean(axis=0) > 0.04)
    columns = np.flatnonzero(turbine)
    if len(columns):
        for strip in (
            scene.pixels[:, : max(columns[0] - 12, 0)],
            scene.pixels[:, columns[-1] + 12 :],
        ):
            if strip.shape[1] > 230 and (strip.max(axis=2) < 8).mean() < 0.01:
                yield np.ascontiguousarray(strip)


def _without_speckle(pixels: np.ndarray) -> np.ndarray:
    """Some copies were sprinkled with black and white dots, which would pass for pitting."""
    median = cv2.medianBlur(pixels, 3)
    odd = cv2.absdiff(pixels, median).min(axis=2) > 60
    return np.where(widened(odd, 1)[..., None], median, pixels) if odd.mean() > 0.001 else pixels
