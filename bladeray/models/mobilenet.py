"""The first stages of MobileNetV4, a small CNN that timm has pretrained on ImageNet."""

from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bladeray.models.backbone import IMAGENET_MEAN, IMAGENET_STD, MOBILENET, backbone_file

_STRIDES_8_TO_32 = (2, 3, 4)


class MobileNet(nn.Module):
    """It is trained and saved with its detector, so only training needs timm's weights."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, levels: int) -> None:
        """Gives this many maps, from stride 8 on, of RGB in 0..1."""
        super().__init__()
        indices = _STRIDES_8_TO_32[:levels]
        stages: Any = timm.create_model(MOBILENET, features_only=True, out_indices=indices)
        self.stages, self.channels = stages, stages.feature_info.channels()
        if levels < len(_STRIDES_8_TO_32):  # timm would keep and run the later ones.
            stages.blocks = stages.blocks[: indices[-1]]
        for name, values in (("mean", IMAGENET_MEAN), ("deviation", IMAGENET_STD)):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)

    def load_imagenet_weights(self) -> None:
        pretrained = load_file(backbone_file(MOBILENET))  # It also holds ImageNet's classifier.
        self.stages.load_state_dict({name: pretrained[name] for name in self.stages.state_dict()})

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.stages((images - self.mean) / self.deviation)


def mobilenet_of(network: nn.Module) -> MobileNet | None:
    return next((part for part in network.children() if isinstance(part, MobileNet)), None)
