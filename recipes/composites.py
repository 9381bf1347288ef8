"""Paste turbines and blades from the labelled photos over other ground, in other light.

The real photos show few sites, and in most of them one blade hangs down the middle of the frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from bladeray.datasets.formats.masks import BLADE_VALUE, blade_regions, read_mask
from bladeray.datasets.labels import LabelledPhoto
from bladeray.inspection.network_io import resized

_SIZE_PX = (480, 270)


def composites(
    masked: Sequence[LabelledPhoto], boxed: Sequence[LabelledPhoto], count: int, folder: Path
) -> Iterator[LabelledPhoto]:
    """`masked` photos give whole turbines, `boxed` ones blade surface, and both give ground."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    masked = [photo for photo in masked if photo.labels]
    for index in range(count):
        source = (masked if index % 2 else boxed)[rng.integers(len(masked if index % 2 else boxed))]
        pixels, mask = _turned(*(_turbine(source) if index % 2 else _blade(source, rng)), rng)
        mask *= rng.random() > 0.05
        shade = rng.uniform(0.55, 1.25) * (1 + rng.uniform(-0.05, 0.2) * np.array([-1, 0, 1]))
        ground = _ground(masked if rng.random() < 0.35 else boxed, rng)
        cover = cv2.GaussianBlur((mask > 0).astype(np.float32), (3, 3), 0.6)[..., None]
        pasted = (pixels * shade * cover + ground * (1 - cover)).clip(0, 255).astype(np.uint8)
        path = folder / f"composite{index}.jpg"
        cv2.imwrite(str(path), pasted[..., ::-1])
        yield replace(source, path=path, labels=blade_regions(mask == BLADE_VALUE))


def _turbine(photo: LabelledPhoto) -> tuple[np.ndarray, np.ndarray]:
    assert photo.mask_path
    pixels, mask = resized(photo.open().pixels(), *_SIZE_PX), read_mask(photo.mask_path)
    mask = cv2.resize(mask, _SIZE_PX, interpolation=cv2.INTER_NEAREST)
    # Many are silhouettes against a sunset.
    return pixels * (200 / max(40, pixels[mask > 0].mean())), mask


def _blade(photo: LabelledPhoto, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A tapering outline that enters from the left, filled from the middle of a real blade."""
    width_px, height_px = _SIZE_PX
    pixels = photo.open().pixels()
    x0, y0, x1, y1 = photo.boxes_px(*pixels.shape[1::-1])[0].astype(int)
    middle, reach = (x0 + x1) // 2, max(1, (x1 - x0) // 12)
    surface = pixels[y0 + (y1 - y0) // 3 : y1 - (y1 - y0) // 3, middle - reach : middle + reach]
    surface = resized(np.ascontiguousarray(surface.swapaxes(0, 1)), *_SIZE_PX)
    along = np.linspace(0, 1, 60)
    half_chord_px = np.exp(rng.uniform(np.log(5), np.log(70))) * (1 - rng.uniform(0.2, 0.7) * along)
    half_chord_px *= (1 - along ** rng.uniform(5, 25)) ** 0.6
    x_px = along * width_px * rng.uniform(0.5, 1.4)
    edges = [np.column_stack([x_px, height_px / 2 + side * half_chord_px]) for side in (1, -1)]
    mask = np.zeros((height_px, width_px), np.uint8)
    cv2.fillPoly(mask, [np.vstack([edges[0], edges[1][::-1]]).astype(np.int32)], (BLADE_VALUE,))
    return surface * (190 / max(40, surface.mean())), mask


def _turned(pixels: np.ndarray, mask: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.nonzero(mask == BLADE_VALUE)
    centre = np.array([columns.mean(), rows.mean()])
    angle_deg = rng.uniform(-180, 180) if rng.random() < 0.7 else rng.uniform(-15, 15)
    matrix = cv2.getRotationMatrix2D(tuple(centre), angle_deg, rng.uniform(0.9, 1.9))
    matrix[:, 2] += rng.uniform(0.3, 0.7, 2) * _SIZE_PX - centre
    # Repeating the border carries a blade that the frame cut on to the new frame's edge.
    pixels, mask = (
        cv2.warpAffine(each, matrix, _SIZE_PX, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        for each, flags in [
            (pixels.astype(np.float32), cv2.INTER_LINEAR),
            (mask, cv2.INTER_NEAREST),
        ]
    )
    return pixels, mask


def _ground(photos: Sequence[LabelledPhoto], rng: Generator) -> np.ndarray:
    """A piece of a photo with no blade in it, often in another season's colours."""
    while True:
        photo = photos[rng.integers(len(photos))]
        size = rng.uniform(0.2, 0.6, 2)
        corner = rng.random(2) ** (1, 0.5) * (1 - size)
        boxes = photo.boxes_px(1, 1)
        if not ((boxes[:, :2] < corner + size) & (boxes[:, 2:] > corner)).all(axis=1).any():
            break
    pixels = photo.open().pixels()
    x0, y0, x1, y1 = (np.hstack([corner, corner + size]) * (pixels.shape[1::-1] * 2)).astype(int)
    piece = np.ascontiguousarray(np.rot90(pixels[y0:y1, x0:x1], rng.integers(4)))
    hsv = cv2.cvtColor(resized(piece, *_SIZE_PX), cv2.COLOR_RGB2HSV).astype(np.float32)
    hsv[..., 0] = (hsv[..., 0] + rng.uniform(-15, 40)) % 180
    hsv[..., 1] *= rng.uniform(0.7, 2.2)
    hsv[..., 2] *= rng.uniform(60, 180) / max(30, hsv[..., 2].mean())
    return cv2.cvtColor(hsv.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2RGB)
