"""What a review taught: an SCN over findings' embeddings, which acts only on familiar spots."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from bladeray.errors import BladerayError
from bladeray.models.card import ClassifierCard
from bladeray.models.folder import CLASSIFIER_FILE, SavedModel
from bladeray.models.scn.network import NO_DEFECT, Matrix, Scn


@dataclass(frozen=True)
class SpotClassifier:
    card: ClassifierCard
    scn: Scn
    examples: NDArray[np.float32]
    """The embeddings that it learnt from."""
    class_ids: NDArray[np.int64]
    groups: NDArray[np.int64]
    """Stands for each example's turbine, so that training again can set it aside."""

    def decide(self, embedding: NDArray[np.float32]) -> tuple[str | None, float]:
        """A class or "none", with its probability. None leaves the finding as it was."""
        probabilities = self.scn.probabilities(self.scn.scores(embedding))
        return self.decide_from(probabilities, embedding), float(probabilities.max())

    def decide_from(self, probabilities: Matrix, embedding: NDArray[np.float32]) -> str | None:
        """An SCN can be sure about a spot like none that it saw, so the nearest one must agree."""
        card, class_id = self.card, int(probabilities.argmax())
        similarities = self.examples @ embedding
        label = card.outputs[class_id]
        needs = card.to_dismiss if label == NO_DEFECT else card.to_name
        agreed = self.class_ids[similarities.argmax()] == class_id
        sure = probabilities[class_id] >= needs.probability and similarities.max() >= needs.likeness
        return label if agreed and sure else None

    def added_to(self, detector: SavedModel) -> SavedModel:
        arrays: dict[str, NDArray[Any]] = {
            name: np.array(x, np.float32, order="C") for name, x in vars(self.scn).items()
        }
        arrays |= {"class_ids": self.class_ids, "groups": self.groups}
        arrays["examples"] = self.examples.astype(np.float16)
        card = detector.card.model_copy(update={"classifier": self.card})
        return replace(detector, card=card, classifier=save(arrays))

    @classmethod
    def unpacked(cls, saved: SavedModel) -> Self:
        card, name = saved.card.classifier, saved.card.name
        assert card
        if card.embedding_space != saved.embedding_space:
            raise BladerayError(
                f"{name} learnt from spots that were scored with another bank: "
                "survey and review again, then repeat `bladeray train scn`"
            )
        try:
            arrays = load(saved.classifier)
            examples, class_ids, groups = map(arrays.pop, ("examples", "class_ids", "groups"))
            scn = Scn(**{key: each.astype(float) for key, each in arrays.items()})  # type: ignore[arg-type]
            if scn.output_weights.shape[1] != len(card.outputs):
                raise ValueError("it is for another number of classes")
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise BladerayError(f"{CLASSIFIER_FILE} of {name} is damaged: {error}") from None
        return cls(card, scn, examples.astype(np.float32), class_ids, groups)
