"""A survey's spots in the order of review, held as arrays so that any number can be searched."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from bladeray.inspection.result import UNUSUAL
from bladeray.records.reviewed import FinishedSurvey, Item
from bladeray.report.review_order import ALIKE_EMBEDDINGS, ALIKE_SKETCHES, Embeddings, review_order
from bladeray.report.rules import Facts, Grade, Rules
from bladeray.report.verdicts import Decision, Review

_DECISIONS: tuple[Decision, ...] = ("open", "confirmed", "rejected")


class QueueFilter(BaseModel, frozen=True):
    decision: Decision | Literal["any"] = "open"
    label: str | None = None
    turbine: str | None = None


class ReviewQueue:
    def __init__(self, survey: FinishedSurvey, review: Review, rules: Rules) -> None:
        self.survey, self.rules = survey, rules
        self._diameters_m = {each.id: each.rotor_diameter_m for each in survey.heading.registry}
        self._alike = ALIKE_EMBEDDINGS if survey.heading.embedding_space else ALIKE_SKETCHES
        # A rejected box that the present model does not make has no picture, and needs no review.
        items = [
            item
            for item in survey.items(review)
            if item.spot.number is not None or (item.spot.verdict and item.spot.verdict.close_up)
        ]
        embeddings = _stacked([item.embedding for item in items])
        order = self._ordered(items, embeddings)
        self.items = [items[at] for at in order.tolist()]
        self._embeddings = embeddings[order]
        self._places = {item.spot.id: at for at, item in enumerate(self.items)}
        self._found_as = np.array([item.spot.finding.label for item in self.items], object)
        self._turbines = np.array([item.photo.placement.turbine for item in self.items], object)
        self._kinds = _numbered(self._found_as)
        self._views = defaultdict(list)
        for item in self.items:
            self._views[item.measures.defect_id].append(item)

    def __getitem__(self, spot_id: str) -> Item:
        return self.items[self._places[spot_id]]

    def __contains__(self, spot_id: str) -> bool:
        return spot_id in self._places

    @property
    def turbines(self) -> list[str]:
        return sorted(set(self._turbines) - {None}, key=lambda name: (len(name), name))

    @property
    def labels(self) -> set[str]:
        return set(self._found_as)

    def grade(self, item: Item, label: str) -> Grade:
        place, measures = item.photo.placement, item.measures
        diameter_m = self._diameters_m.get(place.turbine or "")
        facts = Facts(label, place.side, measures.length_cm, measures.radius_m, diameter_m)
        return self.rules.grade(facts)

    def tally(self, review: Review, selection: QueueFilter) -> dict[str, int]:
        """Of the chosen class and turbine, whatever the chosen decision."""
        decisions = self._decisions(review)[self._among(review, selection)]
        counts = np.bincount(decisions, minlength=len(_DECISIONS)).tolist()
        return dict(zip(_DECISIONS, counts, strict=True))

    def following(
        self, review: Review, selection: QueueFilter, after: str | None, count: int
    ) -> list[Item]:
        chosen = self._among(review, selection)
        if selection.decision != "any":
            chosen &= self._decisions(review) == _DECISIONS.index(selection.decision)
        if after in self._places:
            chosen[: self._places[after or ""] + 1] = False
        return [self.items[at] for at in np.flatnonzero(chosen)[:count]]

    def other_views(self, item: Item) -> list[Item]:
        views = self._views[item.measures.defect_id]
        return [each for each in views if each.spot.id != item.spot.id]

    def look_alikes(self, review: Review, item: Item, count: int) -> list[tuple[Item, float]]:
        """Open spots of its class, other than its own other views, the likest first."""
        at = self._places[item.spot.id]
        similarity = self._embeddings @ self._embeddings[at]
        fits = (similarity >= self._alike) & (self._kinds == self._kinds[at])
        fits &= self._decisions(review) == _DECISIONS.index("open")
        fits[[self._places[each.spot.id] for each in (item, *self.other_views(item))]] = False
        places = np.flatnonzero(fits)
        likest = places[np.argsort(-similarity[places], kind="stable")[:count]]
        return [(self.items[each], float(similarity[each])) for each in likest]

    def _decisions(self, review: Review) -> NDArray[np.int8]:
        decisions = np.zeros(len(self.items), np.int8)
        for spot_id, verdict in review.by_spot.items():
            if (at := self._places.get(spot_id)) is not None:
                decisions[at] = _DECISIONS.index(verdict.decision)
        return decisions

    def _among(self, review: Review, selection: QueueFilter) -> NDArray[np.bool_]:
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

    def _ordered(self, items: Sequence[Item], embeddings: Embeddings) -> NDArray[np.intp]:
        grades = (self.grade(item, item.spot.finding.label) for item in items)
        return review_order(
            embeddings=embeddings,
            unusual=np.array([item.spot.finding.label == UNUSUAL for item in items], bool),
            confidences=np.array([item.spot.finding.confidence for item in items]),
            severities=np.array([grade.severity * grade.ranked for grade in grades], np.intp),
            turbines=_numbered(item.photo.placement.turbine for item in items),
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
