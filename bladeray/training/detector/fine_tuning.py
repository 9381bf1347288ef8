"""Start a network from a trained model whose classes or modules may differ."""

import re

import torch

from bladeray.errors import UsageError
from bladeray.models.card import ModelCard
from bladeray.models.detector import Detector
from bladeray.models.folder import SavedModel

_CLASS_OUTPUT = re.compile(r"head\.cv3\.\d\.2\.(weight|bias)")


@torch.no_grad()
def inherit_weights(network: Detector, card: ModelCard, parent: SavedModel) -> None:
    """Classes are matched by name. New classes and new modules keep their fresh weights."""
    theirs, ours = parent.tensors(), network.own_tensors()
    fitting = [name for name in theirs if name in ours and ours[name].shape == theirs[name].shape]
    if card.backbone != parent.card.backbone or len(fitting) < len(theirs) / 2:
        raise UsageError(f"{parent.card.name} has another size or backbone than the new model")
    for name in ours.keys() & theirs.keys():
        if not _CLASS_OUTPUT.fullmatch(name):
            if ours[name].shape == theirs[name].shape:
                ours[name].copy_(theirs[name])
        elif ours[name].shape[1:] == theirs[name].shape[1:]:
            for label in {*card.classes} & {*parent.card.classes}:
                row = theirs[name][parent.card.classes.index(label)]
                ours[name][card.classes.index(label)] = row
