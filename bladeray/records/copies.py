"""Which of several files with the same bytes count, and which are duplicates."""

from collections.abc import Sequence
from typing import NamedTuple

from bladeray.sources.assignment.placement import Placement


class Copy(NamedTuple):
    file_id: int
    path: str
    placement: Placement
    is_kept: bool
    """Its file is missing or unreadable, and only its earlier result is left."""


def originals_of(copies: Sequence[Copy]) -> dict[str | None, Copy]:
    """One for each turbine with a claim, the best first. A guess could leave a turbine clean."""
    claims = [each for each in copies if each.placement.turbine is not None] or copies
    if any(_is_named_without_doubt(each.placement) for each in claims):
        claims = [each for each in claims if each.is_kept or not each.placement.conflict]
    originals: dict[str | None, Copy] = {}
    for each in sorted(claims, key=_rank):
        originals.setdefault(each.placement.key, each)
    return originals


def _is_named_without_doubt(placement: Placement) -> bool:
    return placement.assigned_by != "gps" and not placement.conflict


def _rank(copy: Copy) -> tuple[object, ...]:
    """The best-placed file comes first, and then the one with the plainest name."""
    at = copy.placement
    return copy.is_kept, bool(at.conflict), not at.blade, not at.side, len(copy.path), copy.path
