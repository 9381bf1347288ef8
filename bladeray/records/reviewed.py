"""A finished survey's findings under its verdicts, for reviewing, exporting and learning."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bladeray.errors import BladerayError
from bladeray.inspection.result import Finding, Signature
from bladeray.models.card import ModelCard
from bladeray.models.folder import SavedModel, read_model
from bladeray.records.catalogue import by_turbine, read_catalogue, unpack_catalogue
from bladeray.records.destination import MODEL_FOLDER, STAMPS_KEY, open_survey, read_owner
from bladeray.records.ledger import CatalogueRow
from bladeray.records.shards import REQUESTS_AT_ONCE
from bladeray.records.turbine_files import Measures, read_listing
from bladeray.report.spots import Spot, SpotState, spots_of
from bladeray.report.verdicts import Review, VerdictLog
from bladeray.storage.location import Location, open_store
from bladeray.storage.lookahead import map_ahead
from bladeray.storage.store import Store


class Item(NamedTuple):
    """A spot, with what is known of it short of its pictures."""

    photo: CatalogueRow
    spot: Spot
    embedding: bytes | None
    measures: Measures


@dataclass(frozen=True, slots=True)
class ReviewedSpot:
    turbine: str | None
    path: str
    label: str | None
    """The reviewer's, where they confirmed it."""
    finding: Finding
    decision: SpotState
    embedding: NDArray[np.float32] | None


class FinishedSurvey:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.heading, rows = unpack_catalogue(read_catalogue(store))
        self.by_turbine = dict(by_turbine(rows))
        inspected = [row for run in self.by_turbine.values() for row in run if row.body]
        self.photos = _each_photo_once(inspected)
        if not store.find(STAMPS_KEY):
            raise BladerayError(
                f"The report in {store.location} is unfinished: run `bladeray report` on it"
            )

    def items(self, review: Review, *, only_reviewed_photos: bool = False) -> Iterator[Item]:
        """Photo by photo."""
        photos = [e for e in self.photos if e.digest in review.by_photo or not only_reviewed_photos]
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            for items in map_ahead(
                pool, lambda run: self._items(*run, review), by_turbine(photos), REQUESTS_AT_ONCE
            ):
                yield from items

    def _items(self, turbine: str | None, photos: list[CatalogueRow], review: Review) -> list[Item]:
        listing, items = read_listing(self.store, turbine), []
        for photo in photos:
            digest = photo.digest
            embeddings, verdicts = listing.embeddings.get(digest), review.by_photo.get(digest, ())
            found = listing.findings.get(digest, [])
            reported = len(found) - listing.dismissed.get(digest, 0)
            for spot in spots_of(digest, found[:reported], verdicts, found[reported:]):
                if spot.decision == "dismissed" and spot.id in listing.measures:
                    spot = replace(spot, is_dismissed=False)  # It may be urgent, so it is reported.
                embedding = (
                    embeddings[spot.number] if embeddings and spot.number is not None else None
                )
                if spot.verdict and spot.verdict.embedding_space == self.heading.embedding_space:
                    embedding = spot.verdict.embedding or embedding
                measures = listing.measures.get(spot.id) or Measures(spot.id)
                items.append(Item(photo, spot, embedding, measures))
        return items


def _each_photo_once(rows: list[CatalogueRow]) -> list[CatalogueRow]:
    """Two turbines can hold the same photo, and a verdict on it counts for both."""
    worst_first = sorted(rows, key=lambda row: (not row.reason, bool(row.placement.blade)))
    best = {row.digest: row for row in worst_first}
    return [row for row in rows if best[row.digest] is row]


def is_survey(dest: Location) -> bool:
    return not Path(dest).is_file() and read_owner(open_store(dest)) is not None


def reviewed_spots(dest: Location, *, with_open: bool = False) -> list[ReviewedSpot]:
    """One for each verdict on a photo of the survey, even if its model has no box there."""
    survey = FinishedSurvey(open_survey(dest))
    embeds = survey.heading.embedding_space is not None
    return [
        ReviewedSpot(
            photo.placement.key,
            photo.path,
            spot.verdict.label if spot.verdict else None,
            spot.finding,
            spot.decision,
            Signature(embedding).embedding if embedding and embeds else None,
        )
        for photo, spot, embedding, _ in survey.items(
            VerdictLog(survey.store).review, only_reviewed_photos=not with_open
        )
        if spot.verdict or (with_open and spot.decision == "open")
    ]


def survey_card(dest: Location) -> ModelCard:
    return unpack_catalogue(read_catalogue(open_survey(dest)))[0].card


def survey_model(dest: Location) -> SavedModel:
    store, card = open_survey(dest), survey_card(dest)
    if not card.seeks_unusual:
        raise BladerayError(
            f"The survey in {store.location} was made with {card.name}, which keeps no embeddings "
            "to learn from. Survey again with the default model and --overwrite: verdicts are kept"
        )
    return read_model(f"{store.location}/{MODEL_FOLDER}")
