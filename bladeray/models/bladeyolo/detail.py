"""The Detail-Enhanced Multi-scale Branch of the paper."""

from torch import Tensor, nn

from bladeray.models.bladeyolo.architecture import Widths
from bladeray.models.bladeyolo.wavelet import WaveletConv


def conv_unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return _activated(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), outputs)


def _activated(layer: nn.Module, channels: int) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(channels), nn.GELU())


class DetailBranch(nn.Module):
    """Edges and texture at strides 8, 16 and 32, which a ViT's patches blur."""

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        self.channels = widths.detail
        stem, (fine, medium, large) = widths.stem, widths.detail
        (conv, *activation), pool = conv_unit(3, stem, stride=2), nn.MaxPool2d(3, 2, padding=1)
        rest = [pool, *activation] if widths.pool_early else [*activation, pool]
        self.stem = nn.Sequential(conv, *rest)
        self.fine = nn.Sequential(
            conv_unit(stem, fine, stride=2),
            conv_unit(fine, fine),
            _activated(WaveletConv(fine, kernel=3, levels=1), fine),
        )
        self.medium = nn.Sequential(
            conv_unit(stem, medium, stride=2),
            conv_unit(medium, medium, stride=2),
            conv_unit(medium, medium),
        )
        self.large = nn.Sequential(
            WaveletConv(stem, widths.wavelet_kernel, levels=2),
            nn.AvgPool2d(2),
            conv_unit(stem, medium, kernel=1),
            conv_unit(medium, large, stride=2),
            conv_unit(large, large, stride=2),
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        stem = self.stem(images)
        return [self.fine(stem), self.medium(stem), self.large(stem)]
