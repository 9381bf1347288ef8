"""Fit the frame head to scenes whose tokens are computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from bladeray.datasets.drawing.layer import LABELS, UNKNOWN
from bladeray.datasets.drawing.scene import BLADE, Scene
from bladeray.models.cascade.networks import FrameHead, vit_tokens
from bladeray.training.cascade.losses import as_images, damage_loss, parts_loss, reach_loss, shares
from bladeray.training.cascade.optimizing import Report, optimize
from bladeray.training.precision import quickest_on_cpu

_BATCH = 6
_OIL = LABELS.index("oil_leakage")
_PLAIN_BLADE_SHARE = 0.002


@dataclass(frozen=True)
class EncodedScene:
    scene: Scene
    tokens: Tensor


@torch.no_grad()
def encode(vit: Any, scene: Scene, side_px: int) -> EncodedScene:
    square = scene.resized(side_px, side_px)
    with quickest_on_cpu():
        return EncodedScene(square, vit_tokens(vit, as_images([square.pixels]))[0].half())


def fit_frame_head(
    head: FrameHead,
    sources: Sequence[tuple[Sequence[EncodedScene], float]],
    steps: int,
    rng: Generator,
    report: Report,
) -> None:
    """Each source comes with its weight. A step takes one batch of each size of scene."""
    by_size: dict[int, list[tuple[Sequence[EncodedScene], float]]] = {}
    for examples, weight in sources:
        by_size.setdefault(len(examples[0].tokens), []).append((examples, weight))

    def next_loss() -> Tensor:
        losses = []
        for alike in by_size.values():
            weights = np.array([weight for _, weight in alike])
            picks = (alike[x][0] for x in rng.choice(len(alike), _BATCH, p=weights / weights.sum()))
            losses.append(_loss(head, [each[rng.integers(len(each))] for each in picks]))
        return torch.stack(losses).mean()

    optimize(head.train(), next_loss, steps, 3e-3, 0.2, report)


def _loss(head: FrameHead, batch: Sequence[EncodedScene]) -> Tensor:
    scenes = [each.scene for each in batch]
    tokens = torch.stack([each.tokens for each in batch]).float()
    parts, labels, dirt, presence, reach = head(as_images([each.pixels for each in scenes]), tokens)
    true_parts = shares([each.parts for each in scenes], parts.shape[1])
    true_labels = shares([each.labels for each in scenes], labels.shape[1])
    blade = true_parts[:, BLADE]
    dirty = torch.tensor([[[bool(each.dirty)]] for each in scenes])
    dirt_known = torch.tensor([[[each.dirty is not None]] for each in scenes])
    dirt_loss = F.binary_cross_entropy_with_logits(dirt[:, 0], blade * dirty, blade * dirt_known)
    share = blade.mean((1, 2))
    no_blade = (share == 0) & torch.tensor([(each.parts != UNKNOWN).all() for each in scenes])
    in_view = share > _PLAIN_BLADE_SHARE
    presence_loss = F.binary_cross_entropy_with_logits(
        presence[:, 0], 0.01 + 0.98 * in_view, (in_view | no_blade).float()
    )
    # A hole in a leak has a label of its own, and is inside the leak all the same.
    oil = [
        ndimage.binary_fill_holes(x) if (x := each.labels == _OIL).any() else x for each in scenes
    ]
    segmenting = parts_loss(parts, true_parts) + damage_loss(labels, true_labels)
    return segmenting + dirt_loss + presence_loss + 3 * reach_loss(reach, oil)
