"""`--turbines`: a list of turbines, from one farm's to a whole country's."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import median

from bladeray.errors import UsageError
from bladeray.sources.assignment.names import name_key, tidy
from bladeray.sources.assignment.positions import TurbineIndex
from bladeray.sources.assignment.turbine import Turbine
from bladeray.sources.sheet import SheetRow, read_sheet

TURBINE_HEADINGS = ("turbine", "turbine_id", "turbine_name", "turbine_no", "wtg", "wtg_id")
SITE_HEADINGS = ("site", "site_name", "site_id", "wind_farm", "farm", "wind_park", "park")
# The operator's own names come first, then Greenbyte's, MaStR's and USWTDB's.
_NAME_HEADINGS = (
    *(*TURBINE_HEADINGS, "alias", "label", "id", "name", "title", "alternative_title"),
    *("Anzeige-Name der Einheit", "NameStromerzeugungseinheit"),
    *("MaStR-Nr. der Einheit", "EinheitMastrNummer", "case_id"),
)
_COLUMNS = {
    "turbine": _NAME_HEADINGS,
    "alias": _NAME_HEADINGS,
    "site": (*SITE_HEADINGS, "Name des Windparks", "NameWindpark", "p_name"),
    "latitude": (
        *("latitude", "lat", "ylat", "latitude_deg", "lat_deg"),
        *("Koordinate: Breitengrad (WGS84)", "Breitengrad"),
    ),
    "longitude": (
        *("longitude", "lon", "long", "lng", "xlong", "longitude_deg", "lon_deg"),
        *("Koordinate: Längengrad (WGS84)", "Längengrad", "Laengengrad"),
    ),
    "hub_height_m": (
        *("hub_height_m", "hub_height", "t_hh"),
        *("Nabenhöhe der Windenergieanlage", "Nabenhöhe", "Nabenhoehe"),
    ),
    "rotor_diameter_m": (
        *("rotor_diameter_m", "rotor_diameter", "t_rd"),
        *("Rotordurchmesser der Windenergieanlage", "Rotordurchmesser"),
    ),
}

_LARGEST_OWN_LIST = 2000
"""A longer registry is a public one, whose faults matter only in the rows of this survey."""
_NEIGHBOURHOOD_M = 2000
"""In such a registry, it stands in for the site of a turbine that has none."""
_SAME_PLACE_M = 10


class Registry:
    def __init__(self, turbines: Sequence[Turbine] = (), origin: str = "the registry") -> None:
        self.turbines, self.origin = turbines, origin
        self.faults: list[UsageError] = []
        """In the rows of a public registry that were passed over."""
        self.index = TurbineIndex(turbines)
        self.sites = {name_key(each.site): each.site for each in turbines if each.site}
        self._by_id: dict[str, list[Turbine]] = defaultdict(list)
        self._by_alias: dict[str, list[Turbine]] = defaultdict(list)
        for each in turbines:
            self._by_id[name_key(each.id)].append(each)
            if each.alias:
                self._by_alias[name_key(each.alias)].append(each)

    @property
    def has_positions(self) -> bool:
        return bool(self.index)

    @property
    def is_public(self) -> bool:
        return len(self.turbines) > _LARGEST_OWN_LIST

    def named(self, name: str) -> list[Turbine]:
        """At any site, however the name is spelt."""
        key = name_key(name)
        return self._by_id.get(key) or self._by_alias.get(key) or []

    def site_named(self, name: str) -> str | None:
        return self.sites.get(name_key(name))

    def rows_around(
        self, flown: Collection[Turbine], sites: Collection[str | None]
    ) -> list[Turbine]:
        """What a survey answers for: the turbines that were flown, and the rest of their sites."""
        is_own_list = not self.is_public
        sites = {*sites} & {*self.sites.values()}
        if is_own_list and not sites:
            return list(self.turbines)
        neighbours = {*flown}
        for each in flown:
            if each.site is None and each.position:
                neighbours.update(n for _, n in self.index.near(each.position, _NEIGHBOURHOOD_M))
        rows = [
            each
            for each in self.turbines
            if each.site in sites or (each.site is None and (is_own_list or each in neighbours))
        ]
        self.check(rows)
        return rows

    def check(self, rows: Sequence[Turbine]) -> None:
        """Refuse rows that a name or a position could not tell apart."""
        first: dict[tuple[str | None, str], Turbine] = {}
        index = TurbineIndex(rows)
        for each in rows:
            if (other := first.setdefault((each.site, each.id), each)) is not each:
                advice = "" if each.site else ". If they are at two sites, add a site column"
                raise self._error(each, f"is listed twice, first on line {other.line}{advice}")
            for _, other in index.near(each.position, _SAME_PLACE_M) if each.position else ():
                if other.line < each.line:
                    raise self._error(
                        each,
                        f"has the position of {other.id} (line {other.line}), so GPS cannot tell "
                        "them apart. Give positions to five decimal places",
                    )

    def _error(self, turbine: Turbine, problem: str) -> UsageError:
        return UsageError(f"{self.origin}, line {turbine.line}: {turbine.id} {problem}")


def read_registry(location: str | os.PathLike[str]) -> Registry:
    turbines, faults = [], []
    sites: dict[str, str] = {}
    rows = [*read_sheet(location, _COLUMNS, required="turbine")]
    for row in rows:
        if site := row.cells.get("site"):
            site = sites.setdefault(name_key(site), tidy(site))
        try:
            turbines.append(_turbine(row, site))
        except UsageError as fault:
            faults.append(fault)
    is_own_list = len(rows) <= _LARGEST_OWN_LIST
    if faults and (is_own_list or len(faults) > len(rows) // 100):
        raise faults[0]
    if not turbines:
        raise UsageError(f"{location} lists no turbines")
    registry = Registry(tuple(turbines), os.fspath(location))
    registry.faults = faults
    if is_own_list:
        _refuse_notes(rows, turbines)
        registry.check(turbines)
    return registry


def _turbine(row: SheetRow, site: str | None) -> Turbine:
    names = [tidy(row.cells[column]) for column in ("turbine", "alias") if column in row.cells]
    if not names:
        raise row.error("the turbine has no name")
    turbine = Turbine(
        names[0],
        row.number("latitude", -90, 90),
        row.number("longitude", -180, 180),
        row.number("hub_height_m", 0, 400) or None,
        row.number("rotor_diameter_m", 0, 500) or None,
        site,
        alias=names[1] if names[1:] else None,
        line=row.line,
    )
    if (turbine.latitude is None) != (turbine.longitude is None):
        raise row.error(f"{turbine.id} needs both a latitude and a longitude, or neither")
    return turbine


def _refuse_notes(rows: Sequence[SheetRow], turbines: Sequence[Turbine]) -> None:
    """A row with only a name is a note or a total, if that name is unlike the others."""
    full = [each.id for row, each in zip(rows, turbines, strict=True) if len(row.cells) > 1]
    usual_words = median(len(name.split()) for name in full or (each.id for each in turbines))
    has_sites = any(each.site for each in turbines)
    are_numbered = bool(full) and all(re.search(r"\d", name) for name in full)
    for row, each in zip(rows, turbines, strict=True):
        is_wordy = len(each.id.split()) >= usual_words + 2 or ": " in each.id
        if len(row.cells) == 1 and (is_wordy or (are_numbered and not re.search(r"\d", each.id))):
            raise row.error(
                f"{each.id!r} looks like a note, and not a turbine. Remove the line, "
                "or if it is a turbine, put - in its latitude column"
            )
        if each.site is None and has_sites:
            raise row.error(f"{each.id} has no site, though other rows have one")
