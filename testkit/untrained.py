"""Detectors with the weights that they start from, which are as fast as trained ones."""

from typing import Any

from bladeray.models.backbone import DINOV2, reference_to
from bladeray.models.card import ModelCard, View
from bladeray.models.folder import SavedModel
from bladeray.models.loading import build_detector

PAPER_SIZE = {"size": "l", "style_injector": True, "mamba_mlps": True}


def untrained(kind: Any, architecture: dict[str, Any], input_px: int = 640) -> SavedModel:
    card = ModelCard(
        name=kind,
        kind=kind,
        classes=("a", "b", "c"),
        view=View(input_px=input_px, mask=None),
        architecture=architecture,
        backbone=reference_to(DINOV2) if kind == "bladeyolo" else None,
    )
    return SavedModel.from_tensors(card, build_detector(card).own_tensors())
