"""What `bladeray survey --dry-run` prints."""

from collections import Counter

from bladeray.api import estimate
from bladeray.cli.survey_output import plain_console, printable
from bladeray.records.settings import SurveySettings
from bladeray.report.pages.wording import counted
from bladeray.surveying.dry_run import dry_run
from bladeray.surveying.executor import Workload


def print_dry_run(settings: SurveySettings) -> None:
    """The files go to standard output, tab-separated, so that they can be searched or saved."""
    photos: Counter[str | None] = Counter()
    with dry_run(settings) as run:
        has_sites = bool(run.sites)
        print("path\tturbine\tblade\tside\tassigned_by\tnote" + "\tsite" * has_sites)
        for path, status, reason, at, *_ in run.rows:
            is_photo = status not in ("skipped", "unreadable")
            note = f"{status}: {reason}" if status != "inspected" else at.conflict or reason
            cells = (path, at.turbine, at.blade, at.side, at.assigned_by, note)
            print("\t".join(map(printable, cells + (at.site,) * has_sites)))
            photos[at.key] += is_photo
    where = f" at {counted(len(run.sites), 'site')}" if run.sites else ""
    totals = (
        f"{counted(photos.total(), 'photo')} of {counted(len(photos.keys() - {None}), 'turbine')}"
        f"{where}; {photos[None]:,} have no turbine. Nothing was written."
    )
    for line in (totals, *run.notes, _estimate_line(run.workload)):
        plain_console(stderr=True).print(printable(line), soft_wrap=True)


def _estimate_line(workload: Workload) -> str:
    if not workload.photo_count:
        return "Estimated time: seconds, since no photo is new."
    guess = estimate(workload)
    line = (
        f"Estimated time: {'at most' if guess.uses_gpus else 'about'} {_duration(guess.seconds)} "
        f"for {counted(workload.photo_count, 'new photo')} of 20 MP, "
        f"on {counted(guess.cores, 'core')} of {guess.where}."
    )
    return f"{line} Its GPUs should be much quicker." if guess.uses_gpus else line


def _duration(seconds: float) -> str:
    if seconds < 90:
        return counted(max(round(seconds), 1), "second")
    return f"{seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} hours"
