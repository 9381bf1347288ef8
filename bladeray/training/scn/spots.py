"""Learn from a review: fit an SCN to the embeddings that a survey stored. No network runs."""

import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from bladeray.errors import BladerayError
from bladeray.evaluation.label_scores import label_scores
from bladeray.inspection.reviewed import may_become
from bladeray.models.card import ClassifierCard, DecisionThresholds, ModelCard
from bladeray.models.folder import SavedModel
from bladeray.models.scn.network import NO_DEFECT
from bladeray.models.scn.spot_classifier import LEFT_OPEN, SpotClassifier, SpotExamples, kind_of
from bladeray.training.scn.fit import FittedScn, fit_scn

FEWEST_SPOTS = 4
_FEWEST_TO_CHECK_FOR = 5
# Fixed, so that nothing that decides the accuracy is chosen on the turbines set aside.
_NODES, _RIDGE = 150, 0.3
_SAME_SPOT_SIMILARITY = 0.995
_MOST_OPEN = 5000
_ROWS_AT_ONCE = 2048
_TO_DISMISS = DecisionThresholds(probability=0, likeness=0.5)
"""The SCN has no say in it, since it never sees the findings that were left open."""


class TooFewVerdictsError(BladerayError):
    """There are not enough to set some aside."""


@dataclass(frozen=True, slots=True)
class JudgedSpot:
    embedding: NDArray[np.float32]
    label: str | None
    """The reviewer's, "none" where they rejected it, or None where they left it open."""
    found_as: str
    turbine: str | None
    path: str
    confidence: float = 0.5


# On busy cores, BLAS threads that wait for each other make this many times slower.
@threadpool_limits.wrap(limits=1, user_api="blas")
def train_on_spots(
    surveyor: SavedModel,
    spots: Sequence[JudgedSpot],
    *,
    name: str,
    credit: Sequence[str] = (),
    seed: int = 0,
    urgent_classes: Collection[str] = (),
) -> SavedModel:
    """The survey's model, with a classifier of these spots and of any that it learnt before.

    Findings of the `urgent_classes` are left as they are, whatever reviewers said of others.
    """
    judged = [spot for spot in spots if spot.label]
    unit = "turbine" if len({spot.turbine for spot in judged}) > 1 else "photo"
    earlier = SpotClassifier.unpacked(surveyor) if surveyor.card.classifier else None
    names = {spot.label or "" for spot in judged}.union(earlier.card.outputs if earlier else ())
    outputs = tuple(sorted(names, key=lambda label: (label != NO_DEFECT, label)))
    examples = _examples(spots, outputs, surveyor.card.classes, unit)
    if earlier and judged:
        examples = _with_earlier(examples, earlier, outputs)
    taught = examples[examples.class_ids != LEFT_OPEN]
    if not judged or len(taught.groups) < FEWEST_SPOTS or len(set(taught.groups)) < 2:
        raise TooFewVerdictsError(
            f"Learning needs verdicts on at least {FEWEST_SPOTS} spots in two photos, and this "
            f"survey has {len(judged)} in {len({spot.path for spot in judged})}: "
            "give more with `bladeray review`"
        )

    groups = [*map(str, taught.groups)]
    fitted = fit_scn(
        taught.embeddings, taught.class_ids, groups, len(outputs), seed, [_NODES], [_RIDGE]
    )
    overruled = {spot.found_as for spot in judged if spot.label != spot.found_as}
    overruled.update(earlier.card.overruled_classes if earlier else ())
    overruled.difference_update(urgent_classes)
    assert surveyor.embedding_space
    card = ClassifierCard(
        outputs=outputs,
        embedding_space=surveyor.embedding_space,
        overruled_classes=tuple(x for x in surveyor.card.classes if x in overruled),
        to_dismiss=_TO_DISMISS,
    )
    kept = _most_telling(examples, taught)
    classifier = SpotClassifier(card, surveyor.card.classes, fitted.scn, examples[kept])
    training = {
        "spots": dict(sorted(Counter(outputs[at] for at in taught.class_ids).items())),
        "left_open": len(spots) - len(judged),
        "from_earlier_reviews": len(groups) - len(judged),
        "seed": seed,
    }
    scored = [spots[at] for at in kept if at < len(spots)]
    outcomes = _outcomes(classifier, fitted, scored)
    scores = {
        "set_aside_by": unit,
        "groups": len(set(groups)),
        "learnt_classes": _learnt_classes(surveyor.card, scored, outcomes),
        **_scores(scored, outcomes),
    }
    saved = classifier.added_to(surveyor)
    notes = {
        "name": name,
        "training": saved.card.training | {"review": training},
        "scores": saved.card.scores | {"review": scores},
        "credit": tuple(dict.fromkeys([*credit, *saved.card.credit])),
    }
    return replace(saved, card=saved.card.model_copy(update=notes))


