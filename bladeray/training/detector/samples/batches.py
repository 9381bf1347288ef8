"""The batch for each step. It depends on the seed and the step alone, so a run resumes exactly,
and any number of workers see the same samples."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from bladeray.training.detector.samples.colour import relit, sharpened
from bladeray.training.detector.samples.sample import CELL_PX, Sample, side_by_side
from bladeray.training.detector.samples.views import Views
from bladeray.training.settings import TrainSettings

_CLOSE_UP_SIDE_PX = 220
_EXTRA_SAMPLES_PER_LARGE_PHOTO = 7
_MOSAIC_GRIDS = ((1, 2), (2, 1), (2, 2))


class Batch(NamedTuple):
    pixels: Tensor
    labels: Tensor
    """Samples x boxes x (class, x0, y0, x1, y1), padded with zeros."""
    checked: Tensor

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Batch":
        labels = np.zeros((len(samples), max(len(x.class_ids) for x in samples), 5), np.float32)
        for rows, sample in zip(labels, samples, strict=True):
            rows[: len(sample.class_ids)] = np.column_stack([sample.class_ids, sample.boxes_px])
        return cls(
            torch.from_numpy(np.stack([sample.pixels for sample in samples])),
            torch.from_numpy(labels),
            torch.from_numpy(np.stack([sample.checked for sample in samples])),
        )

    def images(self, device: torch.device) -> Tensor:
        """A detector's input, with channels last in memory."""
        return self.pixels.to(device, non_blocking=True).permute(0, 3, 1, 2) / 255


class Batches(torch.utils.data.Dataset[Batch]):
    def __init__(self, views: Views, settings: TrainSettings, rank: int, world_size: int) -> None:
        self.views, self.settings = views, settings
        self.photo_count = len(views.photos)
        self.with_small_labels = [i for i in range(self.photo_count) if views.has_small_labels(i)]
        large_count = sum(map(views.is_large, range(self.photo_count)))
        if not self.with_small_labels:
            large_count = 0
        samples = self.photo_count + large_count * _EXTRA_SAMPLES_PER_LARGE_PHOTO
        self.steps_per_epoch = math.ceil(samples * settings.passes_per_epoch / settings.batch)
        self.places = range(rank, settings.batch, world_size)
        self.cached_steps = math.ceil(samples * (settings.cached_views or 0) / settings.batch)
        augmentation = settings.augmentation
        self.close_up_share = augmentation.close_up_share if self.with_small_labels else 0.0
        if self.with_small_labels and any(map(views.is_large, self.with_small_labels)):
            self.close_up_share = max(augmentation.close_up_share, augmentation.tile_share)

    def __getitem__(self, step: int) -> Batch:
        if self.cached_steps:
            step %= self.cached_steps
        epoch, step_in_epoch = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([self.settings.seed, epoch]).permutation(self.photo_count)

        def sample_at(place: int) -> Sample:
            index = order[(step_in_epoch * self.settings.batch + place) % self.photo_count]
            rng = np.random.default_rng([self.settings.seed, step, place + 1])
            return self._sample(int(index), rng)

        # Decoding large photos can take as long as the step, and leaves the network's cores idle.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return Batch.of([*pool.map(sample_at, self.places)])

    def _sample(self, index: int, rng: Generator) -> Sample:
        augmentation, side_px = self.settings.augmentation, self.settings.input_px

        def any_frame(width_px: int, height_px: int) -> Sample:
            return self.views.frame(int(rng.integers(self.photo_count)), width_px, height_px, rng)

        def close_up(width_px: int, height_px: int) -> Sample:
            nonlocal index
            if rng.random() < 0.5:  # otherwise stay on a photo that is already decoded
                labelled = rng.random() < 0.8
                index = int(rng.choice(self.with_small_labels if labelled else self.photo_count))
            return self.views.close_up(index, width_px, height_px, rng)

        if rng.random() < self.close_up_share:
            across = -(-side_px // _CLOSE_UP_SIDE_PX)
            return self._collage(close_up, across, across, rng)
        if rng.random() < augmentation.mosaic_share:
            return self._collage(any_frame, *_MOSAIC_GRIDS[rng.integers(len(_MOSAIC_GRIDS))], rng)
        sample = self._varied(self.views.frame(index, side_px, side_px, rng), rng)
        if rng.random() < augmentation.mixup_share:
            return sample.blended(self._varied(any_frame(side_px, side_px), rng), rng.beta(32, 32))
        return sample

    def _collage(
        self, draw: Callable[[int, int], Sample], rows: int, columns: int, rng: Generator
    ) -> Sample:
        strips = []
        for width_px in self._divide(columns, rng):
            pieces = [draw(width_px, height_px) for height_px in self._divide(rows, rng)]
            strips.append(side_by_side([self._varied(piece, rng) for piece in pieces], axis=0))
        return side_by_side(strips, axis=1)

    def _divide(self, parts: int, rng: Generator) -> list[int]:
        cells = self.settings.input_px // CELL_PX
        cuts = np.linspace(0, cells, parts + 1).round().astype(int)
        cuts[1:-1] += rng.integers(-1, 2, parts - 1) * (cells // parts >= 3)
        return [int(count) * CELL_PX for count in np.diff(cuts)]

    def _varied(self, sample: Sample, rng: Generator) -> Sample:
        augmentation = self.settings.augmentation
        pixels = relit(sample.pixels, augmentation.colour, augmentation.noise_share, rng)
        sample = replace(
            sample, pixels=sharpened(pixels, rng.uniform(-1, 1) * augmentation.sharpness)
        )
        for axis in (0, 1):
            if rng.random() < augmentation.flip_share:
                sample = sample.flipped(axis)
        return sample
