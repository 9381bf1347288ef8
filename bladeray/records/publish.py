"""From committed records to tables, pages and `survey.json`, a few turbines at a time."""

import hashlib
import logging
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import get_args

from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from bladeray import __version__
from bladeray.errors import BladerayError
from bladeray.records.buffered import BufferedOutput
from bladeray.records.catalogue import Heading, by_turbine, read_catalogue, unpack_catalogue
from bladeray.records.destination import (
    STAMPS_KEY,
    SUMMARY_KEY,
    Destination,
    hold_destination,
    open_survey,
)
from bladeray.records.ledger import CatalogueRow
from bladeray.records.rules_file import store_rules
from bladeray.records.settings import SurveySummary
from bladeray.records.shards import read_bodies, unpack_body
from bladeray.records.turbine_files import read_summary, write_turbine_files
from bladeray.report.build import ReportContext, TurbineReport, TurbineSummary, write_farm
from bladeray.report.paths import RULES_FILE, file_stem
from bladeray.report.record import PhotoRecord, PhotoStatus
from bladeray.report.rules import Rules, rules_for
from bladeray.report.summary import LAYOUT
from bladeray.report.verdicts import Review, VerdictLog, stamp_of
from bladeray.sources.assignment.census import some_of
from bladeray.sources.assignment.dates import LONGEST_SURVEY
from bladeray.storage.lookahead import map_ahead
from bladeray.storage.store import Store

Summaries = dict[tuple[str | None, str], TurbineSummary]
"""By turbine and stamp."""

_TURBINES_AHEAD = 3

_log = logging.getLogger(__name__)


class Stamps(BaseModel):
    """The rules and verdicts that the report's files are known to show."""

    farm: str | None = None
    turbines: dict[str, str] = {}


def republish(dest: str | os.PathLike[str], *, rules: Rules) -> SurveySummary:
    """Derive a finished survey's report again. It needs no model, no source and no cluster."""
    store = open_survey(dest)
    with hold_destination(store) as destination:
        return publish(destination, read_catalogue(store), rules, VerdictLog(store).review)


def refresh(store: Store, review: Review, kept: Summaries) -> None:
    """Write again what the verdicts have changed, if anything. `kept` lasts from call to call."""
    rules = rules_for(store)
    if (stamps := _read_stamps(store)) and stamps.farm == _farm_stamp(rules, review):
        return
    with hold_destination(store) as destination:
        publish(destination, read_catalogue(store), rules, review, _read_stamps(store), kept)


def publish(
    destination: Destination,
    catalogue: bytes,
    rules: Rules,
    review: Review,
    earlier: Stamps | None = None,
    kept: Summaries | None = None,
) -> SurveySummary:
    """With the `earlier` stamps, turbines that they still fit are left as they are."""
    started_s, store = time.monotonic(), destination.store
    heading, rows = unpack_catalogue(catalogue)
    summary = heading.summary
    statuses = Counter(dict.fromkeys(get_args(PhotoStatus), 0))
    stamps: dict[str | None, str] = {}
    reviewed_photos: set[str] = set()
    for turbine, run in turbine_runs(heading, rows):
        statuses.update(row.status for row in run)
        verdicts = [each for row in run for each in review.by_photo.get(row.digest, ())]
        stamps[turbine] = _stamp(rules, stamp_of(verdicts))
        reviewed_photos.update(row.digest for row in run if row.digest in review.by_photo)
    applied = sum(len(review.by_photo[digest]) for digest in reviewed_photos)
    labels = {*heading.card.named_classes, *(e.label for e in review.by_spot.values() if e.label)}
    warnings = [*review_warnings(store, review, applied), *rules.warnings(labels)]
    if not store_rules(store, rules):
        warnings.append(
            f"{store.location}/{RULES_FILE} has your edits, and is left as it is. The rules that "
            "you gave hold for this report only: copy them over that file to keep them"
        )
    for warning in warnings:
        _warn(summary, warning, quietly=bool(earlier))

    current = {
        turbine: stamp
        for turbine, stamp in stamps.items()
        if earlier and earlier.turbines.get(file_stem(turbine)) == stamp
    }
    if earlier:
        destination.may_add_files = False
        _write_stamps(store, None, current)
    else:
        store.delete(SUMMARY_KEY)
        store.delete(STAMPS_KEY)

    context = report_context(heading, summary, rules, review)
    output = BufferedOutput(destination)
    turbines = _summaries(store, current, {} if kept is None else kept)
    stale = (each for each in turbine_runs(*unpack_catalogue(catalogue)) if each[0] not in current)
    # The products are small, and on busy cores BLAS's threads only wait for each other.
    with ThreadPoolExecutor(_TURBINES_AHEAD) as pool, threadpool_limits(1, "blas"):
        for key, records in map_ahead(
            pool, lambda each: (each[0], read_records(store, each[1])), stale, _TURBINES_AHEAD
        ):
            report = TurbineReport.of(key, records, context)
            turbines.append(report.write(output))
            write_turbine_files(output, report, turbines[-1])
    if doubt := two_dates_warning({each.key: each.flown for each in turbines if each.flown}):
        _warn(summary, doubt, quietly=bool(earlier))
    turbines = write_farm(output, turbines, context)
    output.flush()
    if not earlier:
        destination.remove_stale_files()

    summary.counts = _counts(statuses, turbines) | {"verdicts": applied} | summary.counts
    summary.timings["reporting_s"] = round(time.monotonic() - started_s, 2)
    store.write(SUMMARY_KEY, summary.model_dump_json(indent=2).encode() + b"\n")
    _write_stamps(store, _farm_stamp(rules, review), stamps)
    return summary