def _examples(
    spots: Sequence[JudgedSpot], outputs: Sequence[str], classes: tuple[str, ...], unit: str
) -> SpotExamples:
    """Their groups are turbines or photos, as numbers, which a model folder can keep."""
    groups = (spot.turbine if unit == "turbine" else spot.path for spot in spots)
    return SpotExamples(
        np.array([spot.embedding for spot in spots], np.float32),
        np.array([outputs.index(x.label) if x.label else LEFT_OPEN for x in spots], np.int64),
        np.array([kind_of(spot.found_as, classes) for spot in spots], np.int64),
        np.array([zlib.crc32(repr(group).encode()) for group in groups], np.int64),
    )


def _with_earlier(
    newer: SpotExamples, earlier: SpotClassifier, outputs: Sequence[str]
) -> SpotExamples:
    """Where one spot is in both, the newer verdict wins."""
    judged = newer.embeddings[newer.class_ids != LEFT_OPEN]
    older = earlier.examples[_nearest(earlier.examples.embeddings, judged) < _SAME_SPOT_SIMILARITY]
    # With LEFT_OPEN last, so that it indexes itself.
    renumbered = np.array([*map(outputs.index, earlier.card.outputs), LEFT_OPEN])
    older = replace(older, class_ids=renumbered[older.class_ids])
    return SpotExamples(
        *map(np.concatenate, zip(vars(newer).values(), vars(older).values(), strict=True))
    )


def _most_telling(examples: SpotExamples, taught: SpotExamples) -> NDArray[np.intp]:
    """The places of all the judged ones, and of the open ones that are most like any of them."""
    is_open = examples.class_ids == LEFT_OPEN
    nearness = _nearest(examples.embeddings[is_open], taught.embeddings)
    nearest_open = np.flatnonzero(is_open)[np.argsort(-nearness)[:_MOST_OPEN]]
    return np.union1d(np.flatnonzero(~is_open), nearest_open)


def _nearest(embeddings: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    parts = np.split(embeddings, range(_ROWS_AT_ONCE, len(embeddings), _ROWS_AT_ONCE))
    return np.concatenate([(part @ others.T).max(axis=1) for part in parts])


def _outcomes(
    classifier: SpotClassifier, fitted: FittedScn, spots: Sequence[JudgedSpot]
) -> list[str]:
    """What a survey would make of each spot, had its turbine taught nothing.

    The `spots` are the first of its examples.
    """
    examples = classifier.examples
    taught_at = np.cumsum(examples.class_ids != LEFT_OPEN) - 1
    outcomes, group = [""] * len(spots), None
    for at in np.argsort(examples.groups[: len(spots)]).tolist():
        spot = spots[at]
        if examples.groups[at] != group:
            group = examples.groups[at]
            unbiased = replace(classifier, examples=examples[examples.groups != group])
        probabilities = (
            fitted.held_out_probabilities[taught_at[at]]
            if spot.label
            else fitted.scn.probabilities(fitted.scn.scores(spot.embedding))
        )
        label = unbiased.decide_from(probabilities, spot.embedding, spot.found_as)
        is_changed = label and may_become(spot.found_as, spot.confidence, label, classifier)
        outcomes[at] = label if label and is_changed else spot.found_as
    return outcomes


def _scores(spots: Sequence[JudgedSpot], outcomes: Sequence[str]) -> dict[str, Any]:
    """A spot that was left open counts as true."""
    truth = [spot.label or spot.found_as for spot in spots]
    changed = [(x.label, y) for x, y in zip(spots, outcomes, strict=True) if y != x.found_as]
    named = [right == label for right, label in changed if right and label != NO_DEFECT]
    dismissed = [right == label for right, label in changed if label == NO_DEFECT]
    return label_scores(truth, outcomes) | {
        "accuracy_as_found": label_scores(truth, [spot.found_as for spot in spots])["accuracy"],
        "named": len(named),
        "named_wrongly": named.count(False),
        "rejected": truth.count(NO_DEFECT),
        "standing": len(truth) - truth.count(NO_DEFECT),
        "dismissed": len(dismissed),
        "dismissed_wrongly": dismissed.count(False),
    }


def _learnt_classes(
    surveyor: ModelCard, spots: Sequence[JudgedSpot], outcomes: Sequence[str]
) -> list[str]:
    """The new classes of which it finds half. One with few examples now stays as it was."""
    confirmed = Counter(spot.label for spot in spots if spot.label)
    found = Counter(y for x, y in zip(spots, outcomes, strict=True) if x.label == y)
    measured = {label for label, count in confirmed.items() if count >= _FEWEST_TO_CHECK_FOR}
    learnt = {label for label in measured if 2 * found[label] >= confirmed[label]}
    learnt |= set(surveyor.named_classes) - measured
    return sorted(learnt - {NO_DEFECT, *surveyor.classes})
