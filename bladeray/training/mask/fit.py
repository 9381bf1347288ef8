"""Fit the blade mask's head on a frozen ViT, and score it on groups that it never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from torch import Tensor

from bladeray.datasets.formats.masks import BLADE_VALUE, read_mask
from bladeray.datasets.groups import assign_folds
from bladeray.datasets.labels import LabelledPhoto
from bladeray.datasets.leaks.related import regrouped
from bladeray.errors import BladerayError
from bladeray.evaluation.mask import enlarged, pixel_counts, pooled_ious
from bladeray.models.backbone import DINOV2, load_backbone, reference_to
from bladeray.models.blade_mask import CLASSES, INPUT_PX, MaskHead
from bladeray.models.bladeyolo.taps import frozen_taps
from bladeray.models.card import ModelCard, View
from bladeray.models.folder import SavedModel
from bladeray.photo.decode import Pixels
from bladeray.training.mask.views import UNKNOWN, Mask, altered_view, blurred_ground, plain_view

_BATCH = 8
_FOLDS = 3
_SOURCE_PX = 540
_SURE = 0.8
_SPOT_SHARE = 0.02


class MaskSettings(BaseModel, frozen=True):
    name: str = "blade-mask"
    backbone: str = DINOV2
    steps: int = Field(default=500, gt=0)
    altered_views: int = Field(default=2, ge=0)
    """For each photo, besides the photo as it is. Each view takes 1.3 MB of memory."""
    seed: int = Field(default=0, ge=0)
    credit: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Example:
    pixels: Pixels
    mask: Mask
    taps: Tensor


def train_blade_mask(
    masked: Sequence[LabelledPhoto],
    boxed: Sequence[LabelledPhoto],
    settings: MaskSettings,
    report: Callable[[str], None] = lambda _: None,
) -> SavedModel:
    """Learn from `masked` photos, and from `boxed` ones, whose defect boxes lie on blades.

    Heads fitted without one fold of groups each give the scores, and between them draw the masks
    of the boxed photos. The saved head is then fitted on everything.
    """
    masked = regrouped(masked, "cpu")
    if len({photo.group for photo in masked}) < 2:
        raise BladerayError("Training a blade mask needs photos from at least two groups")
    reference = reference_to(settings.backbone)
    vit = load_backbone(reference, dynamic_img_size=True)
    random = np.random.default_rng(settings.seed)

    report(f"Encoding {len(masked)} masked photos")
    views = [_views(vit, *_read_masked(photo), settings, random) for photo in masked]
    folds = np.array(assign_folds([photo.group for photo in masked], _FOLDS, settings.seed))
    teachers, scores = [], []
    for fold in np.unique(folds):
        held_out = np.flatnonzero(folds == fold).tolist()
        seen = [each for index in np.flatnonzero(folds != fold) for each in views[index]]
        teachers.append(_fit(seen, settings))
        score = pooled_ious(
            pixel_counts(_predict(teachers[-1], views[index][0]), _read_masked(masked[index])[1])
            for index in held_out
        )
        scores.append({"groups": sorted({masked[index].group for index in held_out}), **score})
        report(f"Fold {fold + 1}, {len(held_out)} unseen photos: blade IoU {score['blade_iou']}")

    if boxed:
        report(f"Drawing masks for {len(boxed)} boxed photos")
    views += [_model_labelled_views(vit, teachers, photo, settings, random) for photo in boxed]
    for photo in masked[::4]:
        views.append([_encode(vit, *blurred_ground(*_read_masked(photo), INPUT_PX, random))])
    report("Fitting on all photos")
    head = _fit([each for group in views for each in group], settings, stretch=2)
    card = ModelCard(
        name=settings.name,
        kind="blade-mask",
        classes=CLASSES,
        view=View(input_px=INPUT_PX),
        backbone=reference,
        training=settings.model_dump(include={"steps", "altered_views", "seed"})
        | {"masked_photos": len(masked), "model_labelled_photos": len(boxed)},
        credit=settings.credit,
        scores={"held_out": scores},
    )
    return SavedModel.from_tensors(card, head.state_dict())


def _read_masked(labelled: LabelledPhoto) -> tuple[Pixels, Mask]:
    if labelled.mask_path is None:
        raise BladerayError(f"{labelled.path} has no mask: expected images/ beside masks/")
    pixels, mask = labelled.open().pixels(_SOURCE_PX), read_mask(labelled.mask_path)
    if abs(mask.shape[1] / mask.shape[0] * pixels.shape[0] / pixels.shape[1] - 1) > 0.02:
        raise BladerayError(f"{labelled.mask_path} does not have the shape of its upright photo")
    fitted = cv2.resize(mask, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return pixels, np.asarray(fitted, np.uint8)


def _images(pixels: Sequence[Pixels]) -> Tensor:
    return torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2) / 255


def _encode(vit: Any, pixels: Pixels, mask: Mask) -> _Example:
    taps = torch.cat(frozen_taps(vit, _images([pixels])), dim=1)
    return _Example(pixels, mask, taps[0].permute(1, 2, 0).half().contiguous())


def _views(
    vit: Any, pixels: Pixels, mask: Mask, settings: MaskSettings, random: Generator
) -> list[_Example]:
    plain = _encode(vit, *plain_view(pixels, mask, INPUT_PX))
    return [plain, *_altered(vit, pixels, mask, settings, random)]


def _altered(
    vit: Any, pixels: Pixels, mask: Mask, settings: MaskSettings, random: Generator
) -> list[_Example]:
    views = (altered_view(pixels, mask, INPUT_PX, random) for _ in range(settings.altered_views))
    return [_encode(vit, *view) for view in views]


def _model_labelled_views(
    vit: Any,
    teachers: Sequence[MaskHead],
    photo: LabelledPhoto,
    settings: MaskSettings,
    random: Generator,
) -> list[_Example]:
    """Keep what the teachers are sure of, corrected by the boxes."""
    pixels = photo.open().pixels(_SOURCE_PX)
    height_px, width_px = pixels.shape[:2]
    mask = np.full((height_px, width_px), UNKNOWN, np.uint8)
    plain = _encode(vit, *plain_view(pixels, mask, INPUT_PX))
    probabilities = enlarged(
        np.mean([_predict(head, plain) for head in teachers], axis=0), mask.shape
    )
    mask[probabilities[0] > _SURE] = 0
    mask[probabilities[2] > _SURE] = 2
    mask[probabilities[BLADE_VALUE] > 0.5] = BLADE_VALUE
    for x0, y0, x1, y1 in photo.boxes_px(width_px, height_px).round().astype(int):
        box = np.s_[y0:y1, x0:x1]
        mask[box][probabilities[0][box] < 0.5] = (
            BLADE_VALUE  # Not the tower, whatever it resembles.
        )
        if mask[box].size < _SPOT_SHARE * mask.size:
            middle = mask[box][(y1 - y0) // 4 : (y0 - y1) // 4, (x1 - x0) // 4 : (x0 - x1) // 4]
            middle[...] = BLADE_VALUE
    plain = replace(plain, mask=plain_view(pixels, mask, INPUT_PX)[1])
    return [plain, *_altered(vit, pixels, mask, settings, random)]


def _logits(head: MaskHead, batch: Sequence[_Example]) -> tuple[Tensor, Tensor]:
    taps = torch.stack([each.taps for each in batch]).float().permute(0, 3, 1, 2)
    return head(_images([each.pixels for each in batch]), [taps])


def _fit(examples: Sequence[_Example], settings: MaskSettings, stretch: int = 1) -> MaskHead:
    torch.manual_seed(settings.seed)
    steps = settings.steps * stretch
    head = MaskHead(examples[0].taps.shape[-1] // 3)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, steps, pct_start=0.15)
    for picks in torch.randint(len(examples), (steps, _BATCH)).tolist():
        batch = [examples[pick] for pick in picks]
        masks = torch.from_numpy(np.stack([each.mask for each in batch]))
        planes = torch.stack([masks == value for value in range(len(CLASSES))], dim=1).float()
        shares = F.avg_pool2d(planes, 2)
        fine, coarse = _logits(head, batch)
        optimizer.zero_grad()
        (_loss(fine, shares) + 0.5 * _loss(coarse, F.avg_pool2d(shares, 8))).backward()
        optimizer.step()
        schedule.step()
    return head.eval()


def _loss(logits: Tensor, shares: Tensor) -> Tensor:
    """Cross-entropy, plus each photo's Dice loss so that a thin blade counts like a wide one."""
    log_probabilities = logits.contiguous().log_softmax(1)
    blade, truth = log_probabilities[:, BLADE_VALUE].exp() * shares.sum(1), shares[:, BLADE_VALUE]
    slack = 0.003
    dice = (2 * (blade * truth).mean((1, 2)) + slack) / ((blade + truth).mean((1, 2)) + slack)
    return -(shares * log_probabilities).sum(1).mean() + 0.5 * (1 - dice.mean())


@torch.no_grad()
def _predict(head: MaskHead, example: _Example) -> NDArray[np.float32]:
    return _logits(head, [example])[0].softmax(1)[0].contiguous().numpy()
