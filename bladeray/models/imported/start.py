"""A checkpoint as the stock YOLO that has its layers, for training to start from."""

from collections.abc import Mapping
from dataclasses import replace

from torch import Tensor
from ultralytics.nn.tasks import yaml_model_load

from bladeray.errors import UsageError
from bladeray.models.folder import SavedModel
from bladeray.models.imported.layers import unpacked
from bladeray.models.stock import LayeredYolo, StockYolo

_FAMILIES = ("yolo11", "yolo26", "yolov8", "yolo12", "yolov5")
_SCALES_BY_FIRST_WIDTH = {16: "n", 32: "s", 48: "m", 64: "ml", 80: "x", 96: "x"}


def as_stock_yolo(saved: SavedModel, kind: str) -> SavedModel:
    """The variant is told from the weights, since a file can have any name."""
    layers = unpacked(saved.tensors())
    theirs = LayeredYolo(layers).own_tensors()
    scales = _SCALES_BY_FIRST_WIDTH.get(len(next(iter(theirs.values()))), "")
    for variant in (family + scale for family in _FAMILIES for scale in scales):
        layout = yaml_model_load(f"{variant}.yaml")
        if len(layout["backbone"] + layout["head"]) != len(layers):
            continue
        ours = StockYolo(variant, len(saved.card.classes)).own_tensors()
        if _shapes_before_head(ours) == _shapes_before_head(theirs):
            card = saved.card.model_copy(
                update={"kind": kind, "architecture": {"variant": variant}}
            )
            shared = {name: theirs[name] for name in ours if name in theirs}
            return replace(SavedModel.from_tensors(card, shared), parts=saved.parts)
    raise UsageError(
        f"Training cannot start from {saved.card.imported_from}: give a YOLOv5u, YOLOv8, YOLO11, "
        "YOLO12 or YOLO26 with the usual layers, and not fused"
    )


def _shapes_before_head(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: (*each.shape,) for name, each in tensors.items() if name.startswith("layers.")}
