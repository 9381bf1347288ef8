"""The starters as release 0.1.0 shipped them. Its surveys name a starter and hold no copy."""

from dataclasses import replace

from safetensors.numpy import load, save

from bladeray.models.folder import RELEASED_FOLDER, SavedModel, read_model
from bladeray.models.scn.folder import GATE


def released_starter(name: str) -> SavedModel | None:
    if name == "bladeyolo":
        return read_model(RELEASED_FOLDER / name)
    if name == "scn":  # It has since gained only a test of whether a blade is in view.
        saved = read_model(name)
        arrays = {key: each for key, each in load(saved.weights).items() if key != GATE}
        return replace(saved, weights=save(arrays))
    return None
