"""A reviewed survey as what a model learns from: labelled photos, or judged spots."""

import random
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bladeray.datasets.labels import Label, LabelledPhoto
from bladeray.models.card import ModelCard
from bladeray.models.cascade.folder import DIRT
from bladeray.models.scn.network import NO_DEFECT
from bladeray.records.destination import open_survey
from bladeray.records.reviewed import FinishedSurvey, ReviewedSpot
from bladeray.report.spots import Spot
from bladeray.report.verdicts import DRAWN
from bladeray.review.originals import Originals
from bladeray.review.reviewed_photos import ReviewedPhoto, reviewed_photos
from bladeray.storage.location import Location
from bladeray.training.scn.spots import JudgedSpot

_MOST_SOUND_PHOTOS = 500
"""Fine-tuning looks at a few tiles of each, so more would only fill the disk."""
_PHOTOS_AT_ONCE = 4


@dataclass(frozen=True)
class Lessons:
    photos: list[LabelledPhoto]
    checked: int
    """How many of them a person looked over as a whole."""
    gone: int
    """How many more have changed or gone from the source."""


def judged_spots(reviewed: Iterable[ReviewedSpot]) -> list[JudgedSpot]:
    """Those that have an embedding from the survey's model."""
    return [
        JudgedSpot(
            each.embedding,
            NO_DEFECT if each.decision == "rejected" else each.label,
            each.finding.label,
            each.turbine,
            each.path,
            each.finding.confidence,
        )
        for each in reviewed
        if each.embedding is not None and each.finding.model != DRAWN
    ]


def missed_classes(dest: Location, start: ModelCard) -> set[str]:
    """Those of which the review has a defect that `start` may not find, or that it cannot name."""
    survey = FinishedSurvey(open_survey(dest))
    is_own = start == survey.heading.card
    spots = [spot for own in _reviewed(survey, is_own).values() for spot in own]
    if not any(spot.verdict for spot in spots):
        return set()
    return {
        x.label for x in spots if not is_own or x.number is None or x.label not in start.classes
    }


def lessons_from(
    dest: Location, start: ModelCard, folder: Path, source: Location | None = None
) -> Lessons:
    """The photos that have a verdict or were checked, copied into `folder`.

    An open finding must not be learnt as sound blade. Where `start` is the model that made it,
    fine-tuning finds it again and passes over it, since its class is not a checked one. Otherwise
    it counts as true, and a photo with an open spot that has no name is left out.
    """
    survey = FinishedSurvey(open_survey(dest))
    originals = Originals(survey.heading.summary.settings, source)
    surveyor = survey.heading.card
    is_own = start == surveyor
    taught = _reviewed(survey, is_own)
    sound = [each for each in taught if not taught[each]]
    chosen = [each for each in taught if taught[each]]
    chosen += random.Random(0).sample(sound, min(len(sound), _MOST_SOUND_PHOTOS))
    classes = {*surveyor.classes, *(spot.label for spots in taught.values() for spot in spots)}

    def copied(photo: ReviewedPhoto) -> LabelledPhoto | None:
        if not (file := originals.read(photo.row)):
            return None
        (path := folder / f"{photo.row.digest}.{file.suffix}").write_bytes(file.content)
        labels = []
        for finding in (spot.as_reviewed for spot in taught[photo]):
            points_px = np.reshape(finding.outline_px or finding.box_px, (-1, 2))
            with suppress(ValueError):  # A shape with no area teaches nothing.
                labels.append(
                    Label.checked(finding.label, points_px / (file.width_px, file.height_px))
                )
        unsettled = {x.label for x in photo.spots if x.decision in ("open", "dismissed")}
        group = photo.row.placement.key or photo.row.path
        return LabelledPhoto(
            path, tuple(labels), group=group, checked_classes=frozenset(classes - unsettled)
        )

    if chosen:
        originals.require_any(each.row for each in chosen)
    with ThreadPoolExecutor(_PHOTOS_AT_ONCE) as pool:
        copies = [*pool.map(copied, chosen)]
    checked = sum(photo.is_checked for photo, copy in zip(chosen, copies, strict=True) if copy)
    return Lessons([*filter(None, copies)], checked, copies.count(None))


def _reviewed(survey: FinishedSurvey, is_own: bool) -> dict[ReviewedPhoto, list[Spot]]:
    """Each photo that can be learnt from, with its defects."""
    return {
        photo: [*_taught(photo, is_own, survey.heading.card)]
        for photo in reviewed_photos(survey, only_reviewed=True)
        if is_own or not photo.is_in_doubt
    }


def _taught(photo: ReviewedPhoto, is_own: bool, surveyor: ModelCard) -> Iterator[Spot]:
    """A shape round the whole blade or round merged pieces would not show where damage is."""
    for spot in (piece for whole in photo.boxed for piece in whole.pieces or [whole]):
        is_blade = surveyor.traits.boxes_whole_blades or spot.finding.label == DIRT
        is_blade &= not spot.is_shaped_by_person
        if spot.label != DIRT and not is_blade and (spot.verdict or not is_own):
            yield spot
