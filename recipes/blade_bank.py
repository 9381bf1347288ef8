"""Build the `blade-bank` starter, which unusual spots are scored against.

python -m recipes.blade_bank DATA bladeray/starters/blade-bank
"""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import typer
from scipy import ndimage
from torch import Tensor, nn

from bladeray.datasets.groups import set_aside, source_name
from bladeray.datasets.labelled import read_dataset
from bladeray.inspection.blade_finder import BladeFinder
from bladeray.inspection.detector.patches import Patches, score_of
from bladeray.inspection.detector.unusual import MOST_SPOTS, spots_in
from bladeray.inspection.network_io import fit_to_input
from bladeray.inspection.result import UNUSUAL
from bladeray.inspection.turbine_map import TurbineMap
from bladeray.models.bank import Bank
from bladeray.models.card import DEFAULT_BANK, DEFAULT_MASK, ModelCard, View
from bladeray.models.folder import SavedModel, read_model
from recipes.bank_views import TokenView, ViewMaker, by_patch, canvases, distinct
from recipes.credit import FLEET, MASKS

_FEATURES, _ENTRIES = 256, 1024
_RAW_NODES, _WHITE_NODES = 64, 128
_DISTANCE_WEIGHT = 5.0
_STRAY_SPOTS_PER_PHOTO = 0.15
_ORDINARY_PER_VIEW, _DAMAGED_PER_VIEW = 120, 30
_STEPS = 1000


def main(data: Path, out: Path) -> None:
    detector = read_model("bladeyolo").card
    maker = ViewMaker(detector)
    photos = distinct(read_dataset(data / "fleet").split("train"))
    # The turbines that the detector set aside, and a quarter of the others, choose the threshold.
    unseen = _groups_aside([photo.group for photo in photos], 0.12)
    real = maker.augmented([photo for photo in photos if photo.group not in unseen])
    views = [*real, *maker.drawn(canvases(real, data / "masks"))]
    aside = unseen | _groups_aside([view.scene.group for view in real], 0.25)
    learnt = [view for view in views if view.scene.group not in aside]
    one_copy = {source_name(photo.path): photo for photo in photos if photo.group in aside}
    frames = maker.plain([*one_copy.values()])

    torch.manual_seed(0)
    ordinary, damaged = _tokens(learnt)
    bank = _fitted(ordinary, damaged).requires_grad_(False)
    bank.critic[2].bias -= _threshold(bank, frames, detector.view)
    card = ModelCard(
        name=DEFAULT_BANK,
        kind="blade-bank",
        classes=(UNUSUAL,),
        view=View(input_px=detector.view.input_px, mask=None),
        architecture={
            "channels": ordinary.shape[1],
            "features": _FEATURES,
            "entries": _ENTRIES,
            "critic_nodes": _RAW_NODES + _WHITE_NODES,
        },
        backbone=detector.backbone,
        bank=None,
        training={
            "views": len(learnt),
            "views_with_drawn_damage": sum(
                x.drawn is not None and bool(x.drawn.any()) for x in learnt
            ),
            "ordinary_patches": len(ordinary),
            "damaged_patches": len(damaged),
            "frames_set_aside": len(frames),
            "turbines_set_aside": len({view.scene.group for view in frames}),
            "stray_spots_per_frame": _STRAY_SPOTS_PER_PHOTO,
        },
        credit=(FLEET, MASKS),
    )
    SavedModel.from_tensors(card, bank.half().state_dict()).write(out)


def _groups_aside(groups: Sequence[str], share: float) -> set[str]:
    return set(compress(groups, set_aside(groups, share)))


