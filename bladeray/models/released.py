"""The starters as release 0.1.0 shipped them. Its surveys name a starter and hold no copy."""

from dataclasses import replace

from safetensors.numpy import load, save

from bladeray.models.card import DEFAULT_MASK
from bladeray.models.folder import SavedModel, read_model
from bladeray.models.scn.folder import GATE


def released_starter(name: str) -> SavedModel | None:
    """Each has since gained only a test of whether a blade is in view."""
    if name == "bladeyolo":
        saved = read_model(name)
        view = saved.card.view.model_copy(update={"mask": DEFAULT_MASK})
        return SavedModel(saved.card.model_copy(update={"view": view}), saved.weights)
    if name == "scn":
        saved = read_model(name)
        arrays = {key: each for key, each in load(saved.weights).items() if key != GATE}
        return replace(saved, weights=save(arrays))
    return None
