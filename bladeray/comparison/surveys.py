"""Reading the surveys that are compared, and knowing one turbine in all of them."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from bladeray.comparison.visit import Visit
from bladeray.errors import BladerayError, UsageError
from bladeray.records.catalogue import by_turbine, read_catalogue, unpack_catalogue
from bladeray.records.destination import SUMMARY_KEY, read_owner
from bladeray.records.ledger import CatalogueRow
from bladeray.records.publish import read_records
from bladeray.report import paths, tables
from bladeray.report.pages.wording import period
from bladeray.report.rows import DefectRow, FindingRow, PhotoRow, TurbineRow
from bladeray.report.verdicts import VerdictLog
from bladeray.sources.assignment.names import name_key
from bladeray.storage.location import Location, open_store
from bladeray.storage.store import Store


@dataclass(frozen=True, eq=False)
class Survey:
    store: Store
    title: str
    model: str
    classes: list[str]
    flown: list[datetime]
    turbines: list[TurbineRow]
    catalogue: dict[str | None, list[CatalogueRow]]
    """By turbine. It is empty where only the tables were kept."""

    @classmethod
    def read(cls, location: Location) -> Self:
        store, catalogue = open_store(location), {}
        if read_owner(store):
            catalogue = dict(by_turbine(unpack_catalogue(read_catalogue(store))[1]))
            if not store.find(SUMMARY_KEY):
                raise BladerayError(
                    f"The report in {location} is unfinished: run `bladeray report {location}`"
                )
        try:
            about = json.loads(store.read(paths.ABOUT_FILE))
            turbines = tables.read_table(store, paths.TURBINES_FILE, TurbineRow)
            flown = [datetime.fromisoformat(time) for time in about["flown"]]
            review = VerdictLog(store).review
            if review.by_spot and review.stamp != about["review"]:
                raise BladerayError(
                    f"{location} has verdicts that its tables do not show yet: "
                    f"run `bladeray report {location}`"
                )
            title, model, classes = (about[name] for name in ("title", "model", "classes"))
            return cls(store, title, model, classes, flown, turbines, catalogue)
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
        folder = self.store.location.rpartition("/")[2]
        return period(self.flown) if self.flown else f"{folder} (date unknown)"

    def visit(self, turbine: TurbineRow | None) -> Visit:
        if not (turbine and turbine.photos):
            return Visit(classes=self.classes)
        store, key = self.store, turbine.key
        photos = tables.read_table(store, paths.table_key("photos", key), PhotoRow)
        # The tables of release 0.1.0 have only the photos' own times.
        days = (photo.taken_at.date() for photo in photos if photo.taken_at)
        return Visit.of(
            tables.read_table(store, paths.table_key("defects", key), DefectRow),
            tables.read_table(store, paths.table_key("findings", key), FindingRow),
            photos,
            read_records(store, self.catalogue.get(key, [])),
            self.classes,
            turbine.flown or min(days, default=None),
        )


def same_turbines(surveys: Sequence[Survey]) -> dict[str | None, list[TurbineRow | None]]:
    """By a name to show, each turbine's row in each survey.

    A turbine with no site is taken for the one turbine of that id that has a site, if just one has.
    """
    sites = defaultdict(set)
    for row in (row for survey in surveys for row in survey.turbines if row.site):
        sites[_spelling(row.turbine)].add(_spelling(row.site))
    rows: dict[object, list[TurbineRow | None]] = defaultdict(lambda: [None] * len(surveys))
    for at, survey in enumerate(surveys):
        for row in survey.turbines:
            turbine, site = _spelling(row.turbine), _spelling(row.site)
            if site is None and len(sites[turbine]) == 1:
                (site,) = sites[turbine]
            # Release 0.1.0 kept two spellings of a name apart, and neither may be lost.
            rows[(site, turbine) if not rows[site, turbine][at] else (row.key,)][at] = row
    named: dict[str | None, list[TurbineRow | None]] = {}
    several_sites = len({site for each in sites.values() for site in each}) > 1
    for each in rows.values():
        latest = [*filter(None, each)][::-1]
        site, name = next((row.site for row in latest if row.site), None), latest[0].turbine
        name = f"{site}/{name}" if several_sites and site and name is not None else name
        while name in named:
            name = f"{name}+"
        named[name] = each
    return named


def _spelling(name: str | None) -> str | None:
    return name and name_key(name)
