"""The whole detector."""

from collections.abc import Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bladeray.models.bladeyolo.architecture import Architecture
from bladeray.models.bladeyolo.cross_mamba import CrossMamba
from bladeray.models.bladeyolo.detail import DetailBranch
from bladeray.models.bladeyolo.fusion import BalancedFusion, PaperFusion
from bladeray.models.bladeyolo.neck import Neck, detection_head
from bladeray.models.bladeyolo.style import StyleInjector
from bladeray.models.bladeyolo.taps import TAP_STRIDE_PX, frozen_taps
from bladeray.models.detector import Detector
from bladeray.models.mobilenet import MobileNet

_PRETRAINED_DETAIL_LEVELS = 2


class BladeYolo(Detector):
    """Takes RGB in 0..1, of any height and width that 32 divides."""

    def __init__(self, architecture: Architecture, classes: int, vit: Any) -> None:
        super().__init__()
        widths = architecture.widths
        self.vit_reduction = architecture.tap_stride_px // TAP_STRIDE_PX
        self.style, self.cross_mamba = None, None
        self.detail: DetailBranch | MobileNet | None = None
        if architecture.style_injector:
            self.style = StyleInjector(vit.embed_dim, widths.adapter)
        if architecture.detail_branch and architecture.is_balanced:
            self.detail = MobileNet(_PRETRAINED_DETAIL_LEVELS)
        elif architecture.detail_branch:
            self.detail = DetailBranch(widths)
        fusion = BalancedFusion if architecture.is_balanced else PaperFusion
        self.fusions = fusion(
            architecture, vit.embed_dim, self.detail.channels if self.detail else ()
        )
        if architecture.cross_mamba:
            self.cross_mamba = nn.ModuleList(CrossMamba(architecture) for _ in range(2))
        self.neck = Neck(widths)
        self.head = detection_head(widths, classes)
        self.to(memory_format=torch.channels_last)
        self.vit = vit.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.vit.eval()
        return self

    def taps(self, images: Tensor) -> list[Tensor]:
        if self.vit_reduction > 1:
            images = F.avg_pool2d(images, self.vit_reduction)
        return frozen_taps(self.vit, images) if self.style is None else self.style(self.vit, images)

    def pyramid(self, images: Tensor, taps: Sequence[Tensor] | None = None) -> list[Tensor]:
        """Given `taps` spare the ViT's pass, unless the Style-Injector is on."""
        if taps is None:
            taps = self.taps(images)
        elif self.style is not None:
            raise ValueError("the Style-Injector changes the taps, so they cannot be cached")
        details = []
        if self.detail is not None:
            details = self.detail(images.contiguous(memory_format=torch.channels_last))
        f3, f4, f5 = self.fusions(taps, details)
        if self.cross_mamba is not None:
            f4 = self.cross_mamba[0](f4, f5)
            f3 = self.cross_mamba[1](f3, f4)
        return self.neck(f3, f4, f5)
