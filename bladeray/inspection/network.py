"""What a pipeline asks of a compiled network, on any device."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.boxes import Detections
from bladeray.inspection.network_io import decode_predictions

Square = Any
"""One input, as the device's `Imaging` makes it. An array of side x side x RGB suits any device."""
Outputs = list[NDArray[np.float32]]
"""An array for each output, with a row for each square."""


class Network(ABC):
    batch_size: int
    """How many squares keep the device busy. It takes any number."""

    @abstractmethod
    def __call__(self, squares: Sequence[Square] | NDArray[np.uint8]) -> Outputs: ...

    def detect(
        self, squares: Sequence[Square], lowest_confidences: NDArray[np.float32]
    ) -> tuple[list[Detections], Outputs]:
        """A detector's boxes, and its other outputs. The confidences are squares x classes."""
        predictions, *others = self(squares)
        pairs = zip(predictions, lowest_confidences, strict=True)
        return [decode_predictions(each, lowest) for each, lowest in pairs], others
