"""How a model folder of kind `scn` holds its parts: the localizer's weights beside the SCN's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load, save

from bladeray.errors import BladerayError
from bladeray.models.card import BackboneReference, ModelCard, View
from bladeray.models.folder import SavedModel
from bladeray.models.scn.network import NO_DEFECT, Matrix, Scn

_LOCALIZER = "localizer."
_SCN = "scn."
GATE = "gate"


class _Architecture(BaseModel):
    outputs: tuple[str, ...]
    localizer: ModelCard


@dataclass(frozen=True)
class ScnModel:
    localizer: SavedModel
    backbone: BackboneReference
    crop_px: int
    scn: Scn
    outputs: tuple[str, ...]
    """The class of each of the SCN's outputs, with "none" first if there is one."""
    gate: Matrix | None = None
    """Weights and a bias that give, from a crop's embedding, the log-odds that it shows a blade."""

    def packed(self, **card_fields: Any) -> SavedModel:
        architecture = _Architecture(outputs=self.outputs, localizer=self.localizer.card)
        card = ModelCard(
            kind="scn",
            classes=tuple(name for name in self.outputs if name != NO_DEFECT),
            view=View(input_px=self.crop_px),
            architecture=architecture.model_dump(mode="json"),
            backbone=self.backbone,
            **card_fields,
        )
        arrays = {_LOCALIZER + name: each for name, each in load(self.localizer.weights).items()}
        arrays |= {
            _SCN + name: np.array(each, np.float32, order="C")
            for name, each in vars(self.scn).items()
        }
        if self.gate is not None:
            arrays[GATE] = self.gate.astype(np.float32)
        return SavedModel(card, save(arrays))

    @classmethod
    def unpacked(cls, saved: SavedModel) -> "ScnModel":
        card = saved.card
        try:
            architecture = _Architecture.model_validate(card.architecture)
            backbone = BackboneReference.model_validate(card.backbone)
            arrays = load(saved.weights)
            scn = Scn(**{key: x.astype(float) for key, x in _starting_with(_SCN, arrays).items()})
            if scn.output_weights.shape[1] != len(architecture.outputs):
                raise ValueError("the weights are for another number of classes")
        except (SafetensorError, TypeError, ValueError) as error:
            raise BladerayError(f"{card.name} is not a whole scn model: {error}") from None
        localizer = SavedModel(architecture.localizer, save(_starting_with(_LOCALIZER, arrays)))
        return cls(
            localizer, backbone, card.view.input_px, scn, architecture.outputs, arrays.get(GATE)
        )


def _starting_with(prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    return {
        key.removeprefix(prefix): each for key, each in arrays.items() if key.startswith(prefix)
    }
