"""Learn from a review: fit an SCN to the embeddings that a survey stored. No network runs."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bladeray.errors import BladerayError
from bladeray.evaluation.label_scores import label_scores
from bladeray.models.card import ClassifierCard
from bladeray.models.folder import SavedModel
from bladeray.models.scn.network import NO_DEFECT
from bladeray.models.scn.spot_classifier import SpotClassifier
from bladeray.training.scn.fit import FittedScn, fit_scn

FEWEST_SPOTS = 4
# Fixed, so that nothing that decides the accuracy is chosen on the turbines set aside.
_NODES, _RIDGE = 150, 0.3
_SAME_SPOT_SIMILARITY = 0.995


@dataclass(frozen=True, slots=True)
class JudgedSpot:
    embedding: NDArray[np.float32]
    label: str
    """The reviewer's, or "none" where they rejected it."""
    found_as: str
    turbine: str | None
    path: str


def train_on_spots(
    surveyor: SavedModel,
    spots: Sequence[JudgedSpot],
    *,
    name: str,
    credit: Sequence[str] = (),
    seed: int = 0,
) -> SavedModel:
    """The survey's detector, with a classifier of these spots and of any that it learnt before."""
    unit, groups = _groups(spots)
    embeddings, labels = [spot.embedding for spot in spots], [spot.label for spot in spots]
    overruled = {spot.found_as for spot in spots if spot.label != spot.found_as}
    if surveyor.card.classifier:
        overruled.update(surveyor.card.classifier.overruled_classes)
        for embedding, label, group in _remembered(SpotClassifier.unpacked(surveyor), spots):
            embeddings.append(embedding)
            labels.append(label)
            groups.append(group)
    if not spots or len(labels) < FEWEST_SPOTS or len(set(groups)) < 2:
        raise BladerayError(
            f"Learning needs verdicts on at least {FEWEST_SPOTS} spots in two photos, and this "
            f"survey has {len(spots)} in {len({spot.path for spot in spots})}: "
            "give more with `bladeray review`"
        )

    outputs = tuple(sorted(set(labels), key=lambda label: (label != NO_DEFECT, label)))
    features, class_ids = np.stack(embeddings), np.array([outputs.index(x) for x in labels])
    fitted = fit_scn(
        features, class_ids, list(map(str, groups)), len(outputs), seed, [_NODES], [_RIDGE]
    )
    assert surveyor.embedding_space
    card = ClassifierCard(
        outputs=outputs,
        embedding_space=surveyor.embedding_space,
        overruled_classes=tuple(x for x in surveyor.card.classes if x in overruled),
    )
    classifier = SpotClassifier(card, fitted.scn, features, class_ids, np.array(groups, np.int64))
    training = {
        "spots": dict(sorted(Counter(labels).items())),
        "from_earlier_reviews": len(labels) - len(spots),
        "seed": seed,
    }
    scores = {"set_aside_by": unit, "groups": len(set(groups)), **_scores(classifier, fitted)}
    saved = classifier.added_to(surveyor)
    notes = {
        "name": name,
        "training": saved.card.training | {"review": training},
        "scores": saved.card.scores | {"review": scores},
        "credit": tuple(dict.fromkeys([*credit, *saved.card.credit])),
    }
    return replace(saved, card=saved.card.model_copy(update=notes))


def _groups(spots: Sequence[JudgedSpot]) -> tuple[str, list[int]]:
    """Turbines, or photos where there is only one. As numbers, which a model folder can keep."""
    if len({spot.turbine for spot in spots}) > 1:
        return "turbine", [zlib.crc32(repr(spot.turbine).encode()) for spot in spots]
    return "photo", [zlib.crc32(repr(spot.path).encode()) for spot in spots]


def _remembered(
    earlier: SpotClassifier, spots: Sequence[JudgedSpot]
) -> Iterator[tuple[NDArray[np.float32], str, int]]:
    """What it dismissed was never shown for review, so only its own examples can teach that."""
    newer = np.reshape([spot.embedding for spot in spots], (-1, earlier.examples.shape[1]))
    for embedding, class_id, group in zip(
        earlier.examples, earlier.class_ids, earlier.groups.tolist(), strict=True
    ):
        if not (newer @ embedding >= _SAME_SPOT_SIMILARITY).any():
            yield embedding, earlier.card.outputs[class_id], group


def _scores(classifier: SpotClassifier, fitted: FittedScn) -> dict[str, Any]:
    """Each spot is judged by a classifier that saw nothing of its fold."""
    outputs = np.array(classifier.card.outputs)
    truth, probabilities = outputs[classifier.class_ids], fitted.held_out_probabilities
    decisions: list[tuple[str | None, str]] = []
    for fold in np.unique(fitted.folds):
        aside = fitted.folds == fold
        others = replace(
            classifier, examples=classifier.examples[~aside], class_ids=classifier.class_ids[~aside]
        )
        decided = map(others.decide_from, probabilities[aside], classifier.examples[aside])
        decisions += zip(decided, truth[aside].tolist(), strict=True)
    named = [right == label for label, right in decisions if label not in (None, NO_DEFECT)]
    dismissed = [right == label for label, right in decisions if label == NO_DEFECT]
    return {
        **label_scores(truth.tolist(), outputs[probabilities.argmax(axis=1)].tolist()),
        "named": len(named),
        "named_wrongly": named.count(False),
        "dismissed": len(dismissed),
        "dismissed_wrongly": dismissed.count(False),
        "left_as_found": len(decisions) - len(named) - len(dismissed),
    }
