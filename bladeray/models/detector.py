"""What every detector network has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from ultralytics.nn.modules import Detect

_FROZEN_PREFIX = "vit."


class Detector(nn.Module, ABC):
    """A feature pyramid under a YOLO head. Images are RGB in 0..1, with sides divisible by 32."""

    head: Detect

    @abstractmethod
    def pyramid(self, images: Tensor, taps: Sequence[Tensor] | None = None) -> list[Tensor]:
        """Features at strides 8, 16 and 32. `taps` stands in for a wholly frozen ViT's pass."""

    def forward(self, images: Tensor, taps: Sequence[Tensor] | None = None) -> Any:
        """The head's raw outputs in training; else batch x (x, y, w, h, scores...) x anchors."""
        output = self.head(self.pyramid(images, taps))
        return output if self.training else output[0]

    def own_tensors(self) -> dict[str, Tensor]:
        """Everything but the frozen backbone, which a model folder only refers to."""
        tensors = self.state_dict().items()
        return {name: each for name, each in tensors if not name.startswith(_FROZEN_PREFIX)}
