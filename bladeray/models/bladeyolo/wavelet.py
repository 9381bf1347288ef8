"""Wavelet convolution (Finder et al., ECCV 2024): small kernels on Haar sub-bands see far."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class GainedDepthwise(nn.Conv2d):
    """A depthwise convolution with a learnt gain per channel."""

    def __init__(self, channels: int, kernel: int, gain: float) -> None:
        super().__init__(channels, channels, kernel, 1, kernel // 2, groups=channels, bias=False)
        self.gain = nn.Parameter(torch.full((channels,), gain))

    def forward(self, maps: Tensor) -> Tensor:
        return self._conv_forward(maps, self.weight * self.gain[:, None, None, None], None)


class WaveletConv(nn.Module):
    haar: Tensor

    def __init__(self, channels: int, kernel: int, levels: int) -> None:
        super().__init__()
        self.direct = GainedDepthwise(channels, kernel, gain=1.0)
        self.levels = nn.ModuleList(
            GainedDepthwise(4 * channels, kernel, gain=0.1) for _ in range(levels)
        )
        self.register_buffer("haar", _haar_filters(channels), persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        return self.direct(maps) + self._filter_bands(maps, level=0)

    def _filter_bands(self, maps: Tensor, level: int) -> Tensor:
        channels, height, width = maps.shape[1:]
        if height % 2 or width % 2:
            even = F.pad(maps, (0, width % 2, 0, height % 2))
            return self._filter_bands(even, level)[..., :height, :width]
        bands = F.conv2d(maps, self.haar, stride=2)
        filtered = self.levels[level](bands)
        if level + 1 < len(self.levels):
            deeper = self._filter_bands(bands[:, :channels], level + 1)
            filtered = filtered + F.pad(deeper, (0, 0, 0, 0, 0, 3 * channels))
        return F.conv_transpose2d(filtered, self.haar, stride=2)


def _haar_filters(channels: int) -> Tensor:
    """Orthonormal, low band first. At these widths a dense filter is faster than a grouped one."""
    signs = torch.tensor([[1.0, 1.0], [1.0, -1.0]])
    bands = torch.kron(signs, signs).view(4, 1, 2, 2) / 2
    return torch.kron(bands, torch.eye(channels)[:, :, None, None])
