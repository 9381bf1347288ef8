"""Which site, turbine, blade and side a file belongs to: by manifest, pattern, folder and GPS."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cache, lru_cache

from bladeray.errors import UsageError
from bladeray.sources.assignment.claims import Claim, Match, Matcher
from bladeray.sources.assignment.dates import FolderDate, date_in
from bladeray.sources.assignment.folders import (
    Folders,
    blade_and_side,
    folders_of,
    is_download_part,
    names_blade,
    standard_side,
)
from bladeray.sources.assignment.layout import FolderLayout, folders_above, place_folder
from bladeray.sources.assignment.manifest import Manifest
from bladeray.sources.assignment.names import name_key, standard_blade, tidy
from bladeray.sources.assignment.pattern import Pattern
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.positions import Position, metres_between, reach_m
from bladeray.sources.assignment.registry import Registry
from bladeray.sources.assignment.turbine import Turbine, turbine_key
from bladeray.sources.file import SourceFile

_UNLISTED = Placement()
_SAMPLES = 3


class Assigner:
    def __init__(
        self,
        pattern: Pattern | None = None,
        manifest: Manifest | None = None,
        registry: Registry | None = None,
    ) -> None:
        self.pattern, self.manifest, self.registry = pattern, manifest, registry or Registry()
        self.matcher = Matcher(self.registry, {}, lambda _: None)
        self._layout = FolderLayout(self.registry)
        self._read = lru_cache(1024)(self._layout.read)
        self.filed_under: dict[Claim, set[str]] = defaultdict(set)
        """Where a pattern reads the turbine from a file's name, the folders that could be sites."""
        self._dates: dict[Claim, set[FolderDate]] = defaultdict(set)
        self._sites_of_entry: dict[Turbine | None, set[str | None]] = defaultdict(set)
        self._matches_of_name: dict[str, set[Match]] = defaultdict(set)
        # Once the user has said how turbines are named, a folder's name would be a guess.
        self._folders_name_turbines = not (
            (pattern and "turbine" in pattern.fields) or (manifest and manifest.names_turbines)
        )

    def learn(
        self,
        photos: Callable[[], Iterable[SourceFile]],
        position_of: Callable[[SourceFile], Position | None],
        source_name: str = "",
        is_archive: bool = False,
        earlier_sites: Collection[str] = (),
    ) -> None:
        """Look over the whole source before placing any of it. Raises UsageError on a doubt."""
        if self._folders_name_turbines:
            tops = set()
            all_folders: dict[Folders, None] = {}
            for file in photos():
                tops.add(file.path.partition("/")[0])
                all_folders[folders_of(file.path)] = None
            is_packed = is_archive or all(map(is_download_part, tops))
            self._layout.learn(all_folders, is_packed and len({f[:1] for f in all_folders}) == 1)

        claims: Counter[Claim] = Counter()
        samples: dict[Claim, list[SourceFile]] = defaultdict(list)
        dated = set()
        for file in photos():
            folders = folders_of(file.path)
            claim = self._claim(file.path, folders)[0]
            claims[claim] += 1
            if not file.refusal and len(samples[claim]) < _SAMPLES:
                samples[claim].append(file)
            dated.add((claim, folders))
        for claim, folders in dated:
            others = [name for name in folders if name != claim.turbine and not names_blade(name)]
            if date := date_in(others):
                self._dates[claim].add(date)
            is_by_file_name = claim.made_by == "pattern" and not any(
                str(claim.turbine) in name for name in folders
            )
            if is_by_file_name and not claim.site and (place := place_folder(folders)):
                self.filed_under[claim].add(place)

        @cache
        def sampled_position(claim: Claim) -> Position | None:
            return next(filter(None, map(position_of, samples[claim])), None)

        self.matcher = Matcher(self.registry, claims, sampled_position, source_name, earlier_sites)
        for match in self.matcher.matches.values():
            self._sites_of_entry[match.entry].add(match.site)
            self._matches_of_name[name_key(match.turbine or "")].add(match)

    def refuse_two_dates(self) -> None:
        """Last year's photos would make up for what this year's flight missed."""
        dates: dict[str, set[FolderDate]] = defaultdict(set)
        for claim, found in self._dates.items():
            if (match := self.matcher.match(claim)).turbine is not None:
                dates[turbine_key(match.site, match.turbine)] |= found
        for turbine, found in sorted(dates.items()):
            first, last = min(found), max(found)
            if first.is_far_from(last) and last.is_far_from(first):
                raise UsageError(
                    f"{turbine} has folders dated {first.text} and {last.text}, which look like "
                    "two surveys. Survey each date's photos with its own --out, and then use "
                    "`bladeray compare`. If they are one survey, give its date with --flown"
                )

    def place(self, path: str, position: Position | None = None) -> Placement:
        folders = folders_of(path)
        claim, listed, fields = self._claim(path, folders)
        match = self.matcher.match(claim)
        # The turbine's and the site's folders are left out, or turbine "A" would be blade A.
        taken = (claim.turbine, claim.site, *claim.above)
        blade, side = blade_and_side(tuple(name for name in folders if name not in taken), path)
        named = Placement(
            match.turbine,
            listed.blade or standard_blade(fields.get("blade", "")) or blade,
            listed.side or standard_side(fields.get("side", "")) or side,
            None if match.turbine is None else claim.made_by,
            mm_per_px=listed.mm_per_px,
            radius_m=listed.radius_m,
            site=match.site,
        )
        if position is None or not self.registry.has_positions:
            return named
        return self._with_position(named, match, position)

    def respelt(self, kept: Placement) -> Placement:
        """An earlier run's placement, under the name that its turbine has in this run."""
        if kept.turbine is None or kept.assigned_by == "manifest":
            return kept
        names = {
            (each.site, each.turbine)
            for each in self._matches_of_name.get(name_key(kept.turbine), ())
            if name_key(each.site or "") == name_key(kept.site or "")
            or (kept.site is None and each.entry and each.entry.site)
        }
        if len(names) != 1:
            return kept
        ((site, turbine),) = names
        return replace(kept, site=site, turbine=turbine)

    def _claim(self, path: str, folders: Folders) -> tuple[Claim, Placement, dict[str, str]]:
        listed = (self.manifest and self.manifest.placement_of(path)) or _UNLISTED
        fields = (self.pattern and self.pattern.match(tidy(path))) or {}
        site = listed.site or fields.get("site")
        if listed.turbine is not None:
            claim = Claim(site, folders_above(folders, listed.turbine), listed.turbine, "manifest")
        elif turbine := fields.get("turbine"):
            # A pattern that starts at SOURCE has said what each folder over the turbine's is.
            is_whole = self.pattern and self.pattern.starts_at_source
            claim = Claim(
                site, () if is_whole else folders_above(folders, turbine), turbine, "pattern"
            )
        elif self._folders_name_turbines:
            above, turbine = self._read(tuple(name for name in folders if name != site))
            claim = Claim(site, above, turbine, "folder" if turbine else None)
        else:
            claim = Claim(site, (), None, None)
        return claim._replace(above=()) if site else claim, listed, fields

    def _with_position(self, named: Placement, match: Match, position: Position) -> Placement:
        nearest = self.registry.index.at(position)
        if match.has_rivals and nearest and nearest.id == match.turbine:
            return replace(named, site=nearest.site or named.site)
        if match.entry:
            conflict = _conflict(match.entry, nearest, position)
            return replace(named, conflict=conflict, taken_elsewhere=True) if conflict else named
        # A folder that is not in the registry may be a memory card. Other names were meant.
        meant = named.assigned_by in ("pattern", "manifest")
        if nearest:
            conflict = f"named {named.turbine}, which is not in the registry" if meant else None
            sites = self._sites_of_entry.get(nearest, ())
            site = nearest.site or (next(iter(sites)) if len(sites) == 1 else named.site)
            return replace(
                named, turbine=nearest.id, site=site, assigned_by="gps", conflict=conflict
            )
        is_at_unlisted_site = named.site and not self.registry.site_named(named.site)
        if meant or named.turbine is None or is_at_unlisted_site:
            return named
        conflict = f"filed under {named.turbine}, and taken at no turbine of the registry"
        return replace(named, turbine=None, assigned_by=None, conflict=conflict)


def _conflict(named: Turbine, nearest: Turbine | None, position: Position) -> str | None:
    if nearest and (nearest.site, nearest.id) != (named.site, named.id):
        other = turbine_key(nearest.site if nearest.site != named.site else None, nearest.id)
        return f"named {named.id}, but taken at {other}"
    if named.position and (distance_m := metres_between(named.position, position)) > reach_m(named):
        return f"named {named.id}, but taken {distance_m:,.0f} m from it"
    return None
