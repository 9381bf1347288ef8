"""From the names that a file goes by to one turbine of one site."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from bladeray.errors import UsageError
from bladeray.sources.assignment.folders import Folders
from bladeray.sources.assignment.layout import site_names
from bladeray.sources.assignment.names import name_key
from bladeray.sources.assignment.positions import Position, TurbineIndex
from bladeray.sources.assignment.registry import Registry
from bladeray.sources.assignment.turbine import Turbine

_SAME_SITE_M = 10_000


class Claim(NamedTuple):
    """What a file's folders, the pattern or the manifest say, as they spell it."""

    site: str | None
    """From the pattern or the manifest."""
    above: Folders
    turbine: str | None
    made_by: Literal["folder", "pattern", "manifest"] | None


@dataclass(frozen=True, slots=True)
class Match:
    site: str | None
    turbine: str | None
    entry: Turbine | None = None
    """Its row of the registry."""
    has_rivals: bool = False
    """Other sites have the name too, and only a position told them apart."""


class Matcher:
    """`claims` counts photos. `position_of` reads some of a claim's, so it is a last resort."""

    def __init__(
        self,
        registry: Registry,
        claims: Mapping[Claim, int],
        position_of: Callable[[Claim], Position | None],
        source_name: str = "",
        earlier_sites: Collection[str] = (),
    ) -> None:
        self._registry, self._position_of = registry, position_of
        self._source_site = registry.site_named(source_name)
        self._folder_sites = site_names({claim.above for claim in claims})
        # A site stays one while its neighbours are unmounted.
        earlier = {*map(name_key, earlier_sites)}
        known = {a: n for a in self._folder_sites for n in a if name_key(n) in earlier}
        if len({*known.values()}) == len(known):
            self._folder_sites |= known
        self._shared = self._shared_names(claims)
        if not known and not self._folders_are_sites(claims):
            self._folder_sites = {}
            self._shared = self._shared_names(claims)

        by_use = [claim for claim, _ in Counter(claims).most_common()]
        by_use.sort(key=lambda claim: claim.made_by != "manifest")
        sites = filter(None, map(self._site_of, reversed(by_use)))
        self._site_spellings = {name_key(site): site for site in sites}
        self._spellings = {self._name_key(each): each.turbine for each in reversed(by_use)}
        self.matches: dict[Claim, Match] = {claim: self._match(claim) for claim in claims}

    def match(self, claim: Claim) -> Match:
        """A claim that no photo makes, such as a document's, is not worth a stop."""
        with suppress(UsageError):
            return self.matches.get(claim) or self._match(claim)
        return Match(None, None)

    def _site_of(self, claim: Claim) -> str | None:
        registered = next(filter(None, map(self._registry.site_named, claim.above)), None)
        return claim.site or registered or self._folder_sites.get(claim.above) or self._source_site

    def _name_key(self, claim: Claim) -> tuple[str, str]:
        return name_key(self._site_of(claim) or ""), name_key(claim.turbine or "")

    def _shared_names(self, claims: Iterable[Claim]) -> dict[str, list[Claim]]:
        """The turbines' names that occur at more than one site."""
        by_name = defaultdict(list)
        for claim in claims:
            if claim.turbine:
                by_name[name_key(claim.turbine)].append(claim)
        return {
            name: same for name, same in by_name.items() if len({*map(self._name_key, same)}) > 1
        }

    def _folders_are_sites(self, claims: Collection[Claim]) -> bool:
        """Where the user has listed or described the turbines, only if it keeps two apart."""
        registry = self._registry
        if not registry.turbines and all(claim.made_by in ("folder", None) for claim in claims):
            return True
        if any(registry.site_named(name) for claim in claims for name in claim.above):
            return True
        return not all(self._are_at_one_entry(name, same) for name, same in self._shared.items())

    def _are_at_one_entry(self, name: str, claims: Iterable[Claim]) -> bool:
        index = TurbineIndex(self._registry.named(name))
        entries = {index and (at := self._position_of(each)) and index.at(at) for each in claims}
        return len(entries) == 1 and all(entries)

    def _match(self, claim: Claim) -> Match:
        site = self._site_of(claim)
        if site is not None:
            site = self._registry.site_named(site) or self._site_spellings.get(name_key(site), site)
        if claim.turbine is None:
            return Match(site, None)
        found = self._registry.named(claim.turbine)
        if site and self._registry.site_named(site):
            found = [each for each in found if each.site == site]
        if len({each.site for each in found}) == 1 and len(found) > 1:
            found = [each for each in found if claim.turbine in (each.id, each.alias)]
        if not found:
            # Whoever typed two spellings into a manifest may have meant two turbines.
            is_typed = claim.made_by == "manifest"
            usual = self._spellings.get(self._name_key(claim), claim.turbine)
            return Match(site, claim.turbine if is_typed else usual)

        # In a whole country, some stranger is likely to have a folder's name.
        position = self._position_of(claim) if self._registry.is_public else None
        if position and not TurbineIndex(found).near(position, _SAME_SITE_M):
            return Match(site, claim.turbine)

        entry, is_shared = found[0], name_key(claim.turbine) in self._shared
        is_its_site = site is None or site == entry.site
        is_uncontested = not is_shared and not (claim.site and entry.site)
        if len(found) == 1 and (is_its_site or is_uncontested):
            return Match(entry.site or site, entry.id, entry)
        return self._by_position(claim, site, found)

    def _by_position(self, claim: Claim, site: str | None, found: list[Turbine]) -> Match:
        index = TurbineIndex(found)
        position = self._position_of(claim) if index else None
        entry = position and index.at(position)
        if position and not entry and site is None:  # It is misfiled, at the right site.
            entry = next((each for _, each in index.near(position, _SAME_SITE_M)), None)
        if entry:
            return Match(entry.site or site, entry.id, entry, has_rivals=len(found) > 1)
        if site is None:
            self._registry.check([each for each in found if each.site == found[0].site])
            sites = " and ".join(sorted({each.site or "no site" for each in found})[:3])
            raise UsageError(
                f"{self._registry.origin} has a {claim.turbine} at {sites}, and neither names nor "
                "GPS tell which the photos show. Put them in a folder named after their site, "
                "give the manifest a site column, or remove the other sites from the registry"
            )
        if found[0].site is None:  # The row's sizes may hold for each site, and its place cannot.
            return Match(site, found[0].id, replace(found[0], latitude=None, longitude=None))
        return Match(site, found[0].id)
