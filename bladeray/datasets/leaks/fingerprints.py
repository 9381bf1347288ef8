"""What is compared of each photo. It is computed once, and cached under the file's content."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path
from safetensors.numpy import load, save
from xxhash import xxh3_128_hexdigest

from bladeray.datasets.leaks.overlap import SIDE_PX, Texture, texture_of
from bladeray.errors import UnreadablePhotoError
from bladeray.inspection.network_io import resized
from bladeray.inspection.runtime.backend import resolve_device, usable_cores
from bladeray.inspection.scn.blade_crops import CropEmbedder
from bladeray.models.backbone import DINOV2, reference_to
from bladeray.photo.decode import Pixels, open_photo
from bladeray.storage.location import open_store
from bladeray.storage.store import Store

Progress = Callable[[Sequence[Any], str], Iterable[Any]]
"""Wraps the items of a named stage as they are worked through."""

_FORMAT_VERSION = 1
"""Of the cache. Raise it with any change to what this package computes."""
_VIEW_PX = 112
# Rotating a photo fills its corners with black, which DINOv2 would notice before anything else.
_MARGIN_PX = SIDE_PX // 10

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True)
class Fingerprint:
    digest: str
    size_px: tuple[int, int]
    taken_at: datetime | None


def silently(items: Sequence[Any], stage: str) -> Iterable[Any]:
    return items


def cache() -> Store:
    return open_store(user_cache_path("bladeray") / "fingerprints" / str(_FORMAT_VERSION))


def fingerprints(
    paths: Sequence[Path], device: str = "auto", progress: Progress = silently
) -> list[Fingerprint | str]:
    """For each file its fingerprint, or why it cannot be read."""
    store, chosen = cache(), resolve_device(device)
    found = in_threads(_identified, paths, progress, "Reading")
    missing = {
        each.digest: path
        for path, each in zip(paths, found, strict=True)
        if isinstance(each, Fingerprint) and not store.find(each.digest)
    }
    if not missing:
        return found
    embedder = CropEmbedder(reference_to(DINOV2), _VIEW_PX, chosen, threads=1, int8=True)

    def compute(digest: str) -> str | None:
        try:
            pixels = open_photo(missing[digest].read_bytes()).pixels(SIDE_PX)
        except UnreadablePhotoError as error:
            return str(error)
        store.write(digest, save(_arrays(pixels, embedder)))
        return None

    faults = dict(zip(missing, in_threads(compute, [*missing], progress, "Embedding"), strict=True))
    return [each if isinstance(each, str) else faults.get(each.digest) or each for each in found]


def read_embedding(store: Store, digest: str) -> NDArray[np.float32]:
    """A unit vector that changes little when the photo is flipped, turned or recoloured."""
    return load(store.read(digest))["look"]


def read_texture(store: Store, digest: str) -> Texture:
    arrays = load(store.read(digest))
    return Texture._make(arrays[name] for name in Texture._fields)


def in_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], progress: Progress, stage: str
) -> list[_Result]:
    pool = ThreadPoolExecutor(min(usable_cores(), 16))
    try:
        results = pool.map(work, items)
        return [next(results) for _ in progress(items, stage)]
    finally:
        pool.shutdown(cancel_futures=True)


def _identified(path: Path) -> Fingerprint | str:
    try:
        content = path.read_bytes()
        photo = open_photo(content)
    except (OSError, UnreadablePhotoError) as error:
        return getattr(error, "strerror", None) or str(error)
    size_px = photo.width_px, photo.height_px
    return Fingerprint(xxh3_128_hexdigest(content), size_px, photo.camera.taken_at)


def _arrays(pixels: Pixels, embedder: CropEmbedder) -> dict[str, NDArray[Any]]:
    grey = np.asarray(cv2.cvtColor(resized(pixels, SIDE_PX, SIDE_PX), cv2.COLOR_RGB2GRAY), np.uint8)
    middle = resized(grey[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX], _VIEW_PX, _VIEW_PX)
    view = np.dstack([cv2.equalizeHist(middle)] * 3)
    # DINOv2 learnt to ignore mirroring, but not which way is up.
    embedding = embedder.embed([np.rot90(view, turns) for turns in range(4)]).mean(axis=0)
    return {"look": embedding / np.linalg.norm(embedding), **texture_of(grey)._asdict()}
