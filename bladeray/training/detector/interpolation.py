"""Move weights that were fine-tuned on few photos part of the way back to the pretrained ones.

This is WiSE-FT (Wortsman et al., 2022). It restores some of what overfitting erased.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from torch import Tensor

from bladeray.training.detector.checkpoint import Tensors

_CLASS_BRANCH = "head.cv3."
"""Left as it was learnt, since pretraining had other classes."""
_PHOTO_COUNTS, _PRETRAINED_SHARES = (100, 400), (0.25, 0.0)


@dataclass(frozen=True)
class Interpolation:
    """By default it changes nothing."""

    pretrained: Mapping[str, Tensor] = field(default_factory=dict)
    share: float = 0.0

    @classmethod
    def towards(cls, pretrained: Mapping[str, Tensor], photo_count: int) -> Self:
        kept = {
            name: tensor
            for name, tensor in pretrained.items()
            if tensor.is_floating_point() and not name.startswith(_CLASS_BRANCH)
        }
        return cls(kept, float(np.interp(photo_count, _PHOTO_COUNTS, _PRETRAINED_SHARES)))

    def applied(self, weights: Tensors) -> Tensors:
        """A copy. Modules that pretraining lacked stay as they are."""
        return {
            name: tensor.lerp(self.pretrained[name].to(tensor), self.share)
            if name in self.pretrained and self.pretrained[name].shape == tensor.shape
            else tensor.clone()
            for name, tensor in weights.items()
        }
