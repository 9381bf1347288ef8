"""What only all the placements together can tell: the survey's turbines, and doubts about them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from bladeray.errors import UsageError
from bladeray.sources.assignment.assigner import Assigner
from bladeray.sources.assignment.folders import is_surely_turbine
from bladeray.sources.assignment.names import name_key, near_miss_key
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.positions import Position, TurbineIndex, metres_between
from bladeray.sources.assignment.turbine import Turbine, turbine_key

Name = tuple[str | None, str]
"""A site and a turbine's id."""

_EXAMPLES = 5
_WIDEST_FLIGHT_M = 450
"""No drone gets this far from its own first photo while it stays at one turbine."""
_NEAREST_NEIGHBOUR_M = 40


@dataclass
class _Tally:
    photos: int = 0
    elsewhere: Counter[str] = field(default_factory=Counter)
    blades: set[str] = field(default_factory=set)
    positions: list[Position] = field(default_factory=list)


class Census:
    """`files` gives each file's placement, its position, and whether it may be a picture."""

    def __init__(
        self, assigner: Assigner, files: Iterable[tuple[Placement, Position | None, bool]]
    ) -> None:
        self._assigner, self._registry = assigner, assigner.registry
        self._tallies: dict[Name, _Tally] = defaultdict(_Tally)
        self._at_no_turbine = 0
        for at, position, is_picture in files:
            if at.turbine is None:
                self._at_no_turbine += bool(at.conflict)
            # A folder of logs is no turbine, but one that holds only a note from the pilot is.
            elif is_picture or (at.assigned_by == "folder" and is_surely_turbine(at.turbine)):
                self._count(self._tallies[at.site, at.turbine], at, position)
        self._entries = self._find_entries()
        names = {*self._tallies, *self._entries}
        self.sites = sorted({site for site, _ in names if site})
        self._among_sites = len(self.sites) > 1 or len({turbine for _, turbine in names}) < len(
            names
        )
        for key, count in Counter(map(self._key, names)).items():
            if count > 1:
                raise UsageError(f"Two turbines would both be called {key}: rename a site")

    @property
    def registry(self) -> tuple[Turbine, ...]:
        """The rows that this survey answers for."""
        return tuple(replace(e, among_sites=self._among_sites) for e in self._entries.values())

    def finish(self, at: Placement) -> Placement:
        if at.turbine is None:
            return at
        if (name := (at.site, at.turbine)) not in self._tallies and name not in self._entries:
            return replace(at, turbine=None, assigned_by=None)
        is_right = at.among_sites == self._among_sites
        return at if is_right else replace(at, among_sites=self._among_sites)

    def warnings(self, blades_per_rotor: int) -> Iterator[str]:
        lists = {
            "Photos were taken somewhere other than their turbine": self._taken_elsewhere(),
            "One name has photos from far apart, which may be of several turbines": self._spread(),
            "Two names have photos from one place, which may be of one turbine": self._together(),
            "One name has photos in several folders. If those are sites, put {site} in --pattern": (
                f"{claim.turbine} ({' and '.join(sorted(places)[:_EXAMPLES])})"
                for claim, places in self._assigner.filed_under.items()
                if len(places) > 1
            ),
            "These spellings are taken for one name": self._respelt(),
            "These names are nearly the same, and are kept apart": self._near_misses(),
            "These turbines are not in the registry": self._unregistered(),
            f"These turbines have over {blades_per_rotor} blades by name": (
                f"{self._key(name)} ({', '.join(sorted(tally.blades)[:8])})"
                for name, tally in self._tallies.items()
                if len(tally.blades) > blades_per_rotor
            ),
        }
        for doubt, examples in lists.items():
            if found := sorted({*examples}):
                yield f"{doubt}: {some_of(found)}"
        if self._at_no_turbine:
            yield f"{self._at_no_turbine:,} of the photos were taken at no turbine of the registry"
        if self._registry.turbines and (left_out := self._left_out()):
            sites = sorted({each.site for each in left_out if each.site})
            yield (
                f"The report leaves out {len(left_out):,} of the turbines in the registry, "
                f"whose sites have no photos{': ' + some_of(sites) if sites else ''}"
            )

    def _count(self, tally: _Tally, at: Placement, position: Position | None) -> None:
        tally.photos += 1
        if at.taken_elsewhere and at.conflict:
            place = at.conflict.rpartition("but taken ")[2]
            tally.elsewhere[place if place.startswith("at ") else "far from it"] += 1
        if at.blade:
            tally.blades.add(at.blade)
        if position and not self._registry.has_positions:
            tally.positions.append(position)

    def _find_entries(self) -> dict[Name, Turbine]:
        matches = self._assigner.matcher.matches.values()
        matched = {(each.site, each.turbine): each.entry for each in matches}
        flown = {}
        for site, turbine in self._tallies:
            rows = (e for e in self._registry.named(turbine) if e.id == turbine)
            row = next((each for each in rows if each.site in (site, None)), None)
            if row:
                flown[site, turbine] = row
        sites = {site for site, _ in self._tallies}
        rows_around = self._registry.rows_around([*flown.values()], sites)
        only_site = next(iter(sites)) if len(sites) == 1 else None
        used = {*flown.values()}
        return {
            name: replace(matched.get(name) or row, site=name[0]) for name, row in flown.items()
        } | {
            (row.site or only_site, row.id): replace(row, site=row.site or only_site)
            for row in rows_around
            if row not in used
        }

    def _left_out(self) -> list[Turbine]:
        kept = {each.line for each in self._entries.values()}
        return [each for each in self._registry.turbines if each.line not in kept]

    def _key(self, name: Name) -> str:
        return turbine_key(name[0] if self._among_sites else None, name[1])

    def _taken_elsewhere(self) -> Iterator[str]:
        for name, tally in self._tallies.items():
            if tally.elsewhere:
                ((place, _),) = tally.elsewhere.most_common(1)
                share = f"{tally.elsewhere.total():,} of {tally.photos:,}"
                yield f"{share} of {self._key(name)} ({place})"

    def _spread(self) -> Iterator[str]:
        for name, tally in self._tallies.items():
            distances_m = (metres_between(tally.positions[0], each) for each in tally.positions)
            if (widest_m := max(distances_m, default=0)) > _WIDEST_FLIGHT_M:
                yield f"{self._key(name)} ({widest_m:,.0f} m)"

    def _together(self) -> Iterator[str]:
        flights = [
            Turbine(self._key(name), *map(median, zip(*tally.positions, strict=True)))
            for name, tally in self._tallies.items()
            if tally.positions
        ]
        index = TurbineIndex(flights)
        for each in flights:
            near = index.near(each.position, _NEAREST_NEIGHBOUR_M) if each.position else []
            if len(near) > 1:
                yield " and ".join(sorted(other.id for _, other in near)[:_EXAMPLES])

    def _respelt(self) -> Iterator[str]:
        for claim, match in self._assigner.matcher.matches.items():
            if claim.turbine != match.turbine:
                yield f"{claim.turbine} as {match.turbine}"
            for site in filter(None, (claim.site, *claim.above)):
                if match.site and site != match.site and name_key(site) == name_key(match.site):
                    yield f"{site} as {match.site}"

    def _near_misses(self) -> Iterator[str]:
        alike = defaultdict(set)
        for site, turbine in {*self._tallies, *self._entries}:
            alike[site, near_miss_key(turbine)].add((site, turbine))
        for names in alike.values():
            if len(names) > 1 and not names <= self._entries.keys():
                yield " and ".join(sorted(map(self._key, names)))
        sites = defaultdict(set)
        for site in {site for site, _ in alike if site} | {*self._registry.sites.values()}:
            sites[near_miss_key(site)].add(site)
        for same in sites.values():
            if len(same) > 1 and not all(map(self._registry.site_named, same)):
                yield " and ".join(sorted(same))

    def _unregistered(self) -> Iterator[str]:
        if self._registry.turbines:
            yield from map(self._key, self._tallies.keys() - self._entries.keys())


def some_of(items: Sequence[str]) -> str:
    more = len(items) - _EXAMPLES
    return ", ".join(items[:_EXAMPLES]) + (f", and {more:,} more" if more > 0 else "")
