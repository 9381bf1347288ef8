"""An ImageNet-pretrained CNN under BladeYOLO-n's neck and head, as its pretrained rival."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from bladeray.models.backbone import IMAGENET_MEAN, IMAGENET_STD, MOBILENET, backbone_file
from bladeray.models.bladeyolo.architecture import WIDTHS
from bladeray.models.bladeyolo.neck import Neck, detection_head
from bladeray.models.detector import Detector

_STRIDES_8_TO_32 = (2, 3, 4)


class MobileNetYolo(Detector):
    """The backbone is trained and saved with the rest, so only training needs timm's weights."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, class_count: int) -> None:
        super().__init__()
        widths = WIDTHS["n"]
        cnn: Any = timm.create_model(MOBILENET, features_only=True, out_indices=_STRIDES_8_TO_32)
        self.cnn = cnn
        self.laterals = nn.ModuleList(
            Conv(channels, widths.fused) for channels in cnn.feature_info.channels()
        )
        self.neck, self.head = Neck(widths), detection_head(widths, class_count)
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer(
            "deviation", torch.tensor(IMAGENET_STD).view(3, 1, 1), persistent=False
        )

    def load_imagenet_weights(self) -> None:
        pretrained = load_file(backbone_file(MOBILENET))  # It also holds ImageNet's classifier.
        self.cnn.load_state_dict({name: pretrained[name] for name in self.cnn.state_dict()})

    def pyramid(self, images: Tensor, taps: Sequence[Tensor] | None = None) -> list[Tensor]:
        maps = self.cnn((images - self.mean) / self.deviation)
        return self.neck(*(narrow(x) for narrow, x in zip(self.laterals, maps, strict=True)))
