"""Which of a path's folders is the turbine's, judged from the source as a whole."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from bladeray.errors import UsageError
from bladeray.sources.assignment.folders import (
    Folders,
    is_batch,
    is_part_of_rotor,
    is_surely_turbine,
    meaningful,
    names_blade,
    without_split_date,
)
from bladeray.sources.assignment.names import name_key
from bladeray.sources.assignment.registry import Registry

_LIKE_AN_ID = re.compile(r"[^\W\d]{0,6}[ _.-]?\d+[a-z]?", re.IGNORECASE)


class Filing(NamedTuple):
    above: Folders
    """The folders over the turbine's that could name a site."""
    turbine: str | None


class FolderLayout:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._holders: set[Folders] = set()
        """Folders that are known to hold turbines, and so are none themselves."""

    def learn(self, all_folders: Collection[Folders], in_wrapper: bool) -> None:
        """`in_wrapper`: one top folder holds the whole of an archive, so it may be the farm's."""
        unsure = []
        for folders in all_folders:
            if filing := self._beyond_doubt(folders):
                self._holders.update(filing.above[: end + 1] for end in range(len(filing.above)))
            else:
                unsure.append(folders)
        for names in map(_names, unsure if in_wrapper else ()):
            if len(names) > 1 and not is_part_of_rotor(names[1]):
                self._holders.add(names[:1])
        # With positions, each photo finds its turbine whatever its folders are called.
        if not self._registry.has_positions:
            self._refuse_two_readings(unsure)

    def read(self, folders: Folders) -> Filing:
        if filing := self._beyond_doubt(folders):
            return filing
        names = _names(folders)
        depth = self._depth(names)
        turbine = names[depth] if depth < len(names) else None
        # With no better name, `card 1` keeps its photos apart from those of `card 2`.
        top = next(iter(meaningful(folders)), "")
        if not depth and is_batch(top) and (turbine is None or is_part_of_rotor(turbine)):
            return Filing((), top)
        return Filing(names[:depth], None if turbine is None or names_blade(turbine) else turbine)

    def _beyond_doubt(self, folders: Folders) -> Filing | None:
        """A registered name wins, even where it looks like a year or a camera's folder."""
        plain = meaningful(folders)
        for among, is_turbine in (
            (plain, self._registry.named),
            (without_split_date(folders), self._registry.named),
            (plain, is_surely_turbine),
        ):
            if turbine := next(filter(is_turbine, among), None):
                return Filing(folders_above(folders, turbine), turbine)
        return None

    def _depth(self, names: Folders) -> int:
        depth = 0
        while depth < len(names) and (
            names[: depth + 1] in self._holders or self._registry.site_named(names[depth])
        ):
            depth += 1
        return depth

    def _refuse_two_readings(self, unsure: list[Folders]) -> None:
        with_blades: dict[Folders, set[str]] = defaultdict(set)
        for folders in unsure:
            names = _names(folders)
            depth = self._depth(names)
            if len(names) < depth + 2 or any(map(is_part_of_rotor, names[depth : depth + 2])):
                continue
            outer, inner, *below = names[depth:]
            siblings = with_blades[names[: depth + 1]]
            if below and is_part_of_rotor(below[0]):
                siblings.add(inner)
            if len(siblings) > 1 or (_LIKE_AN_ID.fullmatch(inner) and not re.search(r"\d", outer)):
                raise _two_readings(folders, outer, inner)


@lru_cache(maxsize=1024)
def folders_above(folders: Folders, turbine: str) -> Folders:
    """Those over the folder `turbine` that could name a site. Empty if it is not among them."""
    if turbine not in folders:
        return ()
    # With a name after it, a leading year reads as a date.
    over = _names((*folders[: folders.index(turbine)], "turbine"))[:-1]
    return tuple(name for name in over if not names_blade(name))


def place_folder(folders: Folders) -> str | None:
    """The first that could name a site, for a photo whose turbine is not named by a folder."""
    return next((name for name in _names(folders) if not is_part_of_rotor(name)), None)


def site_names(all_above: Collection[Folders]) -> dict[Folders, str]:
    """A site is named by the folders that set it apart, as in `campaign/Nordvik/2025 photos`."""
    keys = [{*map(name_key, above)} for above in all_above if above]
    shared = set.intersection(*keys) if keys else set()
    return {
        above: " ".join(name for name in above if name_key(name) not in shared) or above[-1]
        for above in all_above
        if above
    }


def _names(folders: Folders) -> Folders:
    """A zip often holds a folder of its own name, which counts once."""
    return tuple(dict.fromkeys(name for name in meaningful(folders) if not is_batch(name)))


def _two_readings(folders: Folders, outer: str, inner: str) -> UsageError:
    first, second = folders.index(outer), folders.index(inner)
    before, between = "*/" * first, "*/" * (second - first - 1)
    return UsageError(
        f"The folders {'/'.join(folders[: second + 1])} can be read in two ways. "
        f"If {outer} is a site and {inner} a turbine, give "
        f"--pattern '{before}{{site}}/{between}{{turbine}}/...'. "
        f"If {outer} is a turbine, give --pattern '{before}{{turbine}}/...'"
    )
