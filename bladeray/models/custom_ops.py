"""Lets a network that is being exported leave out a step which ONNX operators do badly."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

DOMAIN = "bladeray"
"""Of the nodes that mark gaps. Each is named for the function that fills it."""

_leaving_gaps = ContextVar("leaving_gaps", default=False)


@contextmanager
def leaving_gaps() -> Iterator[None]:
    token = _leaving_gaps.set(True)
    try:
        yield
    finally:
        _leaving_gaps.reset(token)


def leaves_gaps() -> bool:
    return _leaving_gaps.get()


def gap(name: str, *inputs: Tensor) -> Tensor:
    """Its result has the shape of its first input."""
    return _Gap.apply(name, *inputs)


class _Gap(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, name: str, *inputs: Tensor) -> Tensor:
        return torch.zeros_like(inputs[0])

    @staticmethod
    def symbolic(graph: Any, name: str, *inputs: Any) -> Any:
        return graph.op(f"{DOMAIN}::{name}", *inputs).setType(inputs[0].type())
