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
GATE = "gate"
"""The tensor of the gate's weights and then its bias, in a mask that has one."""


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

    def __init__(self, vit: Any, head: MaskHead, gate: nn.Linear | None = None) -> None:
        """The `gate` gives the log-odds that a blade is in view. If none is, all is background."""
        super().__init__()
        self.vit, self.head, self.gate = vit, head, gate

    def forward(self, images: Tensor) -> Tensor:
        probabilities, summary = self.ungated(images)
        if self.gate is None:
            return probabilities
        turbine = probabilities[:, 1:] * (self.gate(summary) > 0)[..., None, None]
        return torch.cat([1 - turbine.sum(1, keepdim=True), turbine], dim=1)

    def ungated(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The probabilities, and the mean token of the frame and of what is taken for blade."""
        taps = vit_taps(self.vit, images)
        fine, coarse = self.head(images, taps)
        tokens, blade = torch.cat(taps, dim=1), coarse.softmax(1)[:, 1:2] + 1e-4
        on_blade = (tokens * blade).sum((2, 3)) / blade.sum((2, 3))
        return fine.softmax(1), torch.cat([tokens.mean((2, 3)), on_blade], dim=1)


def load_blade_mask(saved: SavedModel) -> BladeMask:
    if saved.card.backbone is None:
        raise BladerayError(f"The model.json of {saved.card.name} names no backbone")
    vit: Any = load_backbone(saved.card.backbone, dynamic_img_size=True)
    head, tensors, gate = MaskHead(vit.embed_dim), saved.tensors(), None
    if (weights := tensors.pop(GATE, None)) is not None:
        gate = nn.Linear(len(weights) - 1, 1)
        gate.load_state_dict({"weight": weights[None, :-1], "bias": weights[-1:]})
    head.load_state_dict(tensors)
    return BladeMask(vit, head, gate).eval()
