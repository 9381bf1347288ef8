"""Find the place of a defect in the photos of another visit, by the blade around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from bladeray.comparison.visit import DefectView, Naming, SurveyedDefect, SurveyedPhoto, Visit
from bladeray.report.matching.landmarks import Floats
from bladeray.report.matching.places import Overlap, Place
from bladeray.report.matching.registration import IDENTICAL, Registration, register

Registrations = dict[tuple[SurveyedPhoto, SurveyedPhoto], Registration | None]

NEAR_MISS = Overlap(iou=0.05, of_place=0, of_other=0)
"""Just enough to pair two defects of one class, if neither has a better partner."""

_MOST_TRIED = 3
_LEAST_VOTES_OF_BEST = 0.15
_PLAIN_IOU = 0.4
_FARTHEST_M = 4.0
_MOST_KEYS = 200
_KD_TREE: dict[str, bool | int | float | str] = {"algorithm": 1, "trees": 1}


@dataclass(frozen=True, slots=True)
class Look:
    """At the place of one view, in one photo of the other visit."""

    view: DefectView
    photo: SurveyedPhoto
    place: Place
    found: Sequence[tuple[DefectView, Overlap]]

    @property
    def shows_place(self) -> bool:
        return self.place.sure and self.place.share_in_view > 0.5


class Search:
    """In the photos of one visit. The search in the other direction shares `registered`."""

    def __init__(self, visit: Visit, naming: Naming, registered: Registrations) -> None:
        self._visit, self._naming, self._registered = visit, naming, registered
        self._by_digest = {photo.digest: photo for photo in visit.photos if photo.digest}
        self._indexes: dict[tuple[str | None, str | None], _Index] = {}
        self._looks: dict[SurveyedDefect, list[Look]] = {}
        self._likeliest: dict[SurveyedPhoto, list[SurveyedPhoto]] = {}

    def looks_for(self, defect: SurveyedDefect) -> list[Look]:
        if defect not in self._looks:
            self._looks[defect] = [look for view in defect.views for look in self._look(view)]
        return self._looks[defect]

    def knows(self, photo: SurveyedPhoto) -> bool:
        """Whether it surely overlaps one of the visit's."""
        return any(registration.sure for _, registration in self._registrations(photo))

    def _look(self, view: DefectView) -> list[Look]:
        looks = []
        for other, registration in self._registrations(view.photo):
            place = Place.of(view.region, registration, other.size_px)
            regions = [each.region for each in other.views]
            found = [(other.views[at], overlap) for at, overlap in place.overlaps(regions)]
            if not any(each.label == view.label for each, _ in found):
                found += [(other.views[at], NEAR_MISS) for at in place.near_misses(regions)]
            looks.append(Look(view, other, place, found))
            # The model may have missed it in one photo of its place, so a second is always tried.
            if _plainly_found(looks[-1]) or (looks[1:] and any(e.shows_place for e in looks)):
                break
        return looks

    def _registrations(self, photo: SurveyedPhoto) -> Iterator[tuple[SurveyedPhoto, Registration]]:
        if same := self._by_digest.get(photo.digest):
            yield same, IDENTICAL
            return
        if not photo.landmarks:
            return
        if photo not in self._likeliest:
            self._likeliest[photo] = self._index_for(photo).likeliest(photo)
        for other in self._likeliest[photo]:
            if (photo, other) not in self._registered:
                found = self._registered[photo, other] = register(photo.landmarks, other.landmarks)
                self._registered[other, photo] = found and found.reversed()
            if registration := self._registered[photo, other]:
                yield other, registration

    def _index_for(self, photo: SurveyedPhoto) -> "_Index":
        """Of the photos that could be of its blade and side."""
        if (place := self._naming.place(photo.row)) not in self._indexes:
            alike = [each for each in self._visit.photos if self._naming.agree(photo.row, each.row)]
            self._indexes[place] = _Index([each for each in alike if each.landmarks])
        return self._indexes[place]


class _Index:
    """Each landmark of a photo votes for the photos that have the most similar ones."""

    def __init__(self, photos: Sequence[SurveyedPhoto]) -> None:
        self._photos = photos
        if len(photos) > 1:
            keys = [*map(_keys, photos)]
            self._owners = np.repeat(np.arange(len(photos)), [*map(len, keys)])
            cv2.setRNGSeed(0)
            self._tree = cv2.flann.Index(np.vstack(keys), _KD_TREE)

    def likeliest(self, photo: SurveyedPhoto) -> list[SurveyedPhoto]:
        if len(self._photos) < 2:
            return [each for each in self._photos if not _far_apart(photo, each)]
        nearest, squares = self._tree.knnSearch(_keys(photo), 2, params={"checks": 12})
        clarity = (1 - (squares[:, 0] + 1e-6) / (squares[:, 1] + 1e-6)) ** 2
        # A mark that two overlapping photos both show is no clearer in one than in the other.
        weights = np.exp(-squares / (np.sort(squares[:, 0])[len(squares) // 20] + 1e-6))
        weights[:, 0] += clarity
        votes = np.bincount(
            self._owners[np.asarray(nearest, np.intp).ravel()], weights.ravel(), len(self._photos)
        )
        ranked = np.argsort(-votes, kind="stable")[: 4 * _MOST_TRIED]
        near = [at for at in ranked if not _far_apart(photo, self._photos[at])][:_MOST_TRIED]
        return [self._photos[e] for e in near if votes[e] >= _LEAST_VOTES_OF_BEST * votes[near[0]]]


def _keys(photo: SurveyedPhoto) -> Floats:
    """Its strongest descriptors, shortened, as a k-d tree is slow in many dimensions."""
    return np.asarray(photo.landmarks.descriptors[:_MOST_KEYS] @ _smooth_waves(), np.float32)


@cache
def _smooth_waves() -> Floats:
    """A SIFT descriptor is 4 x 4 cells by 8 directions, and varies mostly in its slowest waves."""
    across = np.cos(np.pi * np.outer(np.arange(4) + 0.5, np.arange(3)) / 4)
    cells = np.kron(across, across)[:, :-1]
    turns = np.outer(np.arange(8) * np.pi / 4, (1, 2))
    waves = np.kron(cells, np.hstack([np.ones((8, 1)), np.cos(turns), np.sin(turns)]))
    return np.asarray(waves / np.linalg.norm(waves, axis=0), np.float32)


def _far_apart(first: SurveyedPhoto, second: SurveyedPhoto) -> bool:
    ours, theirs = first.span_m, second.span_m
    return bool(ours and theirs and max(ours[0] - theirs[1], theirs[0] - ours[1]) > _FARTHEST_M)


def _plainly_found(look: Look) -> bool:
    return any(view.defect and overlap.iou >= _PLAIN_IOU for view, overlap in look.found)
