"""One person's review of one survey: what to show them, and saving what they decide."""

import threading
from collections.abc import Iterable
from functools import lru_cache, partial

from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.result import UNUSUAL, Inspection
from bladeray.models.scn.network import NO_DEFECT
from bladeray.records.catalogue import CATALOGUE_KEY
from bladeray.records.destination import open_survey
from bladeray.records.ledger import CatalogueRow
from bladeray.records.publish import Summaries, read_records, refresh, review_warnings
from bladeray.records.reviewed import FinishedSurvey, Item
from bladeray.report import evidence
from bladeray.report.rules import plain_label, rules_for
from bladeray.report.verdicts import Action, Decision, Review, Verdict, VerdictLog
from bladeray.review.originals import Originals
from bladeray.review.queue import ReviewQueue
from bladeray.storage.location import Location

UNNAMED_DAMAGE = "damage"
"""What an unusual spot becomes if it is confirmed and not named."""

_LONGEST_LABEL = 60
_RECORDS_KEPT = 128


class ReviewSession:
    """Safe to use from several threads."""

    def __init__(self, dest: Location, reviewer: str, source: Location | None = None) -> None:
        self.store, self.reviewer = open_survey(dest), reviewer
        self.log = VerdictLog(self.store)
        self.report_shows: Review | None = None
        self.record_of = lru_cache(_RECORDS_KEPT)(self._read_record)
        self._summaries: Summaries = {}
        self._keeping_up = threading.Lock()
        self._catalogue = self.store.find(CATALOGUE_KEY)
        self._refresh_report()
        self.queue = self._load()
        self.originals = Originals(source or self.queue.survey.heading.summary.settings.source)

    @property
    def classes(self) -> list[str]:
        """Those that the model knows, and then those that reviewers have named."""
        known = self.queue.survey.heading.card.named_classes
        named = {each.label for each in self.log.review.by_spot.values() if each.label}
        return [*known, *sorted({*named, UNNAMED_DAMAGE}.difference(known))]

    @property
    def warnings(self) -> list[str]:
        review = self.log.review
        applied = sum(len(review.by_photo.get(row.digest, ())) for row in self.queue.survey.photos)
        return [*review_warnings(self.store, review, applied)]

    def label_if_confirmed(self, item: Item) -> str:
        verdict = self.log.review.by_spot.get(item.spot.id)
        label = (verdict and verdict.label) or item.spot.finding.label
        return UNNAMED_DAMAGE if label == UNUSUAL else label

    def judge(
        self,
        spot_ids: Iterable[str],
        decision: Decision,
        label: str | None = None,
        severity: int | None = None,
    ) -> str:
        """Save one verdict on all these spots, or on none. Returns the key that undoes it.

        Without a label, confirming gives each the label that the first one has.
        """
        queue = self.queue
        items = [queue[each] for each in spot_ids]
        if decision != "confirmed":
            label = severity = None
        else:
            label = self.label_if_confirmed(items[0]) if label is None else self._class_named(label)
        space = queue.survey.heading.embedding_space
        said = partial(Verdict, decision=decision, label=label, severity=severity)
        verdicts, now = [], self.log.now()
        for photo, spot, embedding, _ in items:
            needs_picture = decision == "confirmed" or spot.number is None
            verdicts.append(
                said(
                    path=photo.path,
                    digest=photo.digest,
                    reviewer=self.reviewer,
                    reviewed_at=now,
                    finding=spot.finding,
                    embedding_space=space,
                    embedding=embedding if space else None,
                    close_up=spot.close_up_in(self.record_of(photo)[1]) if needs_picture else None,
                )
            )
        return self.log.add(Action(verdicts=tuple(verdicts)))

    def keep_up(self) -> None:
        """Take in others' verdicts and any rerun of the survey, and bring the report up to date."""
        with self._keeping_up:
            self.log.sync()
            catalogue = self.store.find(CATALOGUE_KEY)
            if is_rerun := catalogue != self._catalogue:
                self._summaries.clear()
            self._refresh_report()
            if is_rerun:
                self.queue, self._catalogue = self._load(), catalogue
            self.queue.rules = rules_for(self.store)

    def _refresh_report(self) -> None:
        review = self.log.review
        refresh(self.store, review, self._summaries)
        self.report_shows = review

    def _load(self) -> ReviewQueue:
        return ReviewQueue(FinishedSurvey(self.store), self.log.review, rules_for(self.store))

    def _read_record(self, photo: CatalogueRow) -> tuple[Inspection, evidence.Evidence]:
        try:
            (record,) = read_records(self.store, [photo])
        except BladerayError:
            if self.store.find(CATALOGUE_KEY) == self._catalogue:
                raise
            raise BladerayError("The survey is being run again: wait for it to finish") from None
        assert record.inspection
        return record.inspection, evidence.unpack(record.evidence)

    def _class_named(self, typed: str) -> str:
        """`Pin hole` is the class `pin_hole`, however the model spells it."""
        if known := [each for each in self.classes if plain_label(each) == plain_label(typed)]:
            return known[0]
        label = "_".join(typed.lower().replace("_", " ").split()).strip("-_")
        if label in (UNUSUAL, NO_DEFECT):
            raise UsageError(f"“{label}” cannot be a class: name the damage, or reject the spot")
        if not (0 < len(label) <= _LONGEST_LABEL and label.isprintable()):
            raise UsageError(f"A class's name has 1 to {_LONGEST_LABEL} printable characters")
        return label
