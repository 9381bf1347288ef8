"""Random views of labelled photos: whole frames, and close-ups at the scale of a survey's tiles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bladeray.datasets.labels import LabelledPhoto
from bladeray.inspection.network_io import fitted_size
from bladeray.models.card import ModelCard
from bladeray.training.detector.samples.render import WindowPlacement, render
from bladeray.training.detector.samples.sample import Sample
from bladeray.training.settings import Augmentation

_LABELLED_CLOSE_UP_SHARE = 0.7
_LARGE_PHOTO_RATIO = 2


def is_large(size_px: tuple[int, int], input_px: int) -> bool:
    return max(size_px) >= _LARGE_PHOTO_RATIO * input_px


class Views:
    def __init__(
        self, photos: Sequence[LabelledPhoto], card: ModelCard, augmentation: Augmentation
    ) -> None:
        self.photos, self.card, self.augmentation = photos, card, augmentation
        self.sizes_px = [(x.width_px, x.height_px) for x in map(LabelledPhoto.open, photos)]

    def is_large(self, index: int) -> bool:
        return is_large(self.sizes_px[index], self.card.view.input_px)

    def has_small_labels(self, index: int) -> bool:
        return any(x.name in self.card.view.close_up_classes for x in self.photos[index].labels)

    def plain_frame(self, index: int) -> Sample:
        """Exactly what the whole-frame pass of a survey sees."""
        side_px = self.card.view.input_px
        width_px, height_px = fitted_size(*self.sizes_px[index], self.card.view)
        pose = WindowPlacement(
            (width_px, height_px), (side_px / 2 / width_px, side_px / 2 / height_px)
        )
        return render(self.photos[index], self.card.classes, pose, side_px, side_px)

    def frame(self, index: int, width_px: int, height_px: int, rng: Generator) -> Sample:
        """A photo as the whole-frame pass sees it, or a part of that."""
        photo, side_px = self.photos[index], self.card.view.input_px
        size_px = np.array(fitted_size(*self.sizes_px[index], self.card.view), float)
        size_px *= np.exp(rng.uniform(*np.log(self.augmentation.scale_range)))
        centre = 0.5 + rng.uniform(-1, 1, 2) * self.augmentation.shift
        if photo.labels and min(width_px, height_px) < side_px:
            centre = _near(photo.labels[rng.integers(len(photo.labels))].box, rng)
        return self._render(photo, size_px, centre, width_px, height_px, rng)

    def close_up(
        self, index: int, width_px: int, height_px: int, rng: Generator, *, zoomed: bool = False
    ) -> Sample:
        """Mostly around a small label, and otherwise on a clean place.

        Unless `zoomed`, half stay at the frame's scale, where these classes are sought too.
        """
        photo, view = self.photos[index], self.card.view
        if self.is_large(index) and view.tile_px:
            size_px = np.array(self.sizes_px[index]) * (view.input_px / view.tile_px)
            size_px *= np.exp(rng.uniform(*np.log(self.augmentation.scale_range)))
        else:
            zoom = self.augmentation.most_zoom ** max(0.0, rng.uniform(0.2 if zoomed else -1, 1))
            size_px = np.array(fitted_size(*self.sizes_px[index], view)) * zoom
        window = np.array([width_px, height_px]) / size_px
        small = [label for label in photo.labels if label.name in view.close_up_classes]
        if small and rng.random() < _LABELLED_CLOSE_UP_SHARE:
            centre = _near(small[rng.integers(len(small))].box, rng)
            centre += rng.uniform(-0.35, 0.35, 2) * window
        elif photo.labels and rng.random() < 0.7:
            # Labels lie on blades, so their surroundings are the likeliest clean blade.
            centre = _near(photo.labels[rng.integers(len(photo.labels))].box, rng)
            centre += rng.normal(size=2) * (window if self.is_large(index) else window / 4)
        else:
            centre = rng.random(2)
        photo = replace(photo, checked_classes=photo.checked_classes & {*view.close_up_classes})
        return self._render(photo, size_px, centre, width_px, height_px, rng)

    def _render(
        self,
        photo: LabelledPhoto,
        size_px: np.ndarray,
        centre: np.ndarray,
        width_px: int,
        height_px: int,
        rng: Generator,
    ) -> Sample:
        # Cubed, because a tilted box is a looser label: most views get only a slight tilt.
        angle_deg = self.augmentation.rotation_deg * rng.uniform(-1, 1) ** 3
        window_px = np.array([width_px, height_px])
        if rng.random() < self.augmentation.quarter_turn_share:
            angle_deg, window_px = angle_deg + 90, window_px[::-1]
        # Keep the window on the photo where it fits, and the photo in the window where it does not.
        room = np.abs(0.5 - window_px / size_px / 2) + self.augmentation.shift * window_px / size_px
        centre = centre.clip(0.5 - room, 0.5 + room)
        pose = WindowPlacement((size_px[0], size_px[1]), (centre[0], centre[1]), angle_deg)
        return render(photo, self.card.classes, pose, width_px, height_px)


def _near(box: np.ndarray, rng: Generator) -> np.ndarray:
    return box[:2] + rng.uniform(0.25, 0.75, 2) * (box[2:] - box[:2])
