"""A detector or segmenter from ultralytics' `.pt` file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn
from ultralytics.nn.modules import Detect, RTDETRDecoder, Segment
from ultralytics.nn.tasks import BaseModel

from bladeray.models.card import ModelCard
from bladeray.models.embedder import FromPixels
from bladeray.models.folder import SavedModel
from bladeray.models.imported.layers import packed, unpacked
from bladeray.models.imported.layout import Layout, UnusableModelError, imported_card
from bladeray.models.imported.reading import naming_faults
from bladeray.models.imported.unpickling import unpickled
from bladeray.models.inference_head import InferenceHead
from bladeray.models.stock import LayeredYolo

_USUAL_INPUT_PX = 640
_USUAL_STRIDE_PX = 32


class ImportedYolo(LayeredYolo):
    """Gives what its `Layout` says. It is fused for inference, and so cannot be trained."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        whole: Any = BaseModel()
        whole.model = unpacked(tensors)
        super().__init__(whole.fuse(verbose=False).model)
        self.head.export = True  # It then returns no values that only a loss needs.
        self.eval()

    def forward(self, images: Tensor, taps: Sequence[Tensor] | None = None) -> Any:
        outputs = self.head(self.pyramid(images))
        return (outputs,) if isinstance(outputs, Tensor) else outputs


def pixel_network(
    saved: SavedModel, side_px: int | None = None, lowest_score: float | None = None
) -> nn.Module:
    """It takes uint8 pixels. With `side_px` it takes only that square, and skips what it can."""
    with naming_faults(saved.card.name):
        network: Any = ImportedYolo(saved.tensors())
    head, layout = network.head, Layout(**saved.card.architecture)
    if side_px and layout.output == "anchors" and not layout.masks:
        network.head = InferenceHead(head, side_px, lowest_score)
    return FromPixels(network)


def read_checkpoint(content: bytes, file: str) -> tuple[ModelCard, bytes]:
    checkpoint = unpickled(content)
    model = isinstance(checkpoint, dict) and (checkpoint.get("ema") or checkpoint.get("model"))
    if not hasattr(model, "_modules"):
        raise UnusableModelError("it holds no whole model, as ultralytics' best.pt does")
    if checkpoint.get("modelopt"):
        raise UnusableModelError("it was trained with quantisation: give its ONNX export")
    tensors = packed(vars(model)["_modules"]["model"])
    network = ImportedYolo(tensors)
    if not isinstance(head := network.head, Detect | RTDETRDecoder):
        raise UnusableModelError("its last layer is not a detector's or a segmenter's head")
    first = next(each for each in network.modules() if isinstance(each, nn.Conv2d))
    if first.in_channels % 3:
        raise UnusableModelError(f"it takes {first.in_channels}-channel images, and photos are RGB")
    layout = _layout(head, (checkpoint.get("train_args") or {}).get("imgsz", _USUAL_INPUT_PX))
    names, version = vars(model).get("names"), checkpoint.get("version")
    card = imported_card(file, "ultralytics", names, layout, version)
    if len(card.classes) != head.nc:
        raise UnusableModelError(f"it finds {head.nc} classes, and names {len(card.classes)}")
    with torch.no_grad():  # Layers that do not fit together fail here, and not in a worker.
        network(torch.zeros(1, 3, *[2 * (layout.stride_px or _USUAL_STRIDE_PX)] * 2))
    return card, save({name: each.contiguous() for name, each in tensors.items()})


def _layout(head: Any, trained_px: int | list[int]) -> Layout:
    is_yolo = isinstance(head, Detect)
    stride_px = max(int(head.stride.max()), _USUAL_STRIDE_PX) if is_yolo else _USUAL_STRIDE_PX
    sides_px = np.ceil(np.broadcast_to(trained_px, 2) / stride_px).astype(int) * stride_px
    height_px, width_px = sides_px.tolist()
    return Layout(
        output="queries" if not is_yolo else "boxes" if head.end2end else "anchors",
        masks=isinstance(head, Segment),
        width_px=width_px,
        height_px=height_px,
        stride_px=stride_px if is_yolo else None,
    )
