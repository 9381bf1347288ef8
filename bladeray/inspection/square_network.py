"""A saved detector or blade mask, compiled to run on batches of square uint8 images."""

from typing import TYPE_CHECKING

import numpy as np

from bladeray.inspection.runtime import Device, Network, compile_network
from bladeray.models.folder import SavedModel

if TYPE_CHECKING:
    from torch import nn


def compile_saved(
    saved: SavedModel, device: Device, threads: int | None, bank: SavedModel | None = None
) -> Network:
    """With a bank, a detector's predictions are followed by its patches' scores and features."""
    side_px = saved.card.view.input_px

    def build() -> "nn.Module":
        from bladeray.models.bank import ScoringDetector, load_bank
        from bladeray.models.blade_mask import load_blade_mask
        from bladeray.models.bladeyolo.taps import fix_input_size
        from bladeray.models.detector import load_detector
        from bladeray.models.embedder import FromPixels

        network = (load_blade_mask if saved.card.kind == "blade-mask" else load_detector)(saved)
        if hasattr(network, "vit"):
            fix_input_size(network.vit, side_px)
        return FromPixels(ScoringDetector(network, load_bank(bank)) if bank else network)

    blank = np.zeros((1, side_px, side_px, 3), np.uint8)
    key = f"{saved.network_key} {bank and bank.network_key} network"
    return compile_network(build, [blank], device, threads, key)
