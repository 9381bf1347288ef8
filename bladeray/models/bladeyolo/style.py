"""The Style-Injector: tells the frozen ViT about a photo's light and haze."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bladeray.models.bladeyolo.detail import conv_unit
from bladeray.models.bladeyolo.taps import TAPPED_BLOCKS, vit_taps
from bladeray.models.custom_ops import custom_op, emitting_custom_ops

_DROPOUT = 0.1


@torch.no_grad()
def style_image(images: Tensor) -> Tensor:
    """The image rebuilt from its Fourier amplitudes alone: appearance without structure.

    The paper's averaged phase is one angle per channel, which the final modulus cancels.
    The logarithm tames the spike at the origin without looking at the rest of the batch.
    """
    if emitting_custom_ops.is_on:
        return custom_op("style_image", images)
    if torch.jit.is_tracing():
        return _without_phase(images).abs().log1p()
    amplitudes = torch.fft.rfft2(images.float()).abs()
    return torch.fft.irfft2(amplitudes, s=images.shape[2:]).abs().log1p().to(images.dtype)


def _without_phase(images: Tensor) -> Tensor:
    """The same two transforms as matrix products, because an FFT cannot be exported to ONNX."""
    height, width = (int(side) for side in images.shape[2:])
    down, across = np.fft.fft(np.eye(height)), np.fft.rfft(np.eye(width))
    cos, sin = images.new_tensor(down.real), images.new_tensor(down.imag)
    real, imaginary = (images @ images.new_tensor(part) for part in (across.real, across.imag))
    amplitudes = (
        (cos @ real - sin @ imaginary).square() + (cos @ imaginary + sin @ real).square()
    ).sqrt() / height
    from_real, from_imaginary = (
        images.new_tensor(np.fft.irfft(unit * np.eye(width // 2 + 1))) for unit in (1, 1j)
    )
    return cos @ amplitudes @ from_real - sin @ amplitudes @ from_imaginary


def _silent_mlp(channels: int, hidden: int, *middle: nn.Module) -> nn.Sequential:
    """Starts at zero, so that adding it to a trained network changes nothing at first."""
    last = nn.Linear(hidden, channels)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(
        nn.Linear(channels, hidden), nn.GELU(), *middle, nn.Dropout(_DROPOUT), last
    )


class BlockInjector(nn.Module):
    """Adds a style token beside a block's attention, and an adapter beside its MLP."""

    def __init__(self, channels: int, adapter: int) -> None:
        super().__init__()
        # Attention to a single token has weight 1 whatever the query, which leaves only its
        # value and output projections.
        token = min(channels, adapter)
        self.style = _silent_mlp(channels, token, nn.Linear(token, token))
        self.adapter = _silent_mlp(channels, adapter)

    def attach(self, block: Any, descriptor: Tensor, hooks: ExitStack) -> None:
        """Hooks, because DINOv2's and DINOv3's blocks share these names but not their arguments."""
        attended: list[Tensor] = []
        for handle in (
            block.drop_path1.register_forward_hook(
                lambda _, __, update: update + self.style(descriptor)[:, None]
            ),
            block.norm2.register_forward_pre_hook(lambda _, inputs: attended.extend(inputs)),
            block.drop_path2.register_forward_hook(
                lambda _, __, update: update + self.adapter(attended.pop())
            ),
        ):
            hooks.enter_context(handle)


class StyleInjector(nn.Module):
    def __init__(self, channels: int, adapter: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            conv_unit(3, 16),
            conv_unit(16, 32),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(32, channels),
            nn.LayerNorm(channels),
        )
        self.injectors = nn.ModuleList(BlockInjector(channels, adapter) for _ in TAPPED_BLOCKS)

    def forward(self, vit: Any, images: Tensor) -> list[Tensor]:
        """The ViT's taps with style injected. Gradients pass through the frozen blocks."""
        descriptor = self.encoder(style_image(images))
        injector: Any
        with ExitStack() as hooks:
            for index, injector in zip(TAPPED_BLOCKS, self.injectors, strict=True):
                injector.attach(vit.blocks[index], descriptor, hooks)
            return vit_taps(vit, images)
