"""A cascade's networks, compiled for a device."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from bladeray.inspection.network import Network
from bladeray.inspection.runtime.backend import Device, compile_network
from bladeray.models.cascade.folder import CROP_PX, FRAME_PX, TILE_PX, CascadeModel

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class CascadeNetworks:
    frame: Network
    proposer: Network
    embedder: Network

    @classmethod
    def compiled(
        cls, model: CascadeModel, weights_key: str, device: Device, threads: int | None
    ) -> Self:
        def compiled(build: "Callable[[], nn.Module]", side_px: int, key: str) -> Network:
            def from_pixels() -> "nn.Module":
                from bladeray.models.embedder import FromPixels

                return FromPixels(build())

            return compile_network(from_pixels, side_px, device, threads, f"cascade {key}")

        return cls(
            compiled(model.frame_network, FRAME_PX, f"frame {weights_key}"),
            compiled(
                lambda: model.proposer_network().as_probabilities(),
                TILE_PX,
                f"proposer {weights_key}",
            ),
            compiled(model.embedder, CROP_PX, f"embedder {model.backbone.sha256}"),
        )
