"""The three maps that BladeYOLO takes from its ViT."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bladeray.models.backbone import IMAGENET_MEAN, IMAGENET_STD

TAPPED_BLOCKS = (3, 7, 11)
TAP_STRIDE_PX = 16


def vit_taps(vit: Any, images: Tensor, blocks: Sequence[int] = TAPPED_BLOCKS) -> list[Tensor]:
    """Normalised patch maps, B x C x H/16 x W/16, of RGB images in 0..1."""
    patch_px = vit.patch_embed.patch_size[0]
    if patch_px != TAP_STRIDE_PX:
        size = [side // TAP_STRIDE_PX * patch_px for side in images.shape[2:]]
        images = F.interpolate(images, size, mode="bilinear")
    # With plain numbers, because a tensor made here would be a copy that no CUDA graph can hold.
    channels = zip(images.split(1, dim=1), IMAGENET_MEAN, IMAGENET_STD, strict=True)
    return vit.forward_intermediates(
        torch.cat([(channel - mean) / std for channel, mean, std in channels], dim=1),
        indices=list(blocks),
        norm=True,
        stop_early=True,
        intermediates_only=True,
    )


@torch.no_grad()
def frozen_taps(vit: Any, images: Tensor) -> list[Tensor]:
    """The taps of a ViT with nothing injected. They never change in training, so can be cached."""
    return vit_taps(vit, images)


def fix_input_size(vit: Any, input_px: int) -> None:
    """Resample the position embedding once. Doing so in every pass cannot be exported to ONNX."""
    side_px = input_px // TAP_STRIDE_PX * vit.patch_embed.patch_size[0]
    vit.set_input_size(img_size=(side_px, side_px))
    if getattr(vit, "rope", None) is not None:
        vit.rope = _FixedRotaryEmbedding(vit.rope.get_embed(shape=vit.patch_embed.grid_size))


class _FixedRotaryEmbedding(nn.Module):
    """timm makes DINOv3's on the CPU in every pass, and no CUDA graph can hold that copy."""

    embedding: Tensor

    def __init__(self, embedding: Tensor) -> None:
        super().__init__()
        self.register_buffer("embedding", embedding, persistent=False)

    def get_embed(self, shape: Sequence[int]) -> Tensor:
        return self.embedding
