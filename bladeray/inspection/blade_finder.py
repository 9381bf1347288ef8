"""Run the blade mask on photos."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bladeray.errors import UsageError
from bladeray.inspection.network import Square
from bladeray.inspection.runtime.backend import Device, imaging_for
from bladeray.inspection.runtime.square_network import compile_saved
from bladeray.models.folder import SavedModel
from bladeray.photo.decode import Photo

_DECODE_PX = 640
"""What most detectors ask for too, so that one decode serves both."""


class BladeFinder:
    def __init__(self, saved: SavedModel, device: Device, threads: int | None) -> None:
        if saved.card.kind != "blade-mask":
            raise UsageError(f"{saved.card.name} is a {saved.card.kind} model, not a blade mask")
        self._view, self._imaging = saved.card.view, imaging_for(device)
        self._network = compile_saved(saved, device, threads)

    def prepare(self, photo: Photo) -> Square:
        return self._imaging.fitted(self._imaging.image(photo, _DECODE_PX), self._view)

    def probabilities(self, prepared: Sequence[Square]) -> NDArray[np.float32]:
        """Photos x (background, blade, tower) x rows x columns."""
        return self._network(prepared)[0]
