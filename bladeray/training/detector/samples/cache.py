"""Views whose frozen ViT taps are computed once, kept on disk, and cut and flipped with them."""

import hashlib
import io
import shutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from numpy.random import Generator
from platformdirs import user_cache_path

from bladeray.errors import BladerayError
from bladeray.models.bladeyolo.taps import frozen_taps
from bladeray.models.card import BackboneReference
from bladeray.storage.location import open_store
from bladeray.training.detector.samples.sample import CELL_PX, Sample
from bladeray.training.detector.samples.views import LABELLED_CLOSE_UP_SHARE, FreshViews

_CLOSE_UP_PX = 320
_CLOSE_UPS_PER_LABELLED_PHOTO = 2
_CLOSE_UPS_PER_LARGE_PHOTO = 8
_SPARE_DISK_BYTES = 1 << 30


@dataclass(frozen=True, slots=True)
class StoredSample:
    """Only the labels stay in memory."""

    labels: Sample
    stem: Path

    def load(self) -> Sample:
        pixels, taps = (np.load(f"{self.stem}.{x}.npy", mmap_mode="r") for x in ("pixels", "taps"))
        return replace(self.labels, pixels=pixels, taps=taps)


class TapCache:
    """Keyed on the pixels, so that runs and workers share what any of them has computed."""

    def __init__(self, vit: torch.nn.Module, backbone: BackboneReference) -> None:
        self.vit = vit
        self.folder = user_cache_path("bladeray") / "taps" / backbone.sha256[:16]
        self.folder.mkdir(parents=True, exist_ok=True)

    def store(self, sample: Sample) -> StoredSample:
        pixels = np.ascontiguousarray(sample.pixels)
        stem = self.folder / hashlib.sha256(pixels.data).hexdigest()[:32]
        if not Path(f"{stem}.taps.npy").exists():
            with FileLock(f"{stem}.lock"):
                if not Path(f"{stem}.taps.npy").exists():
                    self._write(f"{stem.name}.pixels.npy", pixels)
                    self._write(f"{stem.name}.taps.npy", self._taps(pixels))
        return StoredSample(replace(sample, pixels=np.empty((0, 0, 3), np.uint8)), stem)

    def _taps(self, pixels: np.ndarray) -> np.ndarray:
        device = next(self.vit.parameters()).device
        images = torch.from_numpy(pixels).to(device).permute(2, 0, 1)[None] / 255
        return torch.cat(frozen_taps(self.vit, images)).permute(2, 3, 0, 1).half().cpu().numpy()

    def _write(self, key: str, array: np.ndarray) -> None:
        if shutil.disk_usage(self.folder).free < _SPARE_DISK_BYTES:
            raise BladerayError(
                f"{self.folder} has no room for more features: free some, or use --cached-views 0"
            )
        content = io.BytesIO()
        np.save(content, np.ascontiguousarray(array))
        open_store(self.folder).write(key, content.getvalue())


class CachedViews:
    """Each photo has a few stored views. Windows are cut from them anew for every sample."""

    def __init__(
        self,
        fresh: FreshViews,
        cache: TapCache,
        views_per_photo: int,
        on_photo: Callable[[int, int], None],
        first_photo: int = 0,
    ) -> None:
        """Workers that each pass another `first_photo` share the work."""
        count, close_up_classes = len(fresh.photos), fresh.card.view.close_up_classes
        self.small = np.isin(fresh.card.classes, close_up_classes)
        self.large = [fresh.is_large(index) for index in range(count)]
        self.frames: dict[int, list[StoredSample]] = {}
        self.close_ups: dict[int, list[StoredSample]] = {}
        for done, index in enumerate(np.roll(range(count), -first_photo).tolist()):
            on_photo(done, count)
            self.frames[index] = [*map(cache.store, _frames(fresh, index, views_per_photo))]
            self.close_ups[index] = [*map(cache.store, _close_ups(fresh, index, views_per_photo))]

    def frame(self, index: int, width_px: int, height_px: int, rng: Generator) -> Sample:
        sample = self.frames[index][rng.integers(len(self.frames[index]))].load()
        return _cut_around(sample, sample.boxes_px, width_px, height_px, rng)

    def close_up(self, index: int, width_px: int, height_px: int, rng: Generator) -> Sample:
        choices = self.close_ups[index]
        if not choices or (not self.large[index] and rng.random() < 0.6):
            choices = self.frames[index]
        sample = choices[rng.integers(len(choices))].load()
        small = self.small[sample.class_ids]
        around_small = small.any() and rng.random() < LABELLED_CLOSE_UP_SHARE
        targets = sample.boxes_px[small] if around_small else sample.boxes_px
        sample = replace(
            sample,
            boxes_px=sample.boxes_px[small],
            class_ids=sample.class_ids[small],
            checked=sample.checked & self.small,
        )
        return _cut_around(sample, targets, width_px, height_px, rng)


def _rng_for(fresh: FreshViews, index: int, purpose: int) -> Generator:
    # Not the run's seed: other seeds and other subsets then find their views already cached.
    return np.random.default_rng([zlib.crc32(fresh.photos[index].path.name.encode()), purpose])


def _frames(fresh: FreshViews, index: int, count: int) -> Iterator[Sample]:
    side_px, rng = fresh.card.view.input_px, _rng_for(fresh, index, 0)
    for _ in range(count):
        yield fresh.frame(index, side_px, side_px, rng)


def _close_ups(fresh: FreshViews, index: int, count: int) -> Iterator[Sample]:
    if not fresh.card.view.close_up_classes:
        return
    each = _CLOSE_UPS_PER_LABELLED_PHOTO if fresh.has_small_labels(index) else 0
    each = _CLOSE_UPS_PER_LARGE_PHOTO if fresh.is_large(index) else each
    side_px, rng = min(_CLOSE_UP_PX, fresh.card.view.input_px), _rng_for(fresh, index, 1)
    for _ in range(count * each):
        yield fresh.close_up(index, side_px, side_px, rng, zoomed=True)


def _cut_around(
    sample: Sample, targets: np.ndarray, width_px: int, height_px: int, rng: Generator
) -> Sample:
    size_px, window_px = np.array(sample.pixels.shape[1::-1]), np.array([width_px, height_px])
    centre = rng.random(2) * size_px
    if len(targets):
        box = targets[rng.integers(len(targets))]
        play_px = np.abs(window_px - (box[2:] - box[:2])) * 0.4
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-1, 1, 2) * play_px
    corner = np.round((centre - window_px / 2) / CELL_PX) * CELL_PX
    x_px, y_px = corner.clip(0, size_px - window_px).astype(int)
    return sample.cut(x_px, y_px, width_px, height_px)
