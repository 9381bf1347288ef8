"""Decide which defects of two visits are the same: by their photos, positions or looks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from bladeray.comparison import positions
from bladeray.comparison.search import NEAR_MISS, Look, Registrations, Search
from bladeray.comparison.visit import Naming, SurveyedDefect, Visit
from bladeray.report.appearance import RECOGNISABLE

MatchedBy = Literal["photos", "position", "appearance"]

_SAME_CLASS_IOU, _OTHER_CLASS_IOU, _UNRANKED_IOU = 0.04, 0.25, 0.5
"""A crack within a stain is no stain that changed its class, and still less is one within dirt."""
_OTHER_CLASS_GAP, _OTHER_CLASS_SIZE_RATIO = 0.5, 2.0
_FRAGMENT_SHARE = 0.5
_MOST_COMPARED = 3
_LEAD = 0.1


@dataclass(frozen=True, slots=True)
class DefectLink:
    old: SurveyedDefect
    new: SurveyedDefect
    by: MatchedBy
    strength: float
    length_ratio: float | None = None
    """Of the new outline to the old, by the blade around them, where both are whole."""
    may_be_part: bool = False
    """One is of the other's class, and lies mostly within it."""


class Pairing:
    """Of some of an earlier visit's defects with those of a later visit that are still free."""

    def __init__(
        self, old: Visit, new: Visit, olds: Sequence[SurveyedDefect], news: Sequence[SurveyedDefect]
    ) -> None:
        self.old, self.new, self.naming = old, new, Naming.of(old, new)
        registered: Registrations = {}
        self.forwards, self.backwards = (Search(e, self.naming, registered) for e in (new, old))
        self.shifts_m = positions.shifts_m(old.defects, new.defects)
        self.pairs: list[DefectLink] = []
        self.parts: dict[SurveyedDefect, DefectLink] = {}
        """Defects that are a piece or another view of one that is paired."""
        self.olds_left, self.news_left = dict.fromkeys(olds), dict.fromkeys(news)

        links = [*self._by_photos(self.forwards, olds)]
        self._take(links)
        self._take(self._by_same_crop())
        if self.olds_left or links:
            links += self._by_photos(self.backwards, self.news_left)
        self._take(links)
        self._take_parts(links, {*olds})
        self._take(self._by_position())
        self._take(self._by_appearance())

    def known_apart(self, old: SurveyedDefect, new: SurveyedDefect) -> bool:
        """Whether a photo of one shows the other's place, and it is not there."""
        for search, defect, other in ((self.forwards, old, new), (self.backwards, new, old)):
            photos = {view.photo for view in other.views}
            looks = [e for e in search.looks_for(defect) if e.photo in photos and e.place.sure]
            if looks and not any(view.defect is other for e in looks for view, _ in e.found):
                return True
        return False

    def _take(self, links: Iterable[DefectLink]) -> None:
        for link in sorted(links, key=lambda each: -each.strength):
            if link.old in self.olds_left and link.new in self.news_left:
                self.pairs.append(link)
                del self.olds_left[link.old], self.news_left[link.new]

    def _take_parts(self, links: Iterable[DefectLink], olds: Collection[SurveyedDefect]) -> None:
        for link in sorted(links, key=lambda each: -each.strength):
            for part, left in ((link.old, self.olds_left), (link.new, self.news_left)):
                if link.may_be_part and link.old in olds and part in left:
                    self.parts[part] = link
                    del left[part]

    def _by_photos(self, search: Search, defects: Iterable[SurveyedDefect]) -> Iterator[DefectLink]:
        # Photo by photo, while its descriptors are unpacked.
        for defect in sorted(defects, key=lambda each: each.row.best_path):
            for look in search.looks_for(defect):
                yield from _links_of(defect, look, search is self.forwards)

    def _by_same_crop(self) -> Iterator[DefectLink]:
        """Where both surveys had the very same photo, and only their tables were kept."""
        by_crop = defaultdict(list)
        for new in self.news_left:
            by_crop[_crop(new)].append(new)
        for old in self.olds_left:
            if len(same := by_crop[_crop(old)]) == 1 and not self.known_apart(old, same[0]):
                yield DefectLink(old, same[0], "photos", 1)

    def _by_position(self) -> Iterator[DefectLink]:
        olds, news = [*self.olds_left], [*self.news_left]
        for old, near in positions.nearby(olds, news, self.shifts_m, self.naming):
            likely = (
                (gap, new)
                for gap, new in near
                if (old.labels & new.labels or (gap <= _OTHER_CLASS_GAP and _of_a_size(old, new)))
                and not self.known_apart(old, new)
            )
            possible = [*islice(likely, _MOST_COMPARED)]
            for gap, new in possible:
                similarity = _similarity(old, new) if possible[1:] else 0
                same_class = bool(old.labels & new.labels)
                yield DefectLink(old, new, "position", 2 * same_class + similarity - gap)

    def _by_appearance(self) -> Iterator[DefectLink]:
        """Alike in a way that strangers are not, and clearly more so than any rival."""
        links = [
            DefectLink(old, new, "appearance", _similarity(old, new)) for old, new in self._alike()
        ]
        by_defect = defaultdict(list)
        for link in links:
            by_defect[link.old].append(link)
            by_defect[link.new].append(link)
        for link in links:
            rivals = (
                e.strength for e in by_defect[link.old] + by_defect[link.new] if e is not link
            )
            if link.strength >= max(RECOGNISABLE, max(rivals, default=0) + _LEAD) and all(
                each.appearance and each.appearance.telling for each in (link.old, link.new)
            ):
                yield link

    def _alike(self) -> Iterator[tuple[SurveyedDefect, SurveyedDefect]]:
        """The few pairs worth comparing, of those that neither photos nor positions could judge."""
        news = [each for each in self.news_left if each.appearance]
        unplaced = np.array([not positions.is_placed(each, self.naming) for each in news], bool)
        spectra = None
        for old in self.olds_left:
            open_to = np.flatnonzero(unplaced | (not positions.is_placed(old, self.naming)))
            located = any(look.shows_place for look in self.forwards.looks_for(old))
            if located or not (old.appearance and len(open_to)):
                continue
            if spectra is None:
                spectra = np.array([each.appearance.spectrum for each in news if each.appearance])
            ranked = open_to[np.argsort(-(spectra @ old.appearance.spectrum)[open_to])]
            possible = (
                (old, new)
                for new in map(news.__getitem__, ranked)
                if self.naming.agree(old.row, new.row) and not self.known_apart(old, new)
            )
            yield from islice(possible, _MOST_COMPARED)


