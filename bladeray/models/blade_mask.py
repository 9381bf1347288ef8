"""The blade mask: ViT tokens say what a patch is, and the pixels say where its edge lies."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bladeray.errors import BladerayError
from bladeray.models.backbone import load_backbone
from bladeray.models.bladeyolo.detail import conv_unit
from bladeray.models.bladeyolo.taps import TAPPED_BLOCKS, vit_taps
from bladeray.models.folder import SavedModel

CLASSES = ("background", "blade", "tower")
"""In the order of a mask file's values. The nacelle and the hub count as tower."""
INPUT_PX = 320


class MaskHead(nn.Module):
    def __init__(self, token_channels: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(len(TAPPED_BLOCKS) * token_channels, 48), nn.GELU())
        self.context = nn.Sequential(nn.Dropout2d(0.1), conv_unit(48, 32))
        self.coarse = nn.Conv2d(32, len(CLASSES), 1)
        self.hint = nn.Conv2d(32, 16, 1)
        self.edges = conv_unit(3, 16, kernel=5, stride=4)
        self.refine = nn.Sequential(
            conv_unit(16, 16), nn.Conv2d(16, 4 * len(CLASSES), 3, padding=1), nn.PixelShuffle(2)
        )

    def forward(self, images: Tensor, taps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Class logits at stride 2, and at stride 16 from the tokens alone."""
        tokens = torch.cat([tap.permute(0, 2, 3, 1) for tap in taps], dim=-1)
        context = self.context(self.embed(tokens).permute(0, 3, 1, 2))
        coarse = self.coarse(context)
        hint = F.interpolate(self.hint(context), scale_factor=4, mode="bilinear")
        correction = self.refine(hint + self.edges(images))
        return F.interpolate(coarse, scale_factor=8, mode="bilinear") + correction, coarse


class BladeMask(nn.Module):
    """RGB in 0..1 to the probability of each of CLASSES, at half the input's size."""

    def __init__(self, vit: Any, head: MaskHead) -> None:
        super().__init__()
        self.vit, self.head = vit, head

    def forward(self, images: Tensor) -> Tensor:
        return self.head(images, vit_taps(self.vit, images))[0].softmax(1)


def load_blade_mask(saved: SavedModel) -> BladeMask:
    if saved.card.backbone is None:
        raise BladerayError(f"The model.json of {saved.card.name} names no backbone")
    vit: Any = load_backbone(saved.card.backbone, dynamic_img_size=True)
    head = MaskHead(vit.embed_dim)
    head.load_state_dict(saved.tensors())
    return BladeMask(vit, head).eval()
