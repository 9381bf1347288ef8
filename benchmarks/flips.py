"""Flipped copies of labelled photos, with which one box sways a small set's score less."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from bladeray.datasets.labels import Label, LabelledPhoto

_FLIPS = {"mirrored": (1,), "upside-down": (0,), "turned": (0, 1)}
"""The axes of the pixels that each reverses."""


def flipped_copies(photos: Sequence[LabelledPhoto], folder: Path) -> Iterator[LabelledPhoto]:
    for index, photo in enumerate(photos):
        pixels = photo.open().pixels()
        for name, axes in _FLIPS.items():
            path = folder / f"{index}-{name}.png"
            Image.fromarray(np.flip(pixels, axes)).save(path, compress_level=1)
            labels = tuple(_flipped(label, axes) for label in photo.labels)
            yield replace(photo, path=path, labels=labels)


def _flipped(label: Label, axes: Sequence[int]) -> Label:
    is_reversed = np.isin((1, 0), axes)
    return replace(label, outline=np.where(is_reversed, 1 - label.outline, label.outline))
