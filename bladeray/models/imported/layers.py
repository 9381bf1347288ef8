"""A checkpoint's layers as tensors and JSON, and back again.

Each layer is restored from its class's name and its plain attributes. The checkpoint's YAML is
never read: ultralytics would evaluate parts of it and look up any name in it, and it no longer
describes a model that was pruned or fused.
"""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import block, conv, head, transformer

from bladeray.models.imported.layout import LARGEST_FILE_MB, UnusableModelError

_NAMES = {
    nn: "AdaptiveAvgPool2d AvgPool2d BatchNorm2d Conv2d ConvTranspose2d Dropout Embedding GELU "
    "Hardswish Identity LayerNorm LeakyReLU Linear MaxPool2d Mish ModuleList MultiheadAttention "
    "ReLU ReLU6 Sequential SiLU Sigmoid Upsample ZeroPad2d",
    nn.modules.linear: "NonDynamicallyQuantizableLinear",
    conv: "CBAM ChannelAttention Concat Conv Conv2 ConvTranspose DWConv DWConvTranspose2d Focus "
    "GhostConv Index LightConv RepConv SpatialAttention",
    block: "A2C2f AAttn ABlock AConv ADown Attention Bottleneck BottleneckCSP C1 C2 C2PSA C2f "
    "C2fCIB C2fPSA C3 C3Ghost C3TR C3f C3k C3k2 C3x CBFuse CBLinear CIB DFL ELAN1 GhostBottleneck "
    "HGBlock HGStem PSA PSABlock Proto Proto26 RepBottleneck RepC3 RepCSP RepNCSPELAN4 RepVGGDW "
    "ResNetBlock ResNetLayer SCDown SPP SPPELAN SPPF",
    transformer: "AIFI DeformableTransformerDecoder DeformableTransformerDecoderLayer LayerNorm2d "
    "MLP MLPBlock MSDeformAttn TransformerBlock TransformerEncoderLayer TransformerLayer",
    head: "Detect RTDETRDecoder Segment Segment26 v10Detect",
}
LAYER_CLASSES: dict[str, type[nn.Module]] = {
    name: getattr(module, name) for module, names in _NAMES.items() for name in names.split()
}
"""The only classes that a checkpoint can make. Each does arithmetic, and nothing else."""

_TREE = "layers.json"
"""The tensor whose bytes describe the layers. It is too long for model.json, which people edit."""
_HEAD_CACHES = ("anchors", "strides", "shape", "shapes", "valid_mask")
_HEAD_SWITCHES = ("dynamic", "export", "format", "xyxy", "max_det", "agnostic_nms", "_end2end")
_METHODS = ("forward", "detect")
"""A fused layer keeps the first as an attribute, and the segmenters of 8.0 the second."""
_LEFT_OUT = {*vars(nn.Module()), *_HEAD_CACHES, *_HEAD_SWITCHES, *_METHODS}
_MOST_VALUES = 500_000
"""Layers and attributes. A pickle can refer to one list many times over, and JSON cannot."""


def packed(layers: Any) -> dict[str, Tensor]:
    """From the stand-in for a checkpoint's `Sequential`."""
    packer = _Packer()
    tree = json.dumps(packer.layer(layers, ""), separators=(",", ":")).encode()
    return packer.tensors | {_TREE: torch.frombuffer(bytearray(tree), dtype=torch.uint8)}


def unpacked(tensors: Mapping[str, Tensor]) -> Any:
    """The `Sequential`, in float32 and for inference."""
    return _restored(json.loads(tensors[_TREE].numpy().tobytes()), "", tensors).float().eval()


class _Packer:
    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self._values = self._size_bytes = 0

    def layer(self, stand_in: Any, prefix: str) -> dict[str, Any] | None:
        if stand_in is None:
            return None
        self._count(1, 0)
        state = vars(stand_in)
        own = {name: each for name, each in state.items() if name not in _LEFT_OUT}
        own |= state["_parameters"] | state["_buffers"]
        tensors = {name: own.pop(name) for name in [*own] if isinstance(own[name], Tensor)}
        for name, tensor in tensors.items():
            self._count(1, tensor.nbytes)
            self.tensors[prefix + name] = tensor.detach().clone()
        return {
            "class": type(stand_in).__name__,
            "fused": "forward" in state,
            "attributes": {name: self._plain(each, prefix + name) for name, each in own.items()},
            "tensors": [*tensors],
            "children": {
                name: self.layer(child, f"{prefix}{name}.")
                for name, child in state["_modules"].items()
            },
        }

    def _plain(self, value: Any, name: str) -> Any:
        self._count(1, len(value) if isinstance(value, str) else 0)
        if isinstance(value, list | tuple):
            return [self._plain(each, name) for each in value]
        if value is None or isinstance(value, int | float | str):
            return value
        raise UnusableModelError(f"model.{name} is a {type(value).__name__}, and not plain data")

    def _count(self, values: int, size_bytes: int) -> None:
        self._values += values
        self._size_bytes += size_bytes
        if self._values > _MOST_VALUES or self._size_bytes > LARGEST_FILE_MB * 2**20:
            raise UnusableModelError("it has far more layers or weights than any YOLO")


def _restored(node: dict[str, Any], prefix: str, tensors: Mapping[str, Tensor]) -> nn.Module:
    if (layer_class := LAYER_CLASSES.get(node["class"])) is None:
        raise UnusableModelError(f"{node['class']} is not a layer that bladeray allows")
    layer: Any = layer_class.__new__(layer_class)
    attributes = {name: _tuples(each) for name, each in node["attributes"].items()}
    # As unpickling would, which lets a class complete a layer that an older version saved.
    layer.__setstate__(attributes | vars(nn.Module()))
    for name in node["tensors"]:
        layer._parameters[name] = nn.Parameter(tensors[prefix + name], requires_grad=False)
    for name, child in node["children"].items():
        layer._modules[name] = child and _restored(child, f"{prefix}{name}.", tensors)
    if node["fused"]:
        layer.forward = layer.forward_fuse
    return layer


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
