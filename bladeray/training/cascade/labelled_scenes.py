"""Cut a user's labelled photos into scenes, at the scales at which the proposer will see them."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.drawing.layer import UNKNOWN
from bladeray.datasets.drawing.scene import BLADE, Scene
from bladeray.datasets.labels import Label, LabelledPhoto, naming
from bladeray.inspection.boxes import Boxes, intersections
from bladeray.inspection.cascade.outlines import share_inside
from bladeray.inspection.cascade.pipeline import CascadeInspector
from bladeray.inspection.cascade.regions import Floats, filled
from bladeray.inspection.network_io import resized
from bladeray.inspection.result import Finding
from bladeray.inspection.tiling import place_tiles
from bladeray.models.cascade.folder import TILE_PX

_SCENE_PX, _LARGEST_LABEL_PX, _SMALLEST_LABEL_PX = 384, 280, 14
_INSIDE_SHARE = 0.7


def labelled_scenes(
    photo: LabelledPhoto,
    inspector: CascadeInspector,
    labels: Sequence[str],
    most_sound: int,
    rng: Generator,
) -> Iterator[Scene]:
    """Round each label at each level that shows it, round false alarms, and along the blade."""
    with naming(photo.path):
        frame = inspector.prepare(photo.open())
    (overview,) = inspector.overviews([frame])
    (inspection,) = inspector.inspect_seen([frame], [overview])
    boxes_px, sides_px = photo.boxes_px(*frame.size_px), [*frame.levels]
    longest_px = (boxes_px[:, 2:] - boxes_px[:, :2]).max(axis=1, initial=0)
    found_px = _false_alarms_px(photo, inspection.findings, boxes_px)
    finest, found_levels = (_finest_levels(each, sides_px) for each in (boxes_px, found_px))
    for number, (side_px, image) in enumerate(frame.levels.items()):
        scale = TILE_PX / side_px
        width_px, height_px = (max(round(each * scale), 1) for each in frame.size_px)
        size_px = width_px, height_px
        marks = _label_map(photo, inspection.findings, labels, frame.size_px, size_px)
        blade = (cv2.resize(overview.turbine.blade.astype(np.uint8), size_px) > 0) | (marks > 0)
        pixels = resized(image, width_px, height_px)
        # Unless a coarser level is shown the label too, it marks all that lies around it.
        coarser = (finest < number) & (longest_px * scale > _SMALLEST_LABEL_PX)
        own_px = boxes_px[(finest == number) | coarser] * scale
        tiles_px = place_tiles(overview.turbine.blade, size_px, _SCENE_PX, margin_cells=0)
        sound_px = rng.permutation(tiles_px)[: -(-most_sound // 2 ** (number + 1))]
        alarms_px = found_px[found_levels == number] * scale
        for box_px in (*own_px, *alarms_px, *sound_px):
            farthest_px = np.subtract(size_px, _SCENE_PX).clip(min=0)
            x0, y0 = ((box_px[:2] + box_px[2:] - _SCENE_PX) / 2).clip(0, farthest_px).astype(int)
            window = np.s_[y0 : y0 + _SCENE_PX, x0 : x0 + _SCENE_PX]
            parts = (BLADE * blade[window]).astype(np.uint8)
            yield Scene(pixels[window].copy(), parts, marks[window].copy())


def _finest_levels(boxes_px: Boxes, sides_px: Sequence[int]) -> NDArray[np.int64]:
    longest_px = (boxes_px[:, 2:] - boxes_px[:, :2]).max(axis=1, initial=0)
    return (longest_px[:, None] * TILE_PX / sides_px[:-1] > _LARGEST_LABEL_PX).sum(axis=1)


def _false_alarms_px(photo: LabelledPhoto, findings: Sequence[Finding], boxes_px: Boxes) -> Boxes:
    """Tiles taken at random would seldom hold one."""
    checked = [x.box_px for x in findings if x.outline_px and x.label in photo.checked_classes]
    found_px = np.array(checked, np.float32).reshape(-1, 4)
    return found_px[~intersections(found_px, boxes_px).any(axis=1)]


def _label_map(
    photo: LabelledPhoto,
    findings: Sequence[Finding],
    labels: Sequence[str],
    photo_px: tuple[int, int],
    size_px: tuple[int, int],
) -> NDArray[np.uint8]:
    marks, shape = np.zeros(size_px[::-1], np.uint8), size_px[::-1]
    seen = [
        (each.label, (np.array(each.outline_px) / photo_px * size_px).astype(np.float32))
        for each in findings
        if each.outline_px
    ]
    for name, outline in seen:
        if name not in photo.checked_classes:  # Nobody looked for it, so it may well be there.
            marks[filled(outline, shape) > 0] = UNKNOWN
    for label in sorted(photo.labels, key=lambda each: -np.prod(np.ptp(each.outline, axis=0))):
        outline = (label.outline * size_px).astype(np.float32)
        marks[filled(outline, shape) > 0] = UNKNOWN
        marks[filled(_damage_in(label, outline, seen), shape) > 0] = labels.index(label.name)
    return marks


def _damage_in(label: Label, outline: Floats, seen: Sequence[tuple[str, Floats]]) -> Floats:
    """A box's corners are rarely damage: take the model's outline if it fits, or an ellipse."""
    if not label.is_box:
        return outline
    start, end = outline.min(axis=0), outline.max(axis=0)
    for _, found in seen:
        spans = (np.ptp(found, axis=0) > 0.5 * (end - start)).all()
        if spans and share_inside(found, outline) > _INSIDE_SHARE:
            return found
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    return ((start + end + circle * (end - start)) / 2).astype(np.float32)
