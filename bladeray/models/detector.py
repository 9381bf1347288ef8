"""What every detector network has in common, and how one is built from a card and saved."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from ultralytics.nn.modules import Detect

from bladeray.errors import BladerayError
from bladeray.models.backbone import load_backbone
from bladeray.models.card import ModelCard
from bladeray.models.folder import SavedModel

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


def build_detector(card: ModelCard) -> Detector:
    """An untrained network of the card's kind, around its pretrained backbone if it has one."""
    if card.kind == "bladeyolo" and card.backbone is not None:
        from bladeray.models.bladeyolo.network import Architecture, BladeYolo

        vit = load_backbone(card.backbone, dynamic_img_size=True)
        return BladeYolo(Architecture(**card.architecture), len(card.classes), vit)
    if card.kind in ("localizer", "yolo"):
        from bladeray.models.stock import StockYolo

        return StockYolo(card.architecture["variant"], len(card.classes))
    raise BladerayError(f"{card.name} is a {card.kind} model, not a detector")


def load_detector(saved: SavedModel) -> Detector:
    network, tensors = build_detector(saved.card), saved.tensors()
    expected = {name: each.shape for name, each in network.own_tensors().items()}
    if expected != {name: each.shape for name, each in tensors.items()}:
        raise BladerayError(f"The weights of {saved.card.name} do not fit its model.json")
    network.load_state_dict(tensors, strict=False)
    return network.eval()
