"""Turn a model's name or folder into an inspector."""

import os
from pkgutil import resolve_name
from typing import Any

from bladeray.errors import UsageError
from bladeray.inspection.inspector import Inspector
from bladeray.models.folder import DEFAULT_MODEL, SavedModel, read_model


def load_model(
    model: str | os.PathLike[str] | SavedModel = DEFAULT_MODEL,
    *,
    device: str = "auto",
    threads: int | None = None,
    tile_px: int | None = None,
) -> Inspector[Any]:
    """Load a starter by name, or a model folder, .pt or .onnx file by path or `s3://` address.

    `threads` defaults to every core. `tile_px` replaces the tile size that a detector was trained
    for, and 0 turns tiling off.
    """
    saved = model if isinstance(model, SavedModel) else read_model(model)
    if (inspector := saved.card.traits.inspector) is None:
        kind = saved.card.kind.replace("-", " ")
        raise UsageError(f"{saved.card.name} is a {kind}, which finds no defects by itself")
    return resolve_name(inspector)(saved, device=device, threads=threads, tile_px=tile_px)
