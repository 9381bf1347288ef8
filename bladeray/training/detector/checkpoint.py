"""A run's state after an epoch, in one safetensors file beside the model that it will become."""

import json
from dataclasses import dataclass, field
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from bladeray.errors import BladerayError
from bladeray.storage.store import Store
from bladeray.training.detector.progress import CHECKPOINT_FILE

Tensors = dict[str, Tensor]
_TENSOR_FIELDS = ("weights", "averaged", "best", "optimizer")


@dataclass
class Checkpoint:
    weights: Tensors
    averaged: Tensors
    best: Tensors = field(default_factory=dict)
    optimizer: Tensors = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)

    def write(self, store: Store) -> None:
        tensors = {
            f"{part}/{name}": tensor.detach().to("cpu", copy=True).contiguous()
            for part in _TENSOR_FIELDS
            for name, tensor in getattr(self, part).items()
        }
        history = bytearray(json.dumps(self.history).encode())
        tensors["history"] = torch.frombuffer(history, dtype=torch.uint8)
        store.write(CHECKPOINT_FILE, save(tensors))

    @classmethod
    def read(cls, store: Store) -> "Checkpoint | None":
        try:
            tensors = load(store.read(CHECKPOINT_FILE))
        except FileNotFoundError:
            return None
        except SafetensorError as error:
            raise BladerayError(
                f"{store.location}/{CHECKPOINT_FILE} is damaged ({error}): "
                "start again with --overwrite"
            ) from None
        checkpoint = cls({}, {}, history=json.loads(tensors.pop("history").numpy().tobytes()))
        for key, tensor in tensors.items():
            part, _, name = key.partition("/")
            getattr(checkpoint, part)[name] = tensor
        return checkpoint


def optimizer_tensors(optimizers: list[torch.optim.Optimizer]) -> Tensors:
    return {
        f"{position}/{index}/{name}": tensor
        for position, optimizer in enumerate(optimizers)
        for index, state in optimizer.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def restore_optimizers(optimizers: list[torch.optim.Optimizer], tensors: Tensors) -> None:
    states: list[dict[str, Any]] = [
        optimizer.state_dict() | {"state": {}} for optimizer in optimizers
    ]
    for key, tensor in tensors.items():
        position, index, name = key.split("/")
        states[int(position)]["state"].setdefault(int(index), {})[name] = tensor
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict(state)