def _tokens(views: Sequence[TokenView]) -> tuple[Tensor, Tensor]:
    """Ordinary patches, with some background as the mask is rough, and damaged ones."""
    rng, ordinary, damaged = np.random.default_rng(0), [], []

    def some(view: TokenView, where: np.ndarray, count: int) -> np.ndarray:
        rows, columns = rng.permutation(np.argwhere(where))[:count].T
        return view.taps[rows, columns].reshape(len(rows), view.taps[0, 0].size)

    for view in views:
        near = ndimage.binary_dilation(by_patch(view.scene.blade) > 0.2)
        sound = ~ndimage.binary_dilation(by_patch(view.scene.labelled) > 0, np.ones((3, 3)))
        if view.drawn is not None:
            damaged.append(some(view, view.drawn > 0.07, _DAMAGED_PER_VIEW))
            sound &= ~ndimage.binary_dilation(view.drawn > 0.002)
        ordinary.append(some(view, sound & near, _ORDINARY_PER_VIEW))
        ordinary.append(some(view, sound & ~near, _ORDINARY_PER_VIEW // 10))
    return torch.tensor(np.vstack(ordinary)).float(), torch.tensor(np.vstack(damaged)).float()


def _fitted(ordinary: Tensor, damaged: Tensor) -> Bank:
    """The critic is the mean of two: one reads all channels, and one the whitened features."""
    mean, scale = ordinary.mean(0), 1 / ordinary[::5].std(0)
    ordinary, damaged = (ordinary - mean) * scale, (damaged - mean) * scale
    # With damage in the covariance, the features keep what tells one kind from another.
    spread = sum(each.T @ each / len(each) for each in (ordinary[::3], damaged)) / 2
    variances, axes = torch.linalg.eigh(spread)
    whitening = axes[:, -_FEATURES:] / variances[-_FEATURES:].sqrt()
    features = ordinary @ whitening
    raw = _critic(ordinary, damaged, _RAW_NODES, noise=1.0)
    white = _critic(features, damaged @ whitening, _WHITE_NODES, noise=1.5)

    projection = whitening.T * scale
    hidden = torch.cat([raw[0].weight * scale, white[0].weight @ projection])
    bank = Bank(len(mean), _FEATURES, _ENTRIES, len(hidden))
    bank.load_state_dict(
        {
            "whiten.weight": projection,
            "whiten.bias": -projection @ mean,
            "critic.0.weight": hidden,
            "critic.0.bias": torch.cat([raw[0].bias, white[0].bias]) - hidden @ mean,
            "critic.2.weight": torch.cat([raw[2].weight, white[2].weight], dim=1) / 2,
            "critic.2.bias": (raw[2].bias + white[2].bias) / 2,
            "entries": _centres(F.normalize(features[torch.randperm(len(features))[:50_000]])),
            "distance_weight": torch.tensor(_DISTANCE_WEIGHT),
        }
    )
    return bank


def _critic(ordinary: Tensor, damaged: Tensor, nodes: int, noise: float) -> nn.Sequential:
    """Heavy noise keeps it to broad differences, which carry over from drawn damage to real."""
    critic = nn.Sequential(nn.Linear(ordinary.shape[1], nodes), nn.GELU(), nn.Linear(nodes, 1))
    optimizer = torch.optim.AdamW(critic.parameters(), 2e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, _STEPS)
    targets = torch.cat([torch.zeros(384), torch.ones(128)]).clamp(0.002, 0.998)
    for _ in range(_STEPS):
        rows = [x[torch.randint(len(x), (n,))] for x, n in ((ordinary, 384), (damaged, 128))]
        batch = torch.cat(rows)
        logits = critic(batch + noise * torch.randn_like(batch))[:, 0]
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(logits, targets).backward()
        optimizer.step()
        schedule.step()
    return critic


def _centres(points: Tensor) -> Tensor:
    """Spherical k-means."""
    centres = points[:_ENTRIES]
    for _ in range(5):
        centres = F.normalize(centres.index_add(0, (points @ centres.T).argmax(1), points))
    return centres


def _threshold(bank: Bank, frames: Sequence[TokenView], view: View) -> float:
    """The lowest score at which few enough spots lie outside the frames' labelled defects."""
    mask, views = read_model(DEFAULT_MASK), []
    finder = BladeFinder(mask, "cpu", torch.get_num_threads())
    for frame in frames:
        pixels = frame.scene.pixels
        scores, features = (x.numpy() for x in bank(torch.tensor(frame.taps).float().flatten(2)))
        probabilities = finder.probabilities([fit_to_input(pixels, mask.card.view)])[0]
        turbine = TurbineMap.from_probabilities(probabilities, pixels.shape[1::-1])
        views.append(Patches.on_blade(scores, features, None, view, turbine))

    def strays(patches: Patches, frame: TokenView, threshold: float) -> int:
        spots = spots_in(patches, threshold)
        boxes = spots.boxes_px[np.argsort(-spots.confidences)][:MOST_SPOTS].astype(int)
        return sum(
            not frame.scene.labelled[(y0 + y1) // 2, (x0 + x1) // 2] for x0, y0, x1, y1 in boxes
        )

    chosen = 0.99
    for threshold in np.arange(0.99, 0.2, -0.005):
        rate = np.mean([strays(*each, threshold) for each in zip(views, frames, strict=True)])
        if rate > _STRAY_SPOTS_PER_PHOTO:
            break
        chosen = threshold
    return score_of(chosen)


if __name__ == "__main__":
    typer.run(main)
