"""Examples for the classifier: the proposer's own regions, right and wrong, and the drawn marks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.drawing.layer import LOOK_ALIKE, UNKNOWN
from bladeray.datasets.drawing.scene import Scene
from bladeray.datasets.drawing.shapes import log_uniform, widened
from bladeray.inspection.cascade.crops import embedding, window_px
from bladeray.inspection.cascade.regions import (
    STRIDE_PX,
    Floats,
    HeatMap,
    Region,
    filled,
    regions_in,
)
from bladeray.inspection.imaging import Imaging
from bladeray.inspection.network_io import resized
from bladeray.models.cascade.folder import CROP_PX
from bladeray.models.cascade.networks import Proposer, RegionEmbedder
from bladeray.training.cascade.losses import as_images
from bladeray.training.precision import quickest_on_cpu

_DAMAGED_SHARE, _SOUND_SHARE = 0.25, 0.01
_BATCH = 24


@dataclass(frozen=True)
class Quota:
    """The most examples that one scene gives."""

    right: int
    """Proposals that lie on damage, each with another label."""
    wrong: int
    marks: int = 0
    """Drawn or labelled marks, whether they were proposed or not."""


def mine(
    scenes: Iterable[Scene],
    proposer: Proposer,
    embedder: RegionEmbedder,
    groups: Sequence[Sequence[int]],
    quota: Quota,
    rng: Generator,
) -> tuple[Floats, NDArray[np.int64]]:
    """Embeddings and their labels."""
    examples = (
        (scene.pixels, *each)
        for scene in scenes
        for each in _chosen(scene, proposer, groups, quota, rng)
    )
    embeddings: list[Floats] = []
    label_ids: list[int] = []
    while some := [*islice(examples, _BATCH)]:
        pixels, regions, truths = zip(*some, strict=True)
        embeddings += embed(embedder, pixels, regions)
        label_ids += truths
    return np.array(embeddings, np.float32), np.array(label_ids, np.int64)


def _chosen(
    scene: Scene, proposer: Proposer, groups: Sequence[Sequence[int]], quota: Quota, rng: Generator
) -> list[tuple[Region, int]]:
    def shuffled(regions: Iterable[Region]) -> list[tuple[Region, int]]:
        """Large and confident ones tend to come first."""
        order = sorted(
            regions, key=lambda x: -(x.cells**0.3) * (1 - x.probabilities[0]) * rng.random()
        )
        return [(each, truth) for each in order if (truth := truth_of(scene, each)) is not None]

    # Bolder than in use, so that there are false alarms enough to learn from.
    proposed = shuffled(proposed_regions(proposer, scene, groups, boldness=rng.uniform(0, 1.5)))
    first_of_each = {truth: region for region, truth in reversed(proposed) if truth}
    right = [
        (first_of_each[x], x) for x in rng.permutation([*first_of_each])[: quota.right].tolist()
    ]
    wrong = [each for each in proposed if not each[1]][: quota.wrong]
    marks = shuffled(labelled_regions(rng, scene)) if quota.marks else []
    marks.sort(key=lambda each: not each[1] or (each[1] in first_of_each and rng.random() < 0.5))
    return [*right, *wrong, *marks[: quota.marks]]


@torch.no_grad()
def proposed_regions(
    proposer: Proposer,
    scene: Scene,
    groups: Sequence[Sequence[int]],
    reductions: Sequence[int] = (1, 2),
    boldness: float = 0,
) -> Iterator[Region]:
    size_px = np.array(scene.parts.shape[::-1])
    near_turbine = widened(scene.parts > 0, 3).astype(np.uint8)
    for reduction in reductions:
        width_px, height_px = (size_px / reduction / 16).round().astype(int) * 16
        logits = proposer(as_images([resized(scene.pixels, width_px, height_px)]))[0]
        logits[0] -= boldness
        cells = logits.shape[:0:-1]
        heat = HeatMap(logits.softmax(0).contiguous().numpy(), (size_px / cells).astype(np.float32))
        where = cv2.resize(near_turbine, cells, interpolation=cv2.INTER_NEAREST) > 0
        for group in groups:
            yield from regions_in(heat, group, where)


def labelled_regions(rng: Generator, scene: Scene) -> Iterator[Region]:
    """The marks themselves, look-alikes too, as a network at some scale would outline them."""
    cells = np.array(scene.labels.shape[::-1]) // STRIDE_PX
    for value in np.unique(scene.labels[::2, ::2]):
        if value not in (0, UNKNOWN):
            marked = (scene.labels == value).astype(np.float32)
            plane = (1.5 * cv2.resize(marked, cells, interpolation=cv2.INTER_AREA)).clip(max=1)
            heat = HeatMap(np.stack([1 - plane, plane]), np.full(2, STRIDE_PX, np.float32))
            for region in regions_in(heat, [1]):
                yield replace(region, pixel_px=log_uniform(rng, 0.8, 1.6))


def truth_of(scene: Scene, region: Region) -> int | None:
    """The label that the region covers, 0 if it is sound, and None if that is in doubt."""
    values = scene.labels[filled(region.outline_px, scene.labels.shape) > 0]
    shares = np.bincount(values, minlength=UNKNOWN + 1) / max(len(values), 1)
    damage = shares[1:LOOK_ALIKE]
    if damage.max() >= _DAMAGED_SHARE:
        return 1 + int(damage.argmax())
    return 0 if damage.sum() + shares[UNKNOWN] <= _SOUND_SHARE else None


@torch.no_grad()
def embed(
    embedder: RegionEmbedder, pixels: Sequence[np.ndarray], regions: Sequence[Region]
) -> list[Floats]:
    """Each region in its own picture."""
    windows = [window_px(x, each.shape[1::-1]) for each, x in zip(pixels, regions, strict=True)]
    crops = [
        Imaging().crop(each, x.tolist(), CROP_PX) for each, x in zip(pixels, windows, strict=True)
    ]
    with quickest_on_cpu():
        outputs = [each.float().numpy() for each in embedder(as_images(crops))]
    return list(map(embedding, *outputs, regions, windows))
