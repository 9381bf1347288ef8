"""`bladeray compare`: what changed between two surveys of one farm, from their tables alone."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.result import UNUSUAL
from bladeray.report import paths, tables
from bladeray.report.compare.changes import MEANINGS, Visit, changes_of
from bladeray.report.compare.folder import ComparisonFolder
from bladeray.report.defects.doubt import STRONG_CONFIDENCE
from bladeray.report.pages.render import render
from bladeray.report.pages.wording import counted, period, weight, words
from bladeray.report.rows import ChangeRow, DefectRow, FindingRow, PhotoRow, TurbineRow
from bladeray.report.rules import rules_for
from bladeray.report.verdicts import VerdictLog
from bladeray.storage.location import Location, open_store
from bladeray.storage.store import Store


@dataclass(frozen=True)
class Comparison:
    totals: Counter[str]
    cautions: list[str]
    index: str


@dataclass(frozen=True)
class _Survey:
    store: Store
    title: str
    model: str
    classes: list[str]
    flown: list[datetime]
    turbines: dict[str | None, TurbineRow]

    @classmethod
    def read(cls, location: Location) -> "_Survey":
        store = open_store(location)
        try:
            about = json.loads(store.read(paths.ABOUT_FILE))
            rows = tables.read_table(store, paths.TURBINES_FILE, TurbineRow)
            flown = [datetime.fromisoformat(time) for time in about["flown"]]
            turbines = {row.turbine: row for row in rows}
            review = VerdictLog(store).review
            if review.by_spot and review.stamp != about["review"]:
                raise BladerayError(
                    f"{location} has verdicts that its tables do not show yet: "
                    f"run `bladeray report {location}`"
                )
            return cls(store, about["title"], about["model"], about["classes"], flown, turbines)
        except (FileNotFoundError, NotADirectoryError):
            raise UsageError(
                f"{location} holds no finished survey: give the --out of `bladeray survey`"
            ) from None
        except (ValueError, KeyError, TypeError):
            raise BladerayError(
                f"{store.location}/{paths.ABOUT_FILE} is damaged: run `bladeray report {location}`"
            ) from None

    @property
    def description(self) -> str:
        return period(self.flown) if self.flown else self.store.location.rpartition("/")[2]

    def visit(self, turbine: str | None) -> Visit:
        if turbine not in self.turbines:
            return Visit([], [], self.classes)
        defects = tables.read_table(self.store, paths.table_key("defects", turbine), DefectRow)
        photos = tables.read_table(self.store, paths.table_key("photos", turbine), PhotoRow)
        doubtful = set()
        if self.turbines[turbine].strong_unusual:
            found = tables.read_table(self.store, paths.table_key("findings", turbine), FindingRow)
            spots = (each for each in found if each.label == UNUSUAL)
            doubtful = {each.path for each in spots if each.confidence >= STRONG_CONFIDENCE}
        return Visit(defects, photos, self.classes, [e for e in photos if e.path in doubtful])


def compare(
    old: Location, new: Location, out: Location, rules: Location | None = None
) -> Comparison:
    """Write changes.parquet, changes.csv and the pages. The rules default to NEW's."""
    before, after, store = _Survey.read(old), _Survey.read(new), open_store(out)
    grading = rules_for(after.store, rules)
    names = [*{**after.turbines, **before.turbines}]
    folder = ComparisonFolder(store, names)
    rows: list[ChangeRow] = []
    turbines: list[tuple[TurbineRow, Counter[str]]] = []
    options = [(change, words(change)) for change in MEANINGS]
    for turbine in names:
        latest = after.turbines.get(turbine) or replace(
            before.turbines[turbine], status="not_inspected"
        )
        changes = changes_of(
            before.visit(turbine), after.visit(turbine), latest.rotor_diameter_m, grading
        )
        page = render(
            "turbine_changes.html",
            turbine=turbine,
            changes=changes,
            options=options,
            old=before,
            new=after,
        )
        folder.write_page(paths.page_key(turbine), page)
        rows += [each.row for each in changes]
        open_ = [each.row for each in changes if each.graded.ranked and not each.gone]
        severity = max((row.severity for row in open_), default=0)
        counts = Counter(each.row.change for each in changes)
        turbines.append((replace(latest, severity=severity), counts))
    turbines.sort(key=lambda each: -weight(each[0]))

    folder.remove_stale_pages()
    totals, cautions = Counter(row.change for row in rows), [*_cautions(before, after)]
    folder.write_changes(rows)
    values = {"turbines": turbines, "totals": totals, "meanings": MEANINGS, "cautions": cautions}
    folder.write_page(paths.INDEX_FILE, render("changes.html", old=before, new=after, **values))
    return Comparison(totals, cautions, f"{store.location}/{paths.INDEX_FILE}")


def _cautions(old: _Survey, new: _Survey) -> Iterator[str]:
    if old.flown and new.flown and new.flown[-1] < old.flown[0]:
        yield "The photos of the second survey are older than the first's. Were the two swapped?"
    if old.model != new.model:
        yield f"The models differ ({old.model}, then {new.model}), so some changes are theirs."
    if waiting := sum(row.needs_review for row in new.turbines.values()):
        yield (
            f"The second survey has unusual spots on {counted(waiting, 'turbine')}. "
            "They are compared once a person confirms them, with `bladeray review`."
        )
    if old.turbines and new.turbines and not old.turbines.keys() & new.turbines.keys():
        yield "The two surveys have no turbine's name in common."
