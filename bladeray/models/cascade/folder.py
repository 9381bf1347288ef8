"""How a model folder of kind `cascade` holds its three stages."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load, save

from bladeray.errors import BladerayError
from bladeray.models.card import BackboneReference, ModelCard, View
from bladeray.models.cascade.classifier import RegionClassifier
from bladeray.models.folder import SavedModel

if TYPE_CHECKING:
    from torch import nn

    from bladeray.models.cascade.networks import FrameNetwork, Proposer, RegionEmbedder

Arrays = dict[str, NDArray[Any]]

DIRT = "dirt"
"""The one class that is no region's label, as it lies over a whole blade and under other damage."""
FRAME_PX, TILE_PX, CROP_PX = 352, 256, 112
"""The inputs of the frame network, the proposer and the embedder."""
TILE_VIEW = View(input_px=TILE_PX, resize="letterbox")
_STAGES = ("frame", "proposer", "classifier", "examples")


class CascadeArchitecture(BaseModel, frozen=True):
    labels: tuple[str, ...]
    """What the proposer and the classifier tell apart, with "none" first."""
    frame_labels: int
    """How many of those the frame network knows. Fine-tuning adds others."""
    taught: tuple[str, ...] = ()
    """The labels that it was fine-tuned on."""
    added_proposers: int = 0
    """One for each time that a review taught it to find something."""


@dataclass(frozen=True)
class CascadeModel:
    architecture: CascadeArchitecture
    backbone: BackboneReference
    frame: Arrays
    proposer: Arrays
    classifier: RegionClassifier
    examples: Arrays
    """`codes`, `label_ids` and `weights` of some that the classifier learnt, to be rehearsed."""

    def packed(self, tile_px: int | None = None, **card_fields: Any) -> SavedModel:
        card = ModelCard(
            kind="cascade",
            classes=tuple(dict.fromkeys([*self.architecture.labels[1:], DIRT])),
            view=View(input_px=FRAME_PX, tile_px=tile_px, mask=None),
            architecture=self.architecture.model_dump(mode="json"),
            backbone=self.backbone,
            bank=None,
            **card_fields,
        )
        stages = self.frame, self.proposer, vars(self.classifier), self.examples
        arrays = {
            f"{stage}.{name}": np.array(each, np.float16 if _halvable(each) else None, order="C")
            for stage, own in zip(_STAGES, stages, strict=True)
            for name, each in own.items()
        }
        return SavedModel(card, save(arrays))

    @classmethod
    def unpacked(cls, saved: SavedModel) -> Self:
        stages: dict[str, Arrays] = {stage: {} for stage in _STAGES}
        try:
            architecture = CascadeArchitecture.model_validate(saved.card.architecture)
            backbone = BackboneReference.model_validate(saved.card.backbone)
            for key, each in load(saved.weights).items():
                stage, _, name = key.partition(".")
                stages[stage][name] = each.astype(np.float32) if each.dtype == np.float16 else each
            frame, proposer, arrays, examples = stages.values()
            classifier = RegionClassifier(**arrays)
            if len(classifier.output_biases) != len(architecture.labels):
                raise ValueError("the weights are for another number of classes")
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise BladerayError(f"{saved.card.name} is not a whole cascade: {error}") from None
        return cls(architecture, backbone, frame, proposer, classifier, examples)

    def frame_network(self) -> "FrameNetwork":
        from bladeray.models.backbone import load_backbone
        from bladeray.models.bladeyolo.taps import fix_input_size
        from bladeray.models.cascade.networks import FrameHead, FrameNetwork

        vit: Any = load_backbone(self.backbone)
        fix_input_size(vit, FRAME_PX)
        head = FrameHead(vit.embed_dim, self.architecture.frame_labels)
        _load(head, self.frame)
        return FrameNetwork(vit, head).eval()

    def proposer_network(self) -> "Proposer":
        from bladeray.models.cascade.networks import Proposer

        proposer = Proposer(len(self.architecture.labels), added=self.architecture.added_proposers)
        _load(proposer, self.proposer)
        return proposer.eval()

    def embedder(self) -> "RegionEmbedder":
        from bladeray.models.backbone import load_backbone
        from bladeray.models.cascade.networks import RegionEmbedder

        return RegionEmbedder(load_backbone(self.backbone, img_size=CROP_PX)).eval()


def arrays_of(network: "nn.Module") -> Arrays:
    return {name: each.detach().cpu().numpy() for name, each in network.state_dict().items()}


def _halvable(array: NDArray[Any]) -> bool:
    """Matrices are stored in half precision. A variance could overflow it."""
    return array.ndim > 1 and array.dtype.kind == "f"


def _load(network: "nn.Module", arrays: Arrays) -> None:
    import torch

    try:
        network.load_state_dict({name: torch.tensor(each) for name, each in arrays.items()})
    except RuntimeError:
        raise BladerayError("The weights of this cascade do not fit its model.json") from None