def report_context(
    heading: Heading, summary: SurveySummary, rules: Rules, review: Review
) -> ReportContext:
    card, registry = heading.card, heading.registry
    return ReportContext(
        card, registry, rules, summary.title, review, summary.warnings, summary.flown
    )


def read_records(store: Store, rows: Sequence[CatalogueRow]) -> list[PhotoRecord]:
    try:
        bodies = read_bodies(store, [row.body for row in rows if row.body])
        return [
            PhotoRecord(*row[:4], *unpack_body(bodies.pop(row.body)), row.digest)
            if row.body
            else PhotoRecord(*row[:4])
            for row in rows
        ]
    except (OSError, ValueError) as error:
        raise BladerayError(
            f"The records in {store.location} are damaged ({type(error).__name__}): "
            "survey again with --overwrite"
        ) from error


def two_dates_warning(flown: Mapping[str | None, tuple[datetime, datetime]]) -> str | None:
    """`flown` has the times of each turbine's first and last photo."""
    apart = [
        f"{key} ({first:%Y-%m-%d} and {last:%Y-%m-%d})"
        for key, (first, last) in flown.items()
        if key is not None and last - first > LONGEST_SURVEY
    ]
    if not apart:
        return None
    return (
        "By the cameras' clocks, these turbines have photos of two surveys: "
        f"{some_of(sorted(apart))}. Only the later ones count as coverage. "
        "If a clock was wrong, give the date with --flown"
    )


def _warn(summary: SurveySummary, warning: str, quietly: bool) -> None:
    summary.warnings.append(warning)
    if not quietly:
        _log.warning(warning)


def turbine_runs(
    heading: Heading, rows: Iterable[CatalogueRow]
) -> Iterator[tuple[str | None, list[CatalogueRow]]]:
    """Each turbine's key and rows, and then the registry's turbines that have none."""
    unflown: dict[str | None, None] = dict.fromkeys(each.key for each in heading.registry)
    for key, run in by_turbine(rows):
        unflown.pop(key, None)
        yield key, run
    yield from ((key, []) for key in unflown)


def _counts(statuses: Counter[str], turbines: Sequence[TurbineSummary]) -> dict[str, int]:
    return {
        "files": statuses.total(),
        **statuses,
        "turbines": sum(each.turbine is not None for each in turbines),
        "without_turbine": sum(each.photos for each in turbines if each.turbine is None),
        "findings": sum(each.findings for each in turbines),
        "defects": sum(each.defects for each in turbines),
        "dismissed": sum(each.dismissed for each in turbines),
        "unusual": sum(each.unusual for each in turbines),
    }


def review_warnings(store: Store, review: Review, applied: int) -> Iterator[str]:
    if review.damaged:
        key, cause = min(review.damaged.items())
        yield (
            f"The verdicts in {len(review.damaged):,} of the review's files cannot be read, and "
            f"do not count. One is {store.location}/{key} ({cause})"
        )
    if apart := len(review.by_spot) - applied:
        yield (
            f"For {apart:,} of the verdicts, the photo has been replaced or removed. "
            "They are kept, and count again if it returns"
        )


def _summaries(
    store: Store, stamps: dict[str | None, str], kept: Summaries
) -> list[TurbineSummary]:
    for outdated in kept.keys() - stamps.items():
        del kept[outdated]
    unread = [each for each in stamps.items() if each not in kept]
    with ThreadPoolExecutor() as pool:
        kept |= zip(
            unread, pool.map(lambda each: read_summary(store, each[0]), unread), strict=True
        )
    return [*kept.values()]


def _stamp(rules: Rules, *parts: str) -> str:
    return hashlib.sha256(repr((__version__, LAYOUT, rules.text, parts)).encode()).hexdigest()[:16]


def _farm_stamp(rules: Rules, review: Review) -> str:
    return _stamp(rules, review.stamp, *review.damaged)


def _read_stamps(store: Store) -> Stamps | None:
    try:
        return Stamps.model_validate_json(store.read(STAMPS_KEY))
    except (FileNotFoundError, ValueError):
        return None


def _write_stamps(store: Store, farm: str | None, turbines: dict[str | None, str]) -> None:
    by_stem = {file_stem(turbine): stamp for turbine, stamp in turbines.items()}
    store.write(STAMPS_KEY, Stamps(farm=farm, turbines=by_stem).model_dump_json().encode())
