"""What `bladeray survey` prints. Names come from users' files, so none is read as markup."""

import logging
import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Table

from bladeray.inspection.result import UNUSUAL
from bladeray.records.settings import SurveySummary
from bladeray.report.defects.doubt import ASK_A_PERSON
from bladeray.report.pages.wording import counted, dismissal
from bladeray.report.paths import INDEX_FILE, TURBINES_FILE
from bladeray.report.rows import TurbineRow
from bladeray.report.tables import fields_of, read_table
from bladeray.sources.assignment.census import some_of
from bladeray.storage.location import open_store

_WORST_SHOWN = 10
_WORST_COLUMNS = {
    "turbine": "Turbine",
    "status": "Coverage",
    "photos": "Files",
    "inspected": "Inspected",
    "findings": "Findings",
    "defects": "Defects",
    "severity": "Severity",
    "worst_label": "Worst",
    "unusual": "Unusual",
}
_STATUS_WORDS = {
    "inspected": "inspected",
    "no_blade": "with no blade (not inspected)",
    "duplicate": "duplicate",
    "skipped": "skipped",
    "unreadable": "unreadable",
}
_LOG_LINE_INTERVAL_S = 10.0
_RATE_WINDOW_S = 60.0


@contextmanager
def showing_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and a line now and then in a job's log."""
    console = plain_console(stderr=True)
    handler = _ConsoleHandler(console)
    logger = logging.getLogger("bladeray")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # Compiling a network gives the root logger a handler too.
    columns = BarColumn(), TextColumn("{task.description}")
    try:
        with Progress(
            *columns,
            console=console,
            disable=not console.is_terminal,
            speed_estimate_period=_RATE_WINDOW_S,
        ) as bar:
            yield _Meter(bar)
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def print_summary(summary: SurveySummary) -> None:
    console, counts = plain_console(), summary.counts
    store = open_store(summary.settings.out)
    turbines = read_table(store, TURBINES_FILE, TurbineRow)
    shown = turbines[:_WORST_SHOWN]
    columns = dict(_WORST_COLUMNS)
    del columns["findings" if summary.model.seeks_unusual else "unusual"]  # To fit 80 columns.
    table = Table(*columns.values(), box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    table.columns[0].overflow = "fold"
    for row in shown:
        cells = fields_of(row) | {"turbine": row.key or "(no turbine)"}
        cells["status"] = row.status.removeprefix("coverage_")  # To fit too.
        if row.needs_person:
            cells |= {"severity": "?", "worst_label": UNUSUAL}
        table.add_row(*(printable(cells[column]) for column in columns))
    console.print(table)
    if len(turbines) > len(shown):
        console.print(f"These are the worst {len(shown)} of {counts['turbines']:,} turbines.")

    by_status = [f"{counts[key]:,} {words}" for key, words in _STATUS_WORDS.items() if counts[key]]
    lines = [f"{counts['files']:,} files: {', '.join(by_status)}."]
    if counts["without_turbine"]:
        lines.append(f"{counts['without_turbine']:,} have no turbine: --dry-run shows the names.")
    if gone := counts.get("gone"):
        lines.append(f"{gone:,} are now missing or unreadable, and keep their earlier results.")
    if elsewhere := [row.key for row in turbines if row.taken_elsewhere and row.key]:
        lines.append(f"Have photos that were taken somewhere else: {some_of(elsewhere)}.")
    if counts["turbines"]:
        coverage = Counter(row.status.replace("_", " ") for row in turbines if row.key is not None)
        by_coverage = ", ".join(f"{count:,} {status}" for status, count in sorted(coverage.items()))
        lines.append(f"{counted(counts['turbines'], 'turbine')}: {by_coverage}.")
    if summary.warnings:
        lines.append(f"{counted(len(summary.warnings), 'warning')}: see above, or the report.")
    beyond = "and for unusual spots" if summary.model.seeks_unusual else "and nothing else"
    lines.append(f"Checked for {', '.join(summary.model.classes)}, {beyond}.")
    if drawn := summary.model.drawn_classes:
        lines.append(f"Learnt from drawn damage only: {', '.join(drawn)}.")
    if doubtful := sum(row.strong_unusual > 0 for row in turbines):
        lines.append(f"{ASK_A_PERSON}, on {counted(doubtful, 'turbine')}.")
    if counts["verdicts"]:
        lines.append(f"{counted(counts['verdicts'], 'verdict')} from review applied.")
    command = shlex.join(["bladeray", "review", store.location])
    if counts["dismissed"]:
        lines.append(f"{dismissal(counts['dismissed'])}. To see them: {command}")
    if counts["unusual"]:
        lines.append(f"{counted(counts['unusual'], 'unusual spot')} to look at: {command}")
    lines.append(f"Report: {store.location}/{INDEX_FILE}")
    for line in lines:
        console.print(printable(line), soft_wrap=True)


class _Meter:
    def __init__(self, bar: Progress) -> None:
        self._bar = bar
        bar.add_task("", visible=False)
        self._logged_s = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        now_s, task = time.monotonic(), self._bar.tasks[0]
        self._bar.update(task.id, completed=done, total=total, visible=True)
        line = f"{done:,} of {total:,} photos"
        if task.speed:
            line += (
                f", {task.speed:.1f} a second, {timedelta(seconds=task.time_remaining or 0)} left"
            )
        self._bar.update(task.id, description=line)
        if self._bar.disable and (done == total or now_s - self._logged_s > _LOG_LINE_INTERVAL_S):
            self._bar.console.print(line)
            self._logged_s = now_s


class _ConsoleHandler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(printable(record.getMessage()), soft_wrap=True)


def plain_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(value: object) -> str:
    """Control characters in a name would otherwise reach the terminal."""
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
