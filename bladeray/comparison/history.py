"""Follow one turbine's defects from visit to visit, each under one track."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from bladeray.comparison import verdicts
from bladeray.comparison.pairing import DefectLink, Pairing
from bladeray.comparison.verdicts import ChangeVerdict
from bladeray.comparison.visit import SurveyedDefect, Visit
from bladeray.report.defects.doubt import in_doubt
from bladeray.report.defects.rows import facts_of
from bladeray.report.rows import DefectRow
from bladeray.report.rules import Rules
from bladeray.report.tables import fields_of


@dataclass(frozen=True, eq=False)
class Sighted:
    """A defect as it was last seen."""

    defect: SurveyedDefect
    visit: int
    graded: DefectRow
    """Under what any survey's review said, and with its growth known."""
    is_open: bool = True


@dataclass(frozen=True, eq=False)
class Change:
    visit: int
    verdict: ChangeVerdict
    old: Sighted | None
    new: SurveyedDefect | None
    now: Sighted

    @property
    def graded(self) -> DefectRow:
        return in_doubt(self.now.graded) if self.verdict.in_doubt else self.now.graded


@dataclass(eq=False)
class Track:
    """One physical defect."""

    id: str
    number: int
    """In the order in which they were first seen."""
    defects: list[tuple[int, SurveyedDefect]] = field(default_factory=list)
    """Each with its visit."""


