"""What the two segmenting networks are scored on."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from bladeray.datasets.drawing.layer import LOOK_ALIKE

_STRIDE_PX = 4
_LOOK_ALIKE_WEIGHT = 2


def as_images(pixels: Sequence[NDArray[np.uint8]]) -> Tensor:
    return torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2) / 255


def shares(maps: Sequence[NDArray[np.uint8]], count: int) -> Tensor:
    """Each value's share of each output cell. Unknown pixels add to none of them."""
    every_other = torch.from_numpy(np.stack(maps)[:, None, ::2, 1::2].copy())
    planes = (every_other == torch.arange(count, dtype=torch.uint8)[:, None, None]).float()
    planes[:, :1] += _LOOK_ALIKE_WEIGHT * (every_other == LOOK_ALIKE)
    return F.avg_pool2d(planes, _STRIDE_PX // 2)


def damage_loss(logits: Tensor, truth: Tensor, naming: float = 0.5) -> Tensor:
    """Scored picture by picture, so that a pin hole counts as much as a burn.

    Finding damage and naming it are scored apart, and `naming` is the weight of the second.
    """
    log_probabilities = logits.contiguous().log_softmax(1)
    log_sound, log_damage = log_probabilities[:, 0], log_probabilities[:, 1:].logsumexp(1)
    damage, marked, known = log_damage.exp(), truth[:, 1:].sum(1), truth.sum(1).clamp(max=1)
    area = marked.sum((1, 2))
    misses = -(marked * log_damage).sum((1, 2)) / (area + 2)
    misnamed = -(truth[:, 1:] * (log_probabilities[:, 1:] - log_damage[:, None])).sum((1, 2, 3))
    alarms = -(truth[:, 0] * log_sound * (0.1 + damage.detach())).sum((1, 2))
    # The root keeps a small false spot from being drowned by a large one.
    alarms = (1 + alarms).sqrt() - 1
    overlap = 2 * (damage * marked).sum((1, 2)) / ((damage * known).sum((1, 2)) + area + 1e-3)
    dice = (1 - overlap) * (area > 0.5)
    return (0.6 * misses + naming * misnamed / (area + 2) + 0.08 * alarms + dice).mean()


def parts_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy, and Dice on the blade so that a thin one counts like a wide one."""
    log_probabilities = logits.contiguous().log_softmax(1)
    blade, marked = log_probabilities[:, 1].exp() * truth.sum(1), truth[:, 1]
    dice = (2 * (blade * marked).mean((1, 2)) + 0.003) / ((blade + marked).mean((1, 2)) + 0.003)
    return -2 * (truth * log_probabilities).sum(1).mean() + 1 - dice.mean()


def reach_loss(reach: Tensor, inside: Sequence[NDArray[np.bool_]]) -> Tensor:
    """How well each cell inside a region gives that region's box, by generalised IoU."""
    losses = []
    for distances, pixels in zip(reach, inside, strict=True):
        if not pixels.any():
            continue
        _, regions, stats, _ = cv2.connectedComponentsWithStats(pixels.astype(np.uint8))
        ids = np.asarray(regions, np.int64)[
            _STRIDE_PX // 2 :: _STRIDE_PX, _STRIDE_PX // 2 :: _STRIDE_PX
        ]
        rows, columns = np.nonzero(ids)
        if len(rows):
            start, size = (
                torch.tensor(stats[ids[rows, columns], :4] / _STRIDE_PX).float().chunk(2, 1)
            )
            centres = torch.tensor(np.column_stack([columns, rows]) + 0.5).float()
            before, after = distances[:, rows, columns].T.chunk(2, 1)
            found = torch.cat([centres - before, centres + after], 1)
            losses.append(
                generalized_box_iou_loss(found, torch.cat([start, start + size], 1), "mean")
            )
    return sum(losses, 0 * reach.sum()) / len(reach)
