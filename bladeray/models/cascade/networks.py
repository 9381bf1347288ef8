"""The three networks. Each takes RGB in 0..1."""

from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bladeray.models.backbone import IMAGENET_MEAN, IMAGENET_STD
from bladeray.models.bladeyolo.taps import TAPPED_BLOCKS, vit_taps

PROPOSER_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
_PARTS = 3
_LEAST_PROBABILITY = 1e-7
"""Half precision still holds it."""


def _conv(inputs: int, outputs: int, kernel: int = 1, **options: Any) -> nn.Sequential:
    padding = kernel // 2 * options.get("dilation", 1)
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=padding, bias=False, **options)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _separable(channels: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        _conv(channels, channels, kernel, groups=channels), _conv(channels, channels)
    )


def vit_tokens(vit: Any, images: Tensor) -> Tensor:
    """Batch x rows x columns x the channels of all taps."""
    return torch.cat([tap.permute(0, 2, 3, 1) for tap in vit_taps(vit, images)], dim=-1)


class FrameHead(nn.Module):
    """Reads a whole frame's tokens. The pixels only sharpen the edges."""

    def __init__(self, token_channels: int, labels: int) -> None:
        super().__init__()
        width, self._planes = 160, (_PARTS, labels, 1)
        self.embed = nn.Sequential(nn.Linear(len(TAPPED_BLOCKS) * token_channels, width), nn.GELU())
        self.overall = nn.Linear(2 * width, width)
        self.context = nn.ModuleList(_separable(width, side) for side in (5, 5, 3))
        self.dropout = nn.Dropout2d(0.1)
        self.coarse = nn.Conv2d(width, sum(self._planes), 1)
        self.hint = nn.Sequential(nn.Conv2d(width, 4 * 16, 1), nn.PixelShuffle(2))
        self.edges = _conv(3, 16, 5, stride=4)
        self.refine = nn.Sequential(_conv(16, 16, 3), nn.Conv2d(16, sum(self._planes), 1))
        self.presence = nn.Linear(2 * width, 1)
        self.reach = nn.Sequential(_separable(width, 5), nn.Conv2d(width, 4, 1))

    def forward(self, images: Tensor, tokens: Tensor) -> tuple[Tensor, ...]:
        """Logits of the parts, the labels and dirt at stride 4, and that a blade is in view.

        Last comes each cell's distance, in cells, to the four sides of the leak that it lies in.
        """
        features = self.dropout(self.embed(tokens).permute(0, 3, 1, 2))
        features = features + self.overall(_pooled(features))[..., None, None]
        for block in self.context:
            features = features + block(features)
        hint = F.interpolate(self.hint(features), scale_factor=2, mode="bilinear")
        coarse = F.interpolate(self.coarse(features), scale_factor=4, mode="bilinear")
        logits = coarse + self.refine(hint + self.edges(images))
        reach = F.interpolate(
            4 * F.softplus(self.reach(features) + 1), scale_factor=4, mode="bilinear"
        )
        return *logits.split(self._planes, dim=1), self.presence(_pooled(features)), reach


class FrameNetwork(nn.Module):
    def __init__(self, vit: Any, head: FrameHead) -> None:
        super().__init__()
        self.vit, self.head = vit, head

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """As the head's outputs, with probabilities for logits."""
        parts, labels, dirt, presence, reach = self.head(images, vit_tokens(self.vit, images))
        return parts.softmax(1), labels.softmax(1), dirt.sigmoid(), presence.sigmoid(), reach


class Proposer(nn.Module):
    """The first stages of a MobileNetV4 under a small feature pyramid, and any added proposers."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, labels: int, pretrained: bool = False, added: int = 0) -> None:
        super().__init__()
        backbone: Any = timm.create_model(PROPOSER_BACKBONE, pretrained=pretrained)
        self.stem = nn.Sequential(backbone.conv_stem, backbone.bn1)
        self.stages = backbone.blocks[:3]
        self.context = _separable(96, 7)
        self.from_16 = _conv(96, 48)
        self.from_8, self.at_8 = _conv(64, 48), nn.Sequential(_separable(48, 3), _conv(48, 24))
        self.from_4, self.at_4 = _conv(32, 24), _conv(24, 24, 3)
        self.output = nn.Conv2d(24, labels, 1)
        self.added: Any = nn.ModuleList(AddedProposer(labels) for _ in range(added))
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer(
            "deviation", torch.tensor(IMAGENET_STD).view(3, 1, 1), persistent=False
        )
        assert self.output.bias is not None
        self.output.bias.data[0] = 4  # Nearly every pixel is sound.

    def forward(self, images: Tensor) -> Tensor:
        """Logits of the labels at stride 4."""
        at_4 = self.stages[0](self.stem((images - self.mean) / self.deviation))
        at_8 = self.stages[1](at_4)
        at_16 = self.stages[2](at_8)
        merged = self.from_16(at_16 + self.context(at_16))
        merged = self.at_8(self.from_8(at_8) + F.interpolate(merged, scale_factor=2))
        logits = self.output(self.at_4(self.from_4(at_4) + F.interpolate(merged, scale_factor=2)))
        for added in self.added:
            logits = (added.lifted(logits.softmax(1), images) + _LEAST_PROBABILITY).log()
        return logits

    def as_probabilities(self) -> nn.Module:
        return nn.Sequential(self, nn.Softmax(dim=1))


class AddedProposer(Proposer):
    """A copy that a review has fine-tuned. It is heard only on the labels that were missed."""

    is_heard: Tensor

    def __init__(self, labels: int) -> None:
        super().__init__(labels)
        self.register_buffer("is_heard", torch.zeros(labels))

    def lifted(self, probabilities: Tensor, images: Tensor) -> Tensor:
        """It takes only from what was left as sound, so no damage becomes less likely."""
        gains = self(images).softmax(1) * self.is_heard[:, None, None] * probabilities[:, :1]
        sound = (probabilities[:, :1] - gains.sum(1, keepdim=True)).relu()
        return torch.cat([sound, (probabilities + gains)[:, 1:]], dim=1)


class RegionEmbedder(nn.Module):
    def __init__(self, vit: Any) -> None:
        super().__init__()
        self.vit = vit

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """The class token, and patches x the channels of all taps."""
        channels = zip(crops.split(1, dim=1), IMAGENET_MEAN, IMAGENET_STD, strict=True)
        images = torch.cat([(channel - mean) / std for channel, mean, std in channels], dim=1)
        tokens, taps = self.vit._pos_embed(self.vit.patch_embed(images)), []
        for number, block in enumerate(self.vit.blocks):
            tokens = block(tokens)
            if number in TAPPED_BLOCKS:
                taps.append(self.vit.norm(tokens))
        return taps[-1][:, 0], torch.cat(taps, dim=-1)[:, 1:]


def _pooled(features: Tensor) -> Tensor:
    return torch.cat([features.mean((2, 3)), features.amax((2, 3))], dim=1)