class History:
    def __init__(
        self, visits: Sequence[Visit], rotor_diameter_m: float | None, rules: Rules
    ) -> None:
        self.changes: list[Change] = []
        self.track_of: dict[SurveyedDefect, Track] = {}
        self.clashes: set[str] = set()
        """Between the visits' names for blades or sides."""
        self._visits, self._diameter_m, self.rules = visits, rotor_diameter_m, rules
        self._ids: set[str] = set()
        known = [self._start(defect, 0) for defect in visits[0].defects]
        for visit in range(1, len(visits)):
            changes = [*self._step(known, visit)]
            self.changes += changes
            found = {self.track_of[each.new] for each in changes if each.new}
            known = [e.now for e in changes if e.new or self.track_of[e.now.defect] not in found]

    def _step(self, known: Sequence[Sighted], visit: int) -> Iterator[Change]:
        """Each known defect is sought from the visit that last saw it, the latest visit first."""
        last_seen = {each.defect: each for each in known}
        flown = [at for at in range(visit) if self._visits[at].photos]
        free: Sequence[SurveyedDefect] = self._visits[visit].defects
        pairings, missing = [], []
        sought_in = sorted({each.visit for each in known} | {*flown[-1:]} or {0}, reverse=True)
        for earlier in sought_in:
            olds = [each.defect for each in known if each.visit == earlier]
            pairing = Pairing(self._visits[earlier], self._visits[visit], olds, free)
            self.clashes |= {pairing.naming.clash} if pairing.naming.clash else set()
            yield from self._paired(pairing, last_seen, visit)
            pairings.append(pairing)
            free = [*pairing.news_left]
        found = {self.track_of[e]: e for e in self._visits[visit].defects if e in self.track_of}
        for pairing in pairings:
            pairing.news_left = dict.fromkeys(free)
            for old in pairing.olds_left:
                if other := found.get(self.track_of[old]):
                    verdict = verdicts.of_part(other.row.defect_id)
                elif (verdict := verdicts.of_missing(old, pairing)).change == "cannot_tell":
                    missing.append(old)
                yield self._unseen(last_seen[old], verdict, visit)
        for new in free:
            verdict = verdicts.of_unpaired(new, pairings[0], missing)
            verdict = replace(verdict, looked_at=sought_in[0])
            yield Change(visit, verdict, None, new, self._start(new, visit))

    def _paired(
        self, pairing: Pairing, last_seen: dict[SurveyedDefect, Sighted], visit: int
    ) -> Iterator[Change]:
        parts: dict[SurveyedDefect, list[SurveyedDefect]] = defaultdict(list)
        for part, link in pairing.parts.items():
            parts[link.new if part is link.old else link.old].append(part)
        for link in pairing.pairs:
            olds, news = [link.old, *parts[link.new]], [link.new, *parts[link.old]]
            verdict, old = verdicts.of_pair(link, olds, news, pairing), last_seen[link.old]
            self._join(link, visit)
            graded, note = self._regraded(old.graded, link, verdict)
            verdict = replace(verdict, note=". ".join(filter(None, [note, verdict.note])) or None)
            yield Change(visit, verdict, old, link.new, Sighted(link.new, visit, graded))
        for part, link in pairing.parts.items():
            self._join(link, visit)
            if part is link.old:
                yield self._unseen(last_seen[part], verdicts.of_part(link.new.row.defect_id), visit)
            else:
                now = Sighted(part, visit, self._graded(part.row, part.row.reviewed_severity))
                yield Change(visit, verdicts.of_part(link.old.row.defect_id), None, part, now)

    def _unseen(self, old: Sighted, verdict: ChangeVerdict, visit: int) -> Change:
        """Unless its very place was seen again, a defect is still there for all anyone knows."""
        is_open = old.is_open or verdict.change == "found_again" or verdict.in_doubt
        if verdict.change == "not_found":
            is_open = bool(verdict.note)
        return Change(visit, verdict, old, None, replace(old, is_open=is_open))

    def _start(self, defect: SurveyedDefect, visit: int) -> Sighted:
        """A track's id comes from its first sighting, so adding later surveys leaves it."""
        row = defect.row
        name = repr((row.turbine, row.site, row.defect_id))
        while name in self._ids:
            name += "+"
        self._ids.add(name)
        track_id = "T-" + hashlib.sha256(name.encode()).hexdigest()[:12].upper()
        self.track_of[defect] = Track(track_id, len(self._ids), [(visit, defect)])
        return Sighted(defect, visit, self._graded(row, row.reviewed_severity))

    def _join(self, link: DefectLink, visit: int) -> None:
        track = self.track_of[link.old]
        other = self.track_of.get(link.new) or Track("", len(self._ids) + 1, [(visit, link.new)])
        if other is not track:
            kept, merged = sorted((track, other), key=lambda each: each.number)
            kept.defects += merged.defects
            self.track_of |= {defect: kept for _, defect in merged.defects}

    def _regraded(
        self, before: DefectRow, link: DefectLink, verdict: ChangeVerdict
    ) -> tuple[DefectRow, str | None]:
        """The later defect with what was known of the earlier, and a note on what changed."""
        latest, reviewed = link.new.row, link.new.row.reviewed_severity
        grown = None if verdict.growth is None else verdict.change == "grown"
        same_class = bool(link.new.labels & {before.label, *link.old.labels})
        if same_class and before.confirmed and not latest.confirmed:
            latest = replace(latest, label=before.label, confirmed=True, reviewer=before.reviewer)
        if not reviewed and (reviewed := before.reviewed_severity) and (grown or not same_class):
            # The reviewer judged another size or class, so the rules may now rate it higher.
            reviewed = max(reviewed, self._graded(latest, None, grown).severity)
        graded, note = self._graded(latest, reviewed, grown), None
        if latest.label != before.label:
            note = f"Its class changed from {before.label.replace('_', ' ')}"
        # Damage does not heal because a model gave it a milder name, or could not measure it.
        unsure = not link.new.row.confirmed and (note or grown is None)
        if unsure and before.severity > graded.severity:
            kept = {name: getattr(before, name) for name in ("severity", "action", "ranked")}
            graded = replace(graded, **kept)
            graded = in_doubt(graded) if graded.in_doubt else graded
            note = ". ".join(filter(None, [note, "It keeps its earlier severity"]))
        return graded, note

    def _graded(self, row: DefectRow, reviewed: int | None, grown: bool | None = None) -> DefectRow:
        grade = self.rules.grade(facts_of(row, self._diameter_m, grown), reviewed)
        graded = replace(row, **fields_of(grade), reviewed_severity=reviewed)
        return in_doubt(graded) if row.in_doubt else graded
