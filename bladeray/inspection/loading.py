"""Turn a model's name or folder into an inspector."""

import os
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
    """Load a starter by name, or a model folder by path or `s3://` address.

    `threads` defaults to every core. `tile_px` replaces the tile size that a detector was trained
    for, and 0 turns tiling off.
    """
    saved = model if isinstance(model, SavedModel) else read_model(model)
    if saved.card.kind in ("blade-mask", "blade-bank"):
        kind = saved.card.kind.replace("-", " ")
        raise UsageError(f"{saved.card.name} is a {kind}, which finds no defects by itself")
    if saved.card.kind == "scn":
        from bladeray.inspection.scn.pipeline import ScnInspector

        return ScnInspector(saved, device, threads)
    from bladeray.inspection.detector.pipeline import DetectorInspector

    return DetectorInspector(saved, device, threads, tile_px)
