"""The whole detector."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from bladeray.models.bladeyolo.architecture import Architecture
from bladeray.models.bladeyolo.cross_mamba import CrossMamba
from bladeray.models.bladeyolo.detail import DetailBranch, Fusion
from bladeray.models.bladeyolo.neck import Neck, detection_head
from bladeray.models.bladeyolo.style import StyleInjector
from bladeray.models.bladeyolo.taps import frozen_taps
from bladeray.models.detector import Detector

_TAP_SCALES = (2.0, 1.0, 0.5)


class BladeYolo(Detector):
    """Takes RGB in 0..1, of any height and width that 32 divides."""

    def __init__(self, architecture: Architecture, classes: int, vit: Any) -> None:
        super().__init__()
        widths = architecture.widths
        self.style, self.detail, self.cross_mamba = None, None, None
        if architecture.style_injector:
            self.style = StyleInjector(vit.embed_dim, widths.adapter)
        if architecture.detail_branch:
            self.detail = DetailBranch(widths)
        self.fusions = nn.ModuleList(
            Fusion(vit.embed_dim, detail if self.detail else None, widths.fused, scale)
            for detail, scale in zip(widths.detail, _TAP_SCALES, strict=True)
        )
        if architecture.cross_mamba:
            self.cross_mamba = nn.ModuleList(
                CrossMamba(widths, architecture.mamba_mlps) for _ in range(2)
            )
        self.neck = Neck(widths)
        self.head = detection_head(widths, classes)
        self.to(memory_format=torch.channels_last)
        self.vit = vit.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.vit.eval()
        return self

    def pyramid(self, images: Tensor, taps: Sequence[Tensor] | None = None) -> list[Tensor]:
        """`taps` from `frozen_taps` spare the ViT's pass, unless the Style-Injector is on."""
        if self.style is not None:
            if taps is not None:
                raise ValueError("the Style-Injector changes the taps, so they cannot be cached")
            taps = self.style(self.vit, images)
        elif taps is None:
            taps = frozen_taps(self.vit, images)
        details = [None] * len(taps)
        if self.detail is not None:
            details = self.detail(images.contiguous(memory_format=torch.channels_last))
        f3, f4, f5 = (
            fuse(tap, detail) for fuse, tap, detail in zip(self.fusions, taps, details, strict=True)
        )
        if self.cross_mamba is not None:
            f4 = self.cross_mamba[0](f4, f5)
            f3 = self.cross_mamba[1](f3, f4)
        return self.neck(f3, f4, f5)
