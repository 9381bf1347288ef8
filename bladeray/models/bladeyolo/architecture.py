"""The choices that define a BladeYOLO, and the widths of each size."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

STRIDES_PX = (8, 16, 32)


@dataclass(frozen=True)
class Widths:
    """Channels outside the ViT. Triples are for strides 8, 16 and 32."""

    stem: int
    detail: tuple[int, int, int]
    wavelet_kernel: int
    fused: int
    scan: int
    states: int
    neck: tuple[int, int, int]
    neck_repeats: int
    box_branch: int
    adapter: int
    pool_early: bool = False
    """Pool the stem before normalising it, which saves a tenth of a narrow network's work."""


WIDTHS = {
    "n": Widths(
        stem=16,
        detail=(24, 24, 32),
        wavelet_kernel=3,
        fused=48,
        scan=32,
        states=4,
        neck=(32, 64, 64),
        neck_repeats=1,
        box_branch=32,
        adapter=32,
        pool_early=True,
    ),
    "s": Widths(
        stem=16,
        detail=(24, 32, 64),
        wavelet_kernel=5,
        fused=128,
        scan=128,
        states=8,
        neck=(128, 192, 192),
        neck_repeats=1,
        box_branch=64,
        adapter=192,
    ),
    "l": Widths(
        stem=16,
        detail=(16, 32, 64),
        wavelet_kernel=5,
        fused=384,
        scan=768,
        states=16,
        neck=(256, 512, 512),
        neck_repeats=2,
        box_branch=64,
        adapter=768,
    ),
}


class Architecture(BaseModel, frozen=True, extra="forbid"):
    """The paper's network is `Architecture(size="l", mamba_mlps=True)`."""

    size: Literal["n", "s", "l"] = "n"
    design: Literal["paper", "balanced"] = "paper"
    """`balanced` has a pretrained detail branch, weighs it equally with the ViT, and lets
    Cross-Mamba's guide reach the output. Cards of release 0.1.0 name no design."""
    tap_stride_px: Literal[16, 32] = 16
    """At 32 the ViT sees the picture at half size, for a fifth of the work."""
    style_injector: bool = True
    detail_branch: bool = True
    cross_mamba: bool = True
    mamba_mlps: bool = False
    """An MLP after each Cross-Mamba block, which the paper's parameter count suggests."""

    @property
    def widths(self) -> Widths:
        return WIDTHS[self.size]

    @property
    def is_balanced(self) -> bool:
        return self.design == "balanced"
