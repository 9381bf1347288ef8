"""YOLO's cross-stage blocks, rebuilt so that a CPU's graph keeps one memory layout throughout."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from ultralytics.nn.modules import C2f, Conv


def rewrite_c2f_blocks(network: nn.Module) -> None:
    """ONNX Runtime reorders a map before and after it is split. Two convolutions need no split."""
    for name, block in [*network.named_modules()]:
        if type(block).forward is C2f.forward:
            network.set_submodule(name, _RewrittenC2f(block))


class _RewrittenC2f(nn.Module):
    def __init__(self, block: C2f) -> None:
        super().__init__()
        self.halves = nn.ModuleList(_half(block.cv1, start) for start in (0, block.c))
        self.stages, self.join = block.m, block.cv2
        self.f = getattr(block, "f", None)  # Where a stock YOLO's layer takes its input from.

    def forward(self, maps: Tensor) -> Tensor:
        parts = [half(maps) for half in self.halves]
        for stage in self.stages:
            parts.append(stage(parts[-1]))
        return self.join(torch.cat(parts, dim=1))


def _half(whole: Conv, start: int) -> nn.Module:
    conv = fuse_conv_bn_eval(whole.conv, whole.bn)
    conv.out_channels //= 2
    for name, values in [*conv.named_parameters()]:
        setattr(conv, name, nn.Parameter(values[start : start + conv.out_channels].clone()))
    return nn.Sequential(conv, whole.act)
