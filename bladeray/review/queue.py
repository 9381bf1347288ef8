"""A survey's spots in the order of review, held as arrays so that any number can be searched."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from bladeray.inspection.result import UNUSUAL
from bladeray.records.reviewed import FinishedSurvey, Item
from bladeray.report.review_order import ALIKE_EMBEDDINGS, ALIKE_SKETCHES, Embeddings, review_order
from bladeray.report.rules import Facts, Grade, Rules
from bladeray.report.spots import SpotState
from bladeray.report.verdicts import Decision, Review
from bladeray.review.repeats import FEWEST_REPEATS, find_repeats
from bladeray.review.team import Presence, hashes_of, share_of

Mask = NDArray[np.bool_]

_STATES: tuple[SpotState, ...] = (*get_args(Decision), "dismissed")
_OPEN = _STATES.index("open")
_GRID_SIZE = 32
_REPEATS_PER_STEP = 6
"""A glance at so many in a grid is taken to last as long as one finding by itself."""


class QueueFilter(BaseModel, frozen=True):
    decision: SpotState | Literal["any"] = "open"
    label: str | None = None
    turbine: str | None = None
    share: Literal["mine", "all"] = "mine"


class ReviewQueue:
    """Of a model's findings. What reviewers drew needs no review, and is found by its photo."""

    def __init__(self, survey: FinishedSurvey, review: Review, rules: Rules) -> None:
        self.survey, self.rules = survey, rules
        self.entries = {each.key: each for each in survey.heading.registry}
        self._alike = ALIKE_EMBEDDINGS if survey.heading.embedding_space else ALIKE_SKETCHES
        # A rejected box that the present model does not make has no picture, and needs no review.
        items = [
            item
            for item in survey.items(review)
            if item.spot.number is not None or (item.spot.verdict and item.spot.verdict.close_up)
            if not item.spot.is_drawn
        ]
        embeddings = _stacked([item.embedding for item in items])
        order = self._ordered(items, embeddings)
        self.items = items = [items[at] for at in order.tolist()]
        self._embeddings = embeddings[order]
        self._places = {item.spot.id: at for at, item in enumerate(items)}
        self._found_as = np.array([item.spot.finding.label for item in items], object)
        self._turbines = np.array([item.photo.placement.key for item in items], object)
        self._kinds = _numbered(self._found_as)
        self._defects = hashes_of([item.measures.defect_id for item in items])
        unjudged = ("dismissed" if item.spot.is_dismissed else "open" for item in items)
        self._unjudged = np.array([*map(_STATES.index, unjudged)], np.int8)
        self._known_states = Review(), self._unjudged
        self._originals, self._similarities = find_repeats(
            self._embeddings, self._kinds, _numbered(self._turbines), self._alike
        )
        self._views = defaultdict(list)
        for item in items:
            self._views[item.measures.defect_id].append(item)

    def __getitem__(self, spot_id: str) -> Item:
        return self.items[self._places[spot_id]]

    def __contains__(self, spot_id: str) -> bool:
        return spot_id in self._places

    @property
    def labels(self) -> set[str]:
        return set(self._found_as)

    def grade(self, item: Item | None, label: str) -> Grade:
        """With no item, it is by the class alone."""
        if item is None:
            return self.rules.grade(Facts(label))
        place, measures = item.photo.placement, item.measures
        entry = self.entries.get(place.key or "")
        diameter_m = entry.rotor_diameter_m if entry else None
        facts = Facts(label, place.side, measures.length_cm, measures.radius_m, diameter_m)
        return self.rules.grade(facts)

    def share(self, name: str, others: Sequence[Presence]) -> Mask:
        """A reviewer's own spots. All the views of a defect go to one person."""
        mine = share_of(name, [each.name for each in others if not each.digest], self._defects)
        shown = [self._places[each.spot_id] for each in others if each.spot_id in self._places]
        return mine & ~np.isin(self._defects, self._defects[shown])

    def tally(self, review: Review, selection: QueueFilter, share: Mask | None) -> dict[str, int]:
        """Of the chosen class and turbine, whatever the chosen decision.

        `steps` is about how many verdicts this reviewer has yet to give.
        """
        states, among = self._states(review), self._among(review, selection)
        counts = np.bincount(states[among], minlength=len(_STATES)).tolist()
        is_open = among & (states == _OPEN)
        mine = is_open & self._shared_out(selection, share)
        repeated = self._repeated(is_open)
        lone_defects = len(np.unique(self._defects[mine & ~repeated]))
        return dict(zip(_STATES, counts, strict=True)) | {
            "mine": int(mine.sum()),
            "repeats": int(repeated.sum()),
            "steps": lone_defects + -(-int((mine & repeated).sum()) // _REPEATS_PER_STEP),
        }

    def following(
        self,
        review: Review,
        selection: QueueFilter,
        after: str | None,
        count: int,
        share: Mask | None = None,
    ) -> list[Item]:
        chosen = self._among(review, selection)
        if selection.decision != "any":
            chosen &= self._states(review) == _STATES.index(selection.decision)
        if selection.decision == "open":
            chosen &= self._shared_out(selection, share)
        if after in self._places:
            chosen[: self._places[after or ""] + 1] = False
        return [self.items[at] for at in np.flatnonzero(chosen)[:count]]

    def grids(
        self, review: Review, selection: QueueFilter, share: Mask | None = None
    ) -> list[NDArray[np.intp]]:
        """Places in `items` of open spots that repeat: the reviewer's own first, and by size."""
        chosen = self._repeated(self._among(review, selection) & (self._states(review) == _OPEN))
        places = np.flatnonzero(chosen)
        places = places[np.lexsort((-self._similarities[places], self._originals[places]))]
        starts = np.flatnonzero(np.diff(self._originals[places])) + 1
        mine = self._shared_out(selection, share)
        groups = np.split(places, starts) if len(places) else []
        groups.sort(key=lambda each: (not mine[self._originals[each[0]]], -len(each)))
        return [
            grid for each in groups for grid in np.array_split(each, -(-len(each) // _GRID_SIZE))
        ]

    def other_views(self, item: Item) -> list[Item]:
        """As the report grouped them when the review began."""
        views = self._views.get(item.measures.defect_id, ())
        return [each for each in views if each.spot.id != item.spot.id]

    def look_alikes(self, review: Review, item: Item, count: int) -> list[tuple[Item, float]]:
        """Open spots of its class, other than its own other views, the likest first."""
        if (at := self._places.get(item.spot.id)) is None:
            return []
        similarity = self._embeddings @ self._embeddings[at]
        fits = (similarity >= self._alike) & (self._kinds == self._kinds[at])
        fits &= self._states(review) == self._unjudged[at]
        fits[[self._places[each.spot.id] for each in (item, *self.other_views(item))]] = False
        places = np.flatnonzero(fits)
        likest = places[np.argsort(-similarity[places], kind="stable")[:count]]
        return [(self.items[each], float(similarity[each])) for each in likest]

    def _states(self, review: Review) -> NDArray[np.int8]:
        """Only verdicts that differ from the last call's are looked up."""
        earlier, states = self._known_states
        if review is not earlier:
            states, before, now = states.copy(), earlier.by_spot, review.by_spot
            changed = [name for name, each in now.items() if before.get(name) is not each]
            for name in (*changed, *(before.keys() - now.keys())):
                if (at := self._places.get(name)) is not None:
                    state = _STATES.index(now[name].decision) if name in now else _OPEN
                    states[at] = self._unjudged[at] if state == _OPEN else state
            self._known_states = review, states
        return states

    def _among(self, review: Review, selection: QueueFilter) -> Mask:
        """A relabelled spot belongs to both its classes."""
        chosen = np.ones(len(self.items), bool)
        if selection.label is not None:
            chosen &= self._found_as == selection.label
            for spot_id, verdict in review.by_spot.items():
                if verdict.label == selection.label and spot_id in self._places:
                    chosen[self._places[spot_id]] = True
        if selection.turbine is not None:
            chosen &= self._turbines == selection.turbine
        return chosen

    def _shared_out(self, selection: QueueFilter, share: Mask | None) -> Mask:
        """Whoever chooses a turbine takes all of it."""
        if share is None or selection.share == "all" or selection.turbine is not None:
            return np.ones(len(self.items), bool)
        return share

    def _repeated(self, chosen: Mask) -> Mask:
        """Those of the chosen spots that are enough to make a grid."""
        chosen = chosen & (self._originals >= 0)
        counts = np.bincount(self._originals[chosen], minlength=len(chosen))
        return chosen & (counts[self._originals] >= FEWEST_REPEATS)

    def _ordered(self, items: Sequence[Item], embeddings: Embeddings) -> NDArray[np.intp]:
        grades = (self.grade(item, item.spot.finding.label) for item in items)
        return review_order(
            embeddings=embeddings,
            unusual=np.array([item.spot.finding.label == UNUSUAL for item in items], bool),
            confidences=np.array([item.spot.finding.confidence for item in items]),
            severities=np.array([grade.severity * grade.ranked for grade in grades], np.intp),
            turbines=_numbered(item.photo.placement.key for item in items),
            defects=_numbered(item.measures.defect_id for item in items),
            best_views=np.array([item.measures.is_best_view for item in items], bool),
        )


def _stacked(embeddings: Sequence[bytes | None]) -> Embeddings:
    blank = bytes(max(map(len, filter(None, embeddings)), default=0))
    packed = np.frombuffer(b"".join(embedding or blank for embedding in embeddings), "<f2")
    return packed.reshape(len(embeddings), len(blank) // 2).astype(np.float32)


def _numbered(values: Iterable[Hashable]) -> NDArray[np.intp]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.intp)