def _links_of(defect: SurveyedDefect, look: Look, forwards: bool) -> Iterator[DefectLink]:
    for view, overlap in look.found:
        if not (other := view.defect):
            continue
        least = _OTHER_CLASS_IOU if defect.row.ranked == other.row.ranked else _UNRANKED_IOU
        same_class = bool(defect.labels & other.labels)
        if overlap.iou < (_SAME_CLASS_IOU if same_class else least):
            continue
        ratio = None
        if look.place.sure and not (look.view.region.cut_off or view.region.cut_off):
            ratio = (view.region.length_px / look.place.region.length_px) ** (1 if forwards else -1)
        old, new = (defect, other) if forwards else (other, defect)
        # Of two views of a defect, the one that shows more of it is the better to measure by.
        strength = overlap.iou + 0.25 * (ratio is not None)
        # The end of a defect at a photo's border must not outbid the whole under another class.
        strength += 0.5 * (same_class and not (_is_fragment(old, new) or _is_fragment(new, old)))
        yield DefectLink(old, new, "photos", strength, ratio, same_class and overlap != NEAR_MISS)


def _is_fragment(part: SurveyedDefect, whole: SurveyedDefect) -> bool:
    length_cm, whole_cm = part.row.length_cm, whole.row.length_cm or 0
    return bool(part.row.cut_off and length_cm and length_cm < _FRAGMENT_SHARE * whole_cm)


def _crop(defect: SurveyedDefect) -> tuple[object, ...]:
    row = defect.row
    return row.crop_jpeg or row.defect_id, *row.box_px, row.model_label, row.blade, row.radius_m


def _of_a_size(old: SurveyedDefect, new: SurveyedDefect) -> bool:
    if not (old.row.length_cm and new.row.length_cm and old.row.ranked == new.row.ranked):
        return False
    ratio = new.row.length_cm / old.row.length_cm
    return max(ratio, 1 / ratio) <= _OTHER_CLASS_SIZE_RATIO


def _similarity(old: SurveyedDefect, new: SurveyedDefect) -> float:
    return old.appearance.similarity(new.appearance) if old.appearance and new.appearance else 0
