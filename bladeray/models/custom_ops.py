"""Lets a network that is being exported emit a custom op for a step that ONNX does badly."""

from typing import Any

import torch
from torch import Tensor

from bladeray.switch import Switch

DOMAIN = "bladeray"
"""The ONNX domain of the custom ops. Each op is named for the kernel that runs it."""

emitting_custom_ops = Switch("emitting_custom_ops")


def custom_op(name: str, *inputs: Tensor) -> Tensor:
    """Its result has the shape of its first input."""
    return _CustomOp.apply(name, *inputs)


class _CustomOp(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, name: str, *inputs: Tensor) -> Tensor:
        return torch.zeros_like(inputs[0])

    @staticmethod
    def symbolic(graph: Any, name: str, *inputs: Any) -> Any:
        return graph.op(f"{DOMAIN}::{name}", *inputs).setType(inputs[0].type())
