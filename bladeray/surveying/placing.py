"""Put each file of the ledger at its turbine, and say what is in doubt. A dry run does the same."""

from collections.abc import Iterator
from typing import NamedTuple

from bladeray.records.ledger import Ledger
from bladeray.sources.assignment.assigner import Assigner
from bladeray.sources.assignment.census import Census
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.positions import Position
from bladeray.sources.assignment.turbine import Turbine
from bladeray.sources.kinds import litter_start, suffix_of

_TURBINES_NAMED = 10


class Placed(NamedTuple):
    registry: tuple[Turbine, ...]
    sites: list[str]
    warnings: list[str]
    counts: dict[str, int]


def place_files(
    ledger: Ledger, assigner: Assigner, forget_missing: bool, blades_per_rotor: int
) -> Placed:
    """Call it once nothing is pending."""
    warnings, counts = [], {}
    if not forget_missing:
        ledger.keep_lost()
    elif forgotten := ledger.lost_count():
        counts["forgotten"] = forgotten
        warnings.append(f"Forgot the results of {forgotten:,} missing or unreadable photos")

    # The files are gone through twice, so that memory does not grow with their number.
    census = Census(assigner, (each[1:] for each in _placements(ledger, assigner)))
    final = ((file_id, census.finish(at)) for file_id, at, *_ in _placements(ledger, assigner))
    if shared := ledger.place(final):
        warnings.append(
            f"{len(shared):,} of the photos are filed under more than one turbine, and count "
            f"for each. Remove the wrong copies, such as one of {' and '.join(shared[0])}"
        )
    if kept := ledger.kept_by_turbine():
        counts["gone"] = sum(kept.values())
        warnings.append(_kept_warning(kept))
    warnings += census.warnings(blades_per_rotor)
    return Placed(census.registry, census.sites, warnings, counts)


def may_be_picture(path: str, status: str | None, reason: str | None) -> bool:
    """A video, a raw file or a thermal image still tells that a turbine was flown."""
    if status != "skipped":
        return True
    is_document = (reason or "").startswith("not a photo")
    return bool(suffix_of(path)) and litter_start(path) is None and not is_document


def _placements(
    ledger: Ledger, assigner: Assigner
) -> Iterator[tuple[int, Placement, Position | None, bool]]:
    for file in ledger.files_to_place():
        # A manifest places only the files that are there, so a lost one stays where it was.
        at = assigner.respelt(file.kept) if file.kept else assigner.place(file.path, file.position)
        yield file.id, at, file.position, may_be_picture(file.path, file.status, file.reason)


def _kept_warning(kept: dict[str | None, int]) -> str:
    places = [f"{count:,} of {turbine or 'no turbine'}" for turbine, count in kept.items()]
    if (more := len(places) - _TURBINES_NAMED) > 0:
        places[_TURBINES_NAMED:] = [f"and some of {more:,} more turbines"]
    return (
        f"{sum(kept.values()):,} of the photos are now missing or unreadable ({', '.join(places)})."
        " The report keeps their earlier results, until a survey has --forget-missing"
    )
