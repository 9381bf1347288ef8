"""The review of one survey: what to show its reviewers, and saving what they decide."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from bladeray.errors import BladerayError
from bladeray.inspection.result import UNUSUAL
from bladeray.records.catalogue import CATALOGUE_KEY
from bladeray.records.destination import STAMPS_KEY, open_survey
from bladeray.records.ledger import CatalogueRow
from bladeray.records.publish import Summaries, refresh, review_warnings
from bladeray.records.reviewed import FinishedSurvey, Item
from bladeray.report.rules import rules_for
from bladeray.report.verdicts import Action, Check, Decision, Review, Verdict
from bladeray.review.journal import Journal, Seen, version_of
from bladeray.review.naming import UNNAMED_DAMAGE, class_named, is_rejection
from bladeray.review.originals import Originals
from bladeray.review.photos import SurveyPhotos
from bladeray.review.queue import ReviewQueue
from bladeray.review.team import Team
from bladeray.storage.location import Location

_UNCONFIRMED = {"label": None, "severity": None, "shape": None, "merge_id": None, "split": False}


class SpotGoneError(BladerayError):
    """The survey no longer has a spot that a page was shown."""


class ReviewSession:
    """Safe to use from several threads. `reviewer` signs what no other name is given for."""

    def __init__(self, dest: Location, reviewer: str, source: Location | None = None) -> None:
        self.store, self.reviewer = open_survey(dest), reviewer
        self.journal, self.team = Journal(self.store), Team(self.store)
        self.log = self.journal.log
        self.report_shows: Review | None = None
        self._summaries: Summaries = {}
        self._keeping_up = threading.Lock()
        self._catalogue = self.store.find(CATALOGUE_KEY)
        self._shown_in: dict[str, str] = {}
        self._moved_to = source
        try:
            self._refresh_report()
        except BladerayError:
            if not self.store.find(STAMPS_KEY):  # Else another review may just be writing it.
                raise
        self._load(FinishedSurvey(self.store))

    @property
    def classes(self) -> list[str]:
        """Those that the model knows, then those that reviewers have named, then the rules'."""
        known = self.queue.survey.heading.card.named_classes
        named = {each.label for each in self.log.review.by_spot.values() if each.label}
        named |= self.queue.labels - {UNUSUAL} | {UNNAMED_DAMAGE}
        return [*dict.fromkeys([*known, *sorted(named), *sorted(self.queue.rules.classes)])]

    @property
    def warnings(self) -> list[str]:
        review = self.log.review
        applied = sum(len(review.by_photo.get(row.digest, ())) for row in self.queue.survey.photos)
        return [*review_warnings(self.store, review, applied)]

    def item(self, spot_id: str) -> Item:
        """As it stands now."""
        verdict = self.log.review.by_spot.get(spot_id)
        if spot_id in self.queue and not (verdict and (verdict.shape or verdict.merge_id)):
            item = self.queue[spot_id]
            return item._replace(spot=replace(item.spot, said=verdict))
        digest = verdict.digest if verdict else self._shown_in.get(spot_id, "")
        photo = self.photos.by_digest.get(digest)
        for item in self.items_in(photo) if photo else ():
            if item.spot.id == spot_id:
                return item
        raise SpotGoneError("This finding has been removed, or the survey was run again")

    def items_in(self, photo: CatalogueRow) -> list[Item]:
        items = self.photos.items_in(photo, self.log.review)
        self._shown_in.update((item.spot.id, photo.digest) for item in items)
        return items

    def merged_with(self, item: Item) -> list[Item]:
        """The other findings that a reviewer made one defect with it."""
        if not (merge_id := item.spot.verdict and item.spot.verdict.merge_id):
            return []
        return [
            self.item(spot_id)
            for spot_id, verdict in self.log.review.by_spot.items()
            if verdict.merge_id == merge_id and spot_id != item.spot.id
            if verdict.digest in self.photos.by_digest
        ]

    def judge(
        self,
        spot_ids: Iterable[str],
        decision: Decision,
        label: str | None = None,
        severity: int | None = None,
    ) -> str:
        """Save one verdict on all these spots, or on none. Returns the key that undoes it."""
        return self.save(self.judged([*map(self.item, spot_ids)], decision, label, severity))

    def judged(
        self,
        items: Sequence[Item],
        decision: Decision,
        label: str | None = None,
        severity: int | None = None,
    ) -> list[Verdict]:
        """Without a label, confirming gives each the label that the first one has.

        Without a severity each keeps its own, and 0 leaves it to the rules.
        """
        if label is not None and decision == "confirmed" and is_rejection(label):
            decision = "rejected"
        if decision != "confirmed":
            # What a person drew is simply gone, and teaches no model that the place is sound.
            return [
                self.verdict(item, **_UNCONFIRMED, decision="open", note=None)
                if item.spot.is_drawn
                else self.verdict(item, **_UNCONFIRMED, decision=decision)
                for item in items
            ]
        name = label_if_confirmed(items[0]) if label is None else class_named(label, self.classes)
        own_severity = {} if severity is None else {"severity": severity or None}
        return [self.confirmed(item, label=name, **own_severity) for item in items]

    def confirmed(self, item: Item, **changes: Any) -> Verdict:
        confirming = {"decision": "confirmed", "label": label_if_confirmed(item)}
        return self.verdict(item, **confirming | changes)

    def verdict(self, item: Item, **changes: Any) -> Verdict:
        """What has been said of a spot so far, with these changes. It is not saved yet."""
        photo, spot, embedding, _ = item
        space = self.queue.survey.heading.embedding_space
        said = dict(spot.said) if spot.said else {"decision": "open", "finding": spot.finding}
        said |= {"path": photo.path, "digest": photo.digest, "reviewer": self.reviewer}
        if embedding and space:
            said |= {"embedding_space": space, "embedding": embedding}
        said |= changes | {"reviewed_at": self.log.now()}
        # Of what is not confirmed, the survey's own crop will do for as long as there is one.
        if said["decision"] != "confirmed" and spot.number is not None:
            said["close_up"] = None
        elif not said.get("close_up"):
            stored = spot.close_up_in(self.photos.record_of(photo)[1])
            said["close_up"] = stored or self.photos.close_up(photo, spot.finding)
        return Verdict.model_validate(said)

    def save(
        self,
        verdicts: Sequence[Verdict] = (),
        checks: Sequence[Check] = (),
        reviewer: str | None = None,
        seen: Seen | None = None,
    ) -> str:
        """All or none, unless a verdict has changed since it was `seen`. The key undoes it."""
        standing = self.log.review.by_spot
        known = {each.spot_id: version_of(standing.get(each.spot_id)) for each in verdicts}
        signed = {"reviewer": reviewer or self.reviewer, "reviewed_at": self.log.now()}
        action = Action(
            verdicts=tuple(each.model_copy(update=signed) for each in verdicts),
            checks=tuple(each.model_copy(update=signed) for each in checks),
        )
        return self.journal.add(action, {**known, **(seen or {})})

    def keep_up(self) -> None:
        """Take in others' verdicts and any rerun of the survey, and bring the report up to date."""
        with self._keeping_up:
            self.log.sync()
            catalogue = self.store.find(CATALOGUE_KEY)
            if is_rerun := catalogue != self._catalogue:
                self._summaries.clear()
            self._refresh_report()
            if is_rerun:
                self._load(FinishedSurvey(self.store))
                self._catalogue = catalogue
            self.queue.rules = rules_for(self.store)

    def _refresh_report(self) -> None:
        review = self.log.review
        refresh(self.store, review, self._summaries)
        self.report_shows = review

    def _load(self, survey: FinishedSurvey) -> None:
        queue = ReviewQueue(survey, self.log.review, rules_for(self.store))
        # A rerun may have read another source, or a zip whose members have moved.
        self.originals = Originals(survey.heading.summary.settings, self._moved_to)
        self.queue, self.photos = queue, SurveyPhotos(queue, self.originals)


def label_if_confirmed(item: Item) -> str:
    return UNNAMED_DAMAGE if item.spot.label == UNUSUAL else item.spot.label
