"""Join the ViT's taps and the detail maps into features at strides 8, 16 and 32."""

from collections.abc import Sequence
from itertools import zip_longest

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bladeray.models.bladeyolo.architecture import STRIDES_PX, Architecture
from bladeray.models.bladeyolo.taps import TAPPED_BLOCKS


class Fusion(nn.Module):
    """A 1x1 convolution over a resized tap and its detail map, side by side.

    It is split in two so that the tap is narrowed before it is enlarged. Both steps are linear,
    so the result is the same.
    """

    def __init__(self, tap: int, detail: int | None, outputs: int, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.from_tap = nn.Linear(tap, outputs, bias=False)
        self.from_detail = nn.Conv2d(detail, outputs, 1, bias=False) if detail else None
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, tap: Tensor, detail: Tensor | None) -> Tensor:
        fused = self.from_tap(tap.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        if self.scale != 1:
            fused = F.interpolate(fused, scale_factor=self.scale, mode="bilinear")
        if self.from_detail is not None:
            fused = fused + self.from_detail(detail)
        return F.relu(self.norm(fused), inplace=True)


class PaperFusion(nn.ModuleList):
    """Each level sees one tap."""

    def __init__(self, architecture: Architecture, tap: int, details: Sequence[int]) -> None:
        super().__init__(
            Fusion(tap, detail, architecture.widths.fused, architecture.tap_stride_px / stride_px)
            for stride_px, detail in zip_longest(STRIDES_PX, details)
        )

    def forward(self, taps: Sequence[Tensor], details: Sequence[Tensor]) -> list[Tensor]:
        return [fuse(tap, detail) for fuse, tap, detail in zip_longest(self, taps, details)]


class BalancedFusion(nn.Module):
    """Every level sees all three taps. They are far larger than a detail map, so each branch is
    normalised before the two are added."""

    def __init__(self, architecture: Architecture, tap: int, details: Sequence[int]) -> None:
        super().__init__()
        channels, fused = len(TAPPED_BLOCKS) * tap, architecture.widths.fused
        self.scales = [architecture.tap_stride_px / stride_px for stride_px in STRIDES_PX]
        self.standardise = _Standardise(channels)
        self.from_taps = nn.ModuleList(_projection(channels, fused) for _ in STRIDES_PX)
        self.from_details = nn.ModuleList(_projection(detail, fused) for detail in details)

    def forward(self, taps: Sequence[Tensor], details: Sequence[Tensor]) -> list[Tensor]:
        """`details` are for the finest levels, and may be fewer than three."""
        joined, levels = self.standardise(torch.cat([*taps], dim=1)), []
        for level, scale in enumerate(self.scales):
            fused = self.from_taps[level](joined)
            if scale != 1:
                fused = F.interpolate(fused, scale_factor=scale, mode="bilinear")
            if level < len(details):
                fused = fused + self.from_details[level](details[level])
            levels.append(F.relu(fused))
        return levels


class _Standardise(nn.BatchNorm2d):
    """Learns nothing, so that no gradient is computed for the wide taps."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, affine=False)
        del self.weight, self.bias  # Without them, ONNX export cannot tell the number of channels.
        self.register_buffer("weight", torch.ones(channels), persistent=False)
        self.register_buffer("bias", torch.zeros(channels), persistent=False)


def _projection(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))
