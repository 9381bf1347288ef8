"""`bladeray compare`: what became of each defect, from the surveys' folders alone."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise

from threadpoolctl import ThreadpoolController

from bladeray.comparison import pages
from bladeray.comparison.folder import ComparisonFolder
from bladeray.comparison.history import Change, History
from bladeray.comparison.rows import MEANINGS, ChangeRow
from bladeray.comparison.surveys import Survey, same_turbines
from bladeray.comparison.visit import Visit
from bladeray.errors import UsageError
from bladeray.records.shards import REQUESTS_AT_ONCE
from bladeray.report import paths
from bladeray.report.pages.wording import counted
from bladeray.report.rows import TurbineRow
from bladeray.report.rules import rules_for
from bladeray.report.tables import fields_of, row_of
from bladeray.storage.location import Location, open_store
from bladeray.storage.store import Store

_MOST_NAMED = 3


@dataclass(frozen=True)
class Comparison:
    totals: list[tuple[str, Counter[str]]]
    """Each survey's location and its counts of changes, from the second on."""
    cautions: list[str]
    index: str


def compare(
    locations: Sequence[Location], out: Location, rules: Location | None = None
) -> Comparison:
    """Write the table, the sheet and the pages. The rules default to the latest survey's."""
    if len(locations) < 2:
        raise UsageError("Give two surveys or more to compare, the earliest first")
    given = [*map(Survey.read, locations)]
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return _compare(given, open_store(out), rules, pool)


def _compare(
    given: Sequence[Survey], store: Store, rules: Location | None, pool: Executor
) -> Comparison:
    surveys = _in_order(given)
    grading, turbines = rules_for(surveys[-1].store, rules), same_turbines(surveys)
    folder = ComparisonFolder(store, turbines, pool)
    rows: list[ChangeRow] = []
    totals: list[Counter[str]] = [Counter() for _ in surveys]
    lines: list[pages.TurbineLine] = []
    clashes: dict[str, list[str]] = {}
    labels = {label for survey in surveys for label in survey.classes}
    libraries = ThreadpoolController()
    for name, in_surveys in turbines.items():
        known = [*filter(None, in_surveys)]
        latest = in_surveys[-1] or replace(known[-1], status="not_inspected")
        diameter_m = next((e.rotor_diameter_m for e in known[::-1] if e.rotor_diameter_m), None)
        visits = [survey.visit(row) for survey, row in zip(surveys, in_surveys, strict=True)]
        # The matrices are so small that more threads only wait for each other.
        with libraries.limit(limits=1, user_api="blas"):
            history = History(visits, diameter_m, grading)
        changes = sorted(history.changes, key=_urgency)
        site = next((row.site for row in known[::-1] if row.site), None)
        for change in changes:
            rows.append(_row(change, history, surveys, visits, site))
            totals[change.visit][change.verdict.change] += 1
            labels.add(change.graded.label)
        folder.write_pages(pages.turbine_pages(name, changes, history, surveys, visits))
        lines.append(pages.TurbineLine.of(name, latest, changes, len(surveys) - 1))
        for clash in sorted(history.clashes):
            clashes.setdefault(clash, []).append(name or "the files with no turbine")

    cautions = [*_cautions(given, surveys, turbines, clashes), *grading.warnings(labels)]
    folder.write_changes(rows)
    index = pages.index_page(surveys, totals, lines, cautions, grading)
    folder.write_pages([(paths.INDEX_FILE, index)])
    folder.remove_stale_pages()
    by_survey = [(e.store.location, each) for e, each in zip(surveys, totals, strict=True)][1:]
    return Comparison(by_survey, cautions, f"{store.location}/{paths.INDEX_FILE}")


def _in_order(surveys: Sequence[Survey]) -> list[Survey]:
    """By date, unless a date is unknown or two surveys' dates overlap."""
    by_date = sorted(surveys, key=lambda survey: survey.flown[:1])
    plain = all(a.flown and b.flown and a.flown[-1] < b.flown[0] for a, b in pairwise(by_date))
    return by_date if plain else [*surveys]


def _urgency(change: Change) -> tuple[object, ...]:
    graded, kind = change.graded, [*MEANINGS].index(change.verdict.change)
    return -change.visit, not graded.ranked, not change.now.is_open, -graded.severity, kind


def _row(
    change: Change,
    history: History,
    surveys: Sequence[Survey],
    visits: Sequence[Visit],
    site: str | None,
) -> ChangeRow:
    old, new, verdict = change.old, change.new, change.verdict
    cells = fields_of(change.graded) | {
        "change": verdict.change,
        "note": verdict.note,
        "growth": verdict.growth,
        "matched_by": verdict.matched_by,
        "track_id": history.track_of[change.now.defect].id,
        "is_open": change.now.is_open,
        "is_latest": change.visit == len(surveys) - 1,
        "site": site,
        "title": surveys[change.visit].title,
        "flown": visits[change.visit].flown,
        "survey": surveys[change.visit].store.location,
        "old_label": old and old.graded.label,
        "old_flown": old and visits[old.visit].flown,
        "old_survey": old and surveys[old.visit].store.location,
    }
    for when, defect in (("old", old and old.defect), ("new", new)):
        cells[f"{when}_defect_id"] = defect and defect.row.defect_id
        cells[f"{when}_length_cm"] = defect and defect.row.length_cm
    return row_of(ChangeRow, cells)


def _cautions(
    given: Sequence[Survey],
    surveys: Sequence[Survey],
    turbines: Mapping[str | None, Sequence[TurbineRow | None]],
    clashes: Mapping[str, Sequence[str]],
) -> Iterator[str]:
    if given != surveys:
        yield "The surveys were swapped into the order of their dates."
    for at, (old, new) in enumerate(pairwise(surveys)):
        both = f"{old.description} and {new.description}"
        if old.flown and new.flown and new.flown[-1] < old.flown[0]:
            yield f"The surveys of {both} are not in the order of their dates. Were they swapped?"
        if old.model != new.model:
            yield f"The models differ ({old.model}, then {new.model}), so some changes are theirs."
        shared = any(rows[at] and rows[at + 1] for rows in turbines.values())
        if old.turbines and new.turbines and not shared:
            yield f"The surveys of {both} have no turbine's name in common."
    for clash, names in clashes.items():
        more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
        yield (
            f"On {', '.join(names[:_MOST_NAMED])}{more}, {clash}, so defects there were matched "
            "by their pictures alone. Name them alike to use their positions too."
        )
    if waiting := sum(row.needs_review for row in surveys[-1].turbines):
        yield (
            f"The latest survey has unusual spots on {counted(waiting, 'turbine')}. "
            "They are compared once a person confirms them, with `bladeray review`."
        )
