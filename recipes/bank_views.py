"""What the bank learns from: ViT tokens of ordinary blades, and of the same with drawn damage."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator

from bladeray.datasets.formats.masks import BLADE_VALUE, read_mask
from bladeray.datasets.groups import source_name
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import LabelledPhoto
from bladeray.models.backbone import load_backbone
from bladeray.models.blade_mask import load_blade_mask
from bladeray.models.bladeyolo.network import Architecture, BladeYolo
from bladeray.models.bladeyolo.taps import TAP_STRIDE_PX
from bladeray.models.card import DEFAULT_MASK, ModelCard
from bladeray.models.folder import read_model
from bladeray.training.detector.samples.cache import TapCache
from bladeray.training.detector.samples.sample import Sample
from bladeray.training.detector.samples.views import Views
from bladeray.training.settings import Augmentation
from recipes.drawn_damage import damaged, photographed, weathered

_CLOSE_UP_PX = 320
_CLOSE_UPS_PER_LABELLED_PHOTO = 2
_DRAWN_SIDES_PX = (320,) * 9 + (512,)
_DRAWN_VIEWS = 520
_DAMAGED_SHARE = 0.85


@dataclass(frozen=True)
class Scene:
    """A picture, and planes of the same size."""

    group: str
    pixels: np.ndarray
    blade: np.ndarray
    labelled: np.ndarray
    """Real defects, which are learnt neither as ordinary nor as damage."""


@dataclass(frozen=True)
class TokenView:
    scene: Scene
    taps: np.ndarray
    drawn: np.ndarray | None = None
    """For each patch, how much drawn damage it holds."""
    labels: Sequence[tuple[str, np.ndarray]] = ()
    """The class and box of each real defect."""


def by_patch(plane: np.ndarray) -> np.ndarray:
    cells = np.array(plane.shape[::-1]) // TAP_STRIDE_PX
    return cv2.resize(plane.astype(np.float32), cells.tolist(), interpolation=cv2.INTER_AREA)


class ViewMaker:
    def __init__(self, detector: ModelCard) -> None:
        assert detector.backbone
        self._card = detector
        vit = load_backbone(detector.backbone, dynamic_img_size=True)
        self._cache = TapCache(
            BladeYolo(Architecture(style_injector=False), 1, vit), detector.backbone
        )
        self._mask_head = load_blade_mask(read_model(DEFAULT_MASK)).head

    def augmented(self, photos: Sequence[LabelledPhoto]) -> list[TokenView]:
        """A frame of each photo, and close-ups of some."""
        augmentation = Augmentation(most_zoom=4.0, quarter_turn_share=0.15)
        views = Views(photos, self._card, augmentation)
        return [
            self._real(sample, photo.group)
            for index, photo in enumerate(photos)
            for sample in _frame_and_close_ups(views, index)
        ]

    def plain(self, photos: Sequence[LabelledPhoto]) -> list[TokenView]:
        """Each photo as a survey sees it."""
        views = Views(photos, self._card, Augmentation.none())
        return [
            self._real(views.plain_frame(index), photo.group) for index, photo in enumerate(photos)
        ]

    def drawn(self, scenes: Sequence[Scene]) -> Iterator[TokenView]:
        for index in range(_DRAWN_VIEWS):
            rng = np.random.default_rng(index)
            side_px = _DRAWN_SIDES_PX[index % len(_DRAWN_SIDES_PX)]
            scene = _window(scenes[rng.integers(len(scenes))], side_px, rng)
            image, marked = weathered(scene.pixels, scene.blade, rng), np.zeros(scene.blade.shape)
            if rng.random() < _DAMAGED_SHARE:
                image, marked = damaged(image, scene.blade, rng)
            scene = Scene(scene.group, photographed(image, rng), scene.blade, scene.labelled)
            yield TokenView(scene, self._cache.of(scene.pixels), by_patch(marked))

    @torch.no_grad()
    def _real(self, sample: Sample, group: str) -> TokenView:
        images = torch.tensor(sample.pixels).permute(2, 0, 1)[None] / 255
        tokens = self._cache.of(sample.pixels)
        taps = torch.tensor(tokens).float().permute(2, 3, 0, 1)[:, None]
        probabilities = self._mask_head(images, list(taps))[0].softmax(1)[0].numpy()
        blade = cv2.resize(probabilities[BLADE_VALUE], sample.pixels.shape[1::-1]) > 0.5
        labelled = np.zeros_like(blade)
        names = [self._card.classes[class_id] for class_id in sample.class_ids]
        labels = [*zip(names, sample.boxes_px, strict=True)]
        for x0, y0, x1, y1 in (box.astype(int) for name, box in labels if name != "dirt"):
            labelled[y0:y1, x0:x1] = True
        return TokenView(Scene(group, sample.pixels, blade, labelled), tokens, labels=labels)


def canvases(views: Sequence[TokenView], masks_folder: Path) -> list[Scene]:
    """Whole frames with room to draw on. Site envA's blade has a patch that is not labelled."""
    scenes = [view.scene for view in views if len(view.scene.pixels) == 640]
    for photo in read_dataset(masks_folder).photos:
        if photo.mask_path and not photo.path.name.startswith("envA"):
            blade = read_mask(photo.mask_path) == BLADE_VALUE
            scenes.append(Scene(photo.group, photo.open().pixels(), blade, np.zeros_like(blade)))
    return [x for x in scenes if (x.blade & ~x.labelled).mean() > 0.04 and not _is_speckled(x)]


def distinct(photos: Sequence[LabelledPhoto]) -> list[LabelledPhoto]:
    """Each photo comes in three augmented copies. Where it shows only dirt, one is enough."""
    kept = {}
    for photo in photos:
        only_dirt = all(label.name == "dirt" for label in photo.labels)
        kept[source_name(photo.path) if only_dirt else photo.path.name] = photo
    return sorted(kept.values(), key=lambda photo: photo.path.name)


def _frame_and_close_ups(views: Views, index: int) -> Iterator[Sample]:
    seed, side_px = zlib.crc32(views.photos[index].path.name.encode()), views.card.view.input_px
    yield views.frame(index, side_px, side_px, np.random.default_rng([seed, 0]))
    rng = np.random.default_rng([seed, 1])
    for _ in range(_CLOSE_UPS_PER_LABELLED_PHOTO * views.has_small_labels(index)):
        yield views.close_up(index, _CLOSE_UP_PX, _CLOSE_UP_PX, rng, zoomed=True)


def _is_speckled(scene: Scene) -> bool:
    """Many of fleet's copies were sprinkled with black and white pixels."""
    green = np.ascontiguousarray(scene.pixels[..., 1])
    return bool((cv2.absdiff(green, cv2.medianBlur(green, 3))[scene.blade] > 35).mean() > 0.002)


def _window(scene: Scene, side_px: int, rng: Generator) -> Scene:
    """A turned and enlarged part of the scene, near a point of its blade."""
    rows, columns = np.nonzero(scene.blade & ~scene.labelled)
    at = rng.integers(len(rows))
    centre = np.array([columns[at], rows[at]], float)
    zoom = np.exp(rng.uniform(0, np.log(5)))
    matrix = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), zoom)
    matrix[:, 2] += side_px * rng.uniform(0.3, 0.7, 2) - centre
    pixels, blade, labelled = (
        cv2.warpAffine(
            plane.astype(np.uint8), matrix, (side_px, side_px), borderMode=cv2.BORDER_REFLECT
        )
        for plane in (scene.pixels, scene.blade * 255, scene.labelled)
    )
    return Scene(scene.group, pixels, blade > 127, labelled > 0)
