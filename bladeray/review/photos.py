"""Every photo of a survey, with or without findings, and the spots in each as they stand."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from bladeray.errors import BladerayError
from bladeray.inspection.result import Finding, Inspection
from bladeray.photo.decode import Photo, open_photo
from bladeray.records.catalogue import CATALOGUE_KEY
from bladeray.records.ledger import CatalogueRow
from bladeray.records.publish import read_records
from bladeray.records.reviewed import Item
from bladeray.records.turbine_files import Measures
from bladeray.report import evidence
from bladeray.report.defects.sightings import sighting_of
from bladeray.report.geometry import Shot, shots_of
from bladeray.report.record import PhotoRecord
from bladeray.report.spots import Spot, spots_of, standing
from bladeray.report.verdicts import Review
from bladeray.review.originals import Originals
from bladeray.review.queue import ReviewQueue
from bladeray.review.team import Presence

_RECORDS_KEPT, _FLIGHTS_KEPT = 128, 4


class SurveyPhotos:
    """Safe to use from several threads."""

    def __init__(self, queue: ReviewQueue, originals: Originals) -> None:
        self._queue, self._originals, self._store = queue, originals, queue.survey.store
        self._catalogue = self._store.find(CATALOGUE_KEY)
        self.by_digest = {row.digest: row for row in queue.survey.photos}
        flown = [key for key, rows in queue.survey.by_turbine.items() if any(e.body for e in rows)]
        self.turbines = sorted(flown, key=lambda key: (key is None, len(key or ""), key))
        self.record_of = lru_cache(_RECORDS_KEPT)(self._read_record)
        self.flight = lru_cache(_FLIGHTS_KEPT)(self._read_flight)
        self._opened = lru_cache(1)(self._open)

    def to_check(self, review: Review, others: Sequence[Presence]) -> list[str | None]:
        """The turbines that have unchecked photos, and that no other reviewer is going through."""
        shown = (self.by_digest.get(each.digest or "") for each in others)
        taken = {row.placement.key for row in shown if row}
        left = {e.placement.key for e in self.by_digest.values() if e.digest not in review.checks}
        return [each for each in self.turbines if each in left and each not in taken]

    def spots_in(self, shot: Shot, review: Review) -> list[Spot]:
        digest, inspection = shot.record.digest, shot.inspection
        dismissed = [each.finding for each in inspection.dismissed]
        spots = spots_of(digest, inspection.findings, review.by_photo.get(digest, ()), dismissed)
        # The queue knows which dismissals the report has overruled.
        return [
            replace(each, is_dismissed=self._queue[each.id].spot.is_dismissed)
            if each.id in self._queue
            else each
            for each in spots
        ]

    def items_in(self, photo: CatalogueRow, review: Review) -> list[Item]:
        """Sizes follow the shapes that reviewers drew and the pieces that they merged."""
        shot = self.shot_of(photo)
        spots, signatures = self.spots_in(shot, review), shot.inspection.all_signatures
        wholes = {piece.id: whole for whole in standing(spots) for piece in whole.pieces}
        items = []
        for spot in spots:
            measures = Measures(spot.id)
            if is_listed := spot.id in self._queue:
                measures = self._queue[spot.id].measures
            if spot.is_shaped_by_person or spot.id in wholes or not is_listed:
                seen = sighting_of(shot, wholes.get(spot.id, spot), boxes_are_blades=False)
                length_cm = round(seen.size_cm[0], 1) if seen.size_cm else None
                measures = measures._replace(length_cm=length_cm, radius_m=seen.radius_m)
            has_signature = signatures and spot.number is not None
            embedding = signatures[spot.number or 0].packed if has_signature else None
            items.append(Item(photo, spot, embedding, measures))
        return items

    def shot_of(self, photo: CatalogueRow) -> Shot:
        shots = self.flight(photo.placement.key)
        return next(each for each in shots if each.record.path == photo.path)

    def close_up(self, photo: CatalogueRow, finding: Finding) -> evidence.CloseUp | None:
        """Cut from the photo itself, as the survey would have. None if the photo cannot be had."""
        try:
            opened = self._opened(photo)
        except BladerayError:
            return None
        size_px = opened.width_px, opened.height_px
        inspection = Inspection("no_blade", *size_px, opened.camera, (finding,))
        return evidence.unpack(evidence.collect(opened, inspection)).close_ups[0]

    def _open(self, photo: CatalogueRow) -> Photo:
        if not (file := self._originals.read(photo)):
            raise BladerayError(f"{photo.path} has gone from the source, or has changed")
        return open_photo(file.content)

    def _read_flight(self, turbine: str | None) -> list[Shot]:
        """Its photos in the order of flight, but with each blade's and side's together."""
        records = self._read(self._queue.survey.by_turbine[turbine])
        shots = shots_of(records, self._queue.entries.get(turbine or ""), Review())
        first: dict[object, int] = {}

        def order(shot: Shot) -> tuple[int, int]:
            blade, side = shot.record.placement.blade, shot.record.placement.side
            return first.setdefault(blade, shot.number), first.setdefault(
                (blade, side), shot.number
            )

        return sorted(shots, key=order)

    def _read_record(self, photo: CatalogueRow) -> tuple[Inspection, evidence.Evidence]:
        (record,) = self._read([photo])
        assert record.inspection
        return record.inspection, evidence.unpack(record.evidence)

    def _read(self, rows: Sequence[CatalogueRow]) -> list[PhotoRecord]:
        try:
            return read_records(self._store, rows)
        except BladerayError:
            if self._store.find(CATALOGUE_KEY) == self._catalogue:
                raise
            raise BladerayError("The survey is being run again: wait for it to finish") from None
