"""A finished survey's reports, derived from its records without writing to DEST."""

from collections.abc import Iterator, Sequence

from bladeray.errors import BladerayError, UsageError
from bladeray.records.catalogue import read_catalogue, unpack_catalogue
from bladeray.records.destination import SUMMARY_KEY, open_survey
from bladeray.records.publish import read_records, report_context, turbine_runs
from bladeray.records.settings import SurveySummary
from bladeray.report.build import TurbineReport
from bladeray.report.rules import rules_for
from bladeray.report.verdicts import VerdictLog
from bladeray.sources.assignment.census import some_of
from bladeray.sources.assignment.names import name_key
from bladeray.storage.location import Location


class SurveyReports:
    """With the rules and verdicts that DEST holds now."""

    def __init__(self, dest: Location) -> None:
        self._store = store = open_survey(dest)
        heading, rows = unpack_catalogue(read_catalogue(store))
        try:
            summary = SurveySummary.model_validate_json(store.read(SUMMARY_KEY))
        except (FileNotFoundError, ValueError):
            raise BladerayError(
                f"The report in {store.location} is unfinished: run `bladeray report` on it"
            ) from None
        self._runs = dict(turbine_runs(heading, rows))
        self.context = report_context(heading, summary, rules_for(store), VerdictLog(store).review)

    def reports(self, names: Sequence[str] = ()) -> Iterator[TurbineReport]:
        """Of the named turbines, or of all. One turbine's pictures are in memory at a time."""
        for key in dict.fromkeys([*map(self._key, names)] or self._runs):
            yield TurbineReport.of(key, read_records(self._store, self._runs[key]), self.context)

    def _key(self, name: str) -> str:
        keys = [key for key in self._runs if key is not None]
        if name in keys:
            return name
        found = [
            key
            for key in keys
            if name_key(name) in (name_key(key), name_key(key.partition("/")[2] or key))
        ]
        if len(found) > 1:
            raise UsageError(f"--turbine {name} could be any of {some_of(found)}: give it in full")
        if not found:
            raise UsageError(
                f"{self._store.location} has no turbine {name}. It has {some_of(keys) or 'none'}"
            )
        return found[0]
