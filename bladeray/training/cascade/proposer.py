"""Fit the proposer to small views of scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from bladeray.datasets.drawing.camera import relit
from bladeray.datasets.drawing.layer import LOOK_ALIKE, UNKNOWN
from bladeray.datasets.drawing.scene import BLADE, Scene, view_matrix
from bladeray.datasets.drawing.shapes import log_uniform
from bladeray.models.cascade.networks import Proposer
from bladeray.training.cascade.losses import as_images, damage_loss, shares
from bladeray.training.cascade.optimizing import Report, optimize

_BATCHES = ((20, 128), (20, 128), (7, 224))
"""Views and their side. Small ones are cheap, and large ones show what a tile will."""


@dataclass(frozen=True)
class SceneSource:
    scenes: Sequence[Scene]
    weight: float
    zooms: tuple[float, float] = (0.6, 1.25)
    on_damage: float = 0.7
    """The share of views that are aimed at damage, where a scene has any."""


def fit_proposer(
    proposer: Proposer,
    sources: Sequence[SceneSource],
    steps: int,
    rate: float,
    rng: Generator,
    report: Report,
) -> None:
    weights = np.array([each.weight for each in sources])
    device = next(proposer.parameters()).device

    def next_loss() -> Tensor:
        count, side_px = _BATCHES[rng.integers(len(_BATCHES))]
        picks = rng.choice(len(sources), count, p=weights / weights.sum())
        views = [_view(rng, sources[pick], side_px) for pick in picks]
        logits = proposer(as_images([each.pixels for each in views]).to(device))
        return damage_loss(
            logits, shares([each.labels for each in views], logits.shape[1]).to(device), 0.25
        )

    proposer.train().to(memory_format=torch.channels_last)
    # The first layer finds edges well enough as it is, and its gradient is a quarter of the work.
    proposer.stem.requires_grad_(False).eval()
    optimize(proposer, next_loss, steps, rate, 0.03, report)


def _view(rng: Generator, source: SceneSource, side_px: int) -> Scene:
    scene = source.scenes[int(rng.integers(len(source.scenes)))]
    labels, parts = scene.labels[::3, ::3], scene.parts[::3, ::3]
    damage = np.flatnonzero(np.bincount(labels.ravel(), minlength=UNKNOWN)[1:LOOK_ALIKE]) + 1
    if len(damage) and rng.random() < source.on_damage:
        wanted = labels == rng.choice(damage)
    else:
        wanted = (
            labels == LOOK_ALIKE if rng.random() < 0.55 else (parts == BLADE) & (labels != UNKNOWN)
        )
    places = np.argwhere(next(x for x in (wanted, parts == BLADE, parts >= 0) if x.any()))
    zoom = log_uniform(rng, *source.zooms)
    centre_px = (
        places[rng.integers(len(places)), ::-1] * 3 + rng.uniform(-0.3, 0.3, 2) * side_px / zoom
    )
    view = scene.warped(view_matrix(rng, centre_px, zoom, side_px), side_px)
    return replace(view, pixels=relit(rng, view.pixels))
