"""Lets a network that is being exported emit a custom op for a step that ONNX does badly."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

DOMAIN = "bladeray"
"""The ONNX domain of the custom ops. Each op is named for the kernel that runs it."""

_emitting = ContextVar("emitting_custom_ops", default=False)


@contextmanager
def emitting_custom_ops() -> Iterator[None]:
    token = _emitting.set(True)
    try:
        yield
    finally:
        _emitting.reset(token)


def emits_custom_ops() -> bool:
    return _emitting.get()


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
