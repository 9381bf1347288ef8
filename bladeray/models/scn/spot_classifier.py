"""What a review taught: to name or dismiss the findings that look like reviewed ones."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from bladeray.errors import BladerayError
from bladeray.models.card import ClassifierCard
from bladeray.models.folder import CLASSIFIER_FILE, SavedModel
from bladeray.models.scn.network import NO_DEFECT, Matrix, Scn

LEFT_OPEN = -1
"""The class of an example that nobody judged. It is probably what it was found as."""
UNKNOWN_KIND = -1
"""Of an example from release 0.1.0, which did not record what it was found as."""

_LEAD = 0.1
"""How much more a finding must resemble a rejected example than any that stands."""
_FEWEST_STANDING = 20
_NEAR_COPY_SIMILARITY = 0.85
"""Needed where too few findings of a class stand to show what a true one looks like."""


@dataclass(frozen=True)
class SpotExamples:
    embeddings: NDArray[np.float32]
    class_ids: NDArray[np.int64]
    """Among the classifier's outputs, or LEFT_OPEN."""
    kinds: NDArray[np.int64]
    """What each was found as, by `kind_of`."""
    groups: NDArray[np.int64]
    """Stands for each one's turbine, so that training can set it aside."""

    def __getitem__(self, chosen: NDArray[Any]) -> "SpotExamples":
        return SpotExamples(*(getattr(self, each.name)[chosen] for each in fields(self)))


@dataclass(frozen=True)
class SpotClassifier:
    card: ClassifierCard
    model_classes: tuple[str, ...]
    """Those of the model whose findings it judges."""
    scn: Scn
    examples: SpotExamples

    def decide(self, embedding: NDArray[np.float32], found_as: str) -> tuple[str | None, float]:
        """A class or "none", with its probability. None leaves the finding as it was."""
        probabilities = self.scn.probabilities(self.scn.scores(embedding))
        return self.decide_from(probabilities, embedding, found_as), float(probabilities.max())

    def decide_from(
        self, probabilities: Matrix, embedding: NDArray[np.float32], found_as: str
    ) -> str | None:
        """An SCN can be sure about a spot like none that it saw, so the nearest must agree."""
        card, examples = self.card, self.examples
        similarities = np.einsum("ij,j->i", examples.embeddings, embedding)
        kind = kind_of(found_as, self.model_classes)
        if NO_DEFECT in card.outputs:
            rejected = card.outputs.index(NO_DEFECT)
            is_likely = probabilities[rejected] >= card.to_dismiss.probability
            if is_likely and self._is_like(examples.class_ids == rejected, similarities, kind):
                return NO_DEFECT
        # An open unusual spot has no name, and so speaks against none.
        speaks = (examples.class_ids != LEFT_OPEN) | (examples.kinds > 0)
        if not speaks.any():
            return None
        nearest, class_id = np.where(speaks, similarities, -1).argmax(), int(probabilities.argmax())
        agreed = examples.class_ids[nearest] == class_id
        # That a stain was a crack says nothing of what the model took for a pin hole.
        applies = kind == 0 or examples.kinds[nearest] in (kind, UNKNOWN_KIND)
        sure = probabilities[class_id] >= card.to_name.probability
        is_named = agreed and applies and sure and similarities[nearest] >= card.to_name.likeness
        return card.outputs[class_id] if is_named and card.outputs[class_id] != NO_DEFECT else None

    def _is_like(
        self, rejected: NDArray[np.bool_], similarities: NDArray[np.float32], kind: int
    ) -> bool:
        """Whether it is a close look-alike of a rejected example of its own class."""
        same, unknown = self.examples.kinds == kind, self.examples.kinds == UNKNOWN_KIND
        least = max(self.card.to_dismiss.likeness, similarities[~rejected].max(initial=-1) + _LEAD)
        is_near_copy = similarities >= _NEAR_COPY_SIMILARITY
        is_well_known = (same & ~rejected).sum() >= _FEWEST_STANDING
        teaches = same & is_well_known | (same | unknown) & is_near_copy
        return bool((rejected & teaches & (similarities >= least)).any())

    def added_to(self, detector: SavedModel) -> SavedModel:
        arrays: dict[str, NDArray[Any]] = {
            name: np.array(x, np.float32, order="C") for name, x in vars(self.scn).items()
        }
        arrays |= vars(self.examples)
        arrays["examples"] = arrays.pop("embeddings").astype(np.float16)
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
            embeddings, class_ids, groups = map(arrays.pop, ("examples", "class_ids", "groups"))
            kinds = arrays.pop("kinds", np.full_like(class_ids, UNKNOWN_KIND))
            scn = Scn(**{key: each.astype(float) for key, each in arrays.items()})  # type: ignore[arg-type]
            if scn.output_weights.shape[1] != len(card.outputs):
                raise ValueError("it is for another number of classes")
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise BladerayError(f"{CLASSIFIER_FILE} of {name} is damaged: {error}") from None
        examples = SpotExamples(embeddings.astype(np.float32), class_ids, kinds, groups)
        return cls(card, saved.card.classes, scn, examples)


def carried_over(start: SavedModel, tuned: SavedModel) -> SavedModel:
    """`tuned` with what reviews taught `start`. Fine-tuning a cascade changes no embedding."""
    if not start.card.classifier:
        return tuned
    old, classes = SpotClassifier.unpacked(start), tuned.card.classes
    # With UNKNOWN_KIND last, so that it indexes itself.
    kinds = np.array([0, *(kind_of(each, classes) for each in old.model_classes), UNKNOWN_KIND])
    card = old.card.model_copy(update={"embedding_space": tuned.embedding_space})
    examples = replace(old.examples, kinds=kinds[old.examples.kinds])
    scores = {key: each for key, each in start.card.scores.items() if key == "review"}
    tuned = replace(tuned, card=tuned.card.model_copy(update={"scores": scores}))
    return SpotClassifier(card, classes, old.scn, examples).added_to(tuned)


def kind_of(label: str, model_classes: tuple[str, ...]) -> int:
    """From 1 for the model's own classes. 0 is an unusual spot, whatever a review has named it."""
    return model_classes.index(label) + 1 if label in model_classes else 0
