"""A saved detector or blade mask, compiled to run on batches of square uint8 images."""

from typing import TYPE_CHECKING, Any

from bladeray.inspection.network import Network
from bladeray.inspection.runtime.backend import Device, compile_network
from bladeray.models.folder import SavedModel

if TYPE_CHECKING:
    from torch import nn


def compile_saved(
    saved: SavedModel, device: Device, threads: int | None, lowest_score: float | None = None
) -> Network:
    """A detector need not give right boxes for scores below `lowest_score`."""
    lowest_score = lowest_score if device == "cpu" else None

    def build() -> "nn.Module":
        from bladeray.models.embedder import FromPixels

        return FromPixels(inference_network(saved, lowest_score))

    key = f"{saved.network_key} {saved.embedding_space} {lowest_score}"
    return compile_network(build, saved.card.view.input_px, device, threads, key)


def trained_network(saved: SavedModel) -> "nn.Module":
    """A detector that seeks unusual spots gives its patches' scores and features too."""
    from bladeray.models.bank import ScoringDetector, load_bank
    from bladeray.models.blade_mask import load_blade_mask
    from bladeray.models.loading import load_detector

    if saved.card.traits.detector is None:
        return load_blade_mask(saved)
    detector: Any = load_detector(saved)
    if bank := saved.bank:
        return ScoringDetector(detector, load_bank(bank)).eval()
    return detector


def inference_network(saved: SavedModel, lowest_score: float | None = None) -> "nn.Module":
    """The same network, fixed to its input's size."""
    from bladeray.models.bladeyolo.taps import fix_input_size
    from bladeray.models.inference_head import InferenceHead

    network, side_px = trained_network(saved), saved.card.view.input_px
    inner: Any = getattr(network, "detector", network)
    if hasattr(inner, "vit"):
        fix_input_size(inner.vit, side_px // getattr(inner, "vit_reduction", 1))
    if saved.card.traits.detector:
        inner.head = InferenceHead(inner.head, side_px, lowest_score)
    return network.eval()
