"""A survey's photos as a dataset would hold them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bladeray.inspection.result import UNUSUAL
from bladeray.records.ledger import CatalogueRow
from bladeray.records.reviewed import FinishedSurvey
from bladeray.report.spots import Spot, standing
from bladeray.report.verdicts import VerdictLog


@dataclass(frozen=True, eq=False)
class ReviewedPhoto:
    row: CatalogueRow
    spots: Sequence[Spot]
    is_checked: bool

    @property
    def boxed(self) -> list[Spot]:
        return boxed(self.spots)

    @property
    def is_reviewed(self) -> bool:
        return self.is_checked or self.has("confirmed", "rejected")

    @property
    def is_in_doubt(self) -> bool:
        """What has no box is learnt as sound blade, which an open unusual spot may not be."""
        return any(each.decision == "open" and each.label == UNUSUAL for each in self.spots)

    def has(self, *decisions: str) -> bool:
        return any(each.decision in decisions for each in self.spots)


def boxed(spots: Iterable[Spot]) -> list[Spot]:
    """Those of one photo that a dataset holds."""
    return [each for each in standing(spots) if each.label != UNUSUAL]


def reviewed_photos(survey: FinishedSurvey, *, only_reviewed: bool) -> list[ReviewedPhoto]:
    """A photo with nothing to show is among them only if a person has checked that it is clean."""
    review, spots = VerdictLog(survey.store).review, defaultdict(list)
    for item in survey.items(review):
        spots[item.photo].append(item.spot)
    photos = [ReviewedPhoto(row, spots[row], row.digest in review.checks) for row in survey.photos]
    return [each for each in photos if each.is_reviewed or (each.has("open") and not only_reviewed)]
