"""Build a detector network from its card, and load a saved one."""

from pkgutil import resolve_name

from bladeray.errors import BladerayError
from bladeray.models.backbone import MOBILENET_VARIANT, load_backbone
from bladeray.models.bladeyolo.network import Architecture, BladeYolo
from bladeray.models.card import ModelCard
from bladeray.models.detector import Detector
from bladeray.models.folder import SavedModel
from bladeray.models.mobilenet_yolo import MobileNetYolo
from bladeray.models.stock import StockYolo


def build_detector(card: ModelCard) -> Detector:
    """An untrained network of the card's kind, around its pretrained backbone if it has one."""
    if card.traits.detector is None:
        raise BladerayError(
            f"{card.name} is a model of the kind {card.kind}, not a detector that bladeray trains"
        )
    return resolve_name(card.traits.detector)(card)


def build_bladeyolo(card: ModelCard) -> Detector:
    if card.backbone is None:
        raise BladerayError(f"The model.json of {card.name} names no backbone")
    vit = load_backbone(card.backbone, dynamic_img_size=True)
    return BladeYolo(Architecture(**card.architecture), len(card.classes), vit)


def build_stock_yolo(card: ModelCard) -> Detector:
    if (variant := card.architecture["variant"]) == MOBILENET_VARIANT:
        return MobileNetYolo(len(card.classes))
    return StockYolo(variant, len(card.classes))


def load_detector(saved: SavedModel) -> Detector:
    network, tensors = build_detector(saved.card), saved.tensors()
    expected = {name: each.shape for name, each in network.own_tensors().items()}
    if expected != {name: each.shape for name, each in tensors.items()}:
        raise BladerayError(f"The weights of {saved.card.name} do not fit its model.json")
    network.load_state_dict(tensors, strict=False)
    return network.eval()
