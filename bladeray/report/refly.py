"""What must be flown again: the parts of a turbine that no usable photo shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from posixpath import basename, splitext

from bladeray.report.geometry import Shot, Span
from bladeray.report.rows import PhotoRow
from bladeray.report.rules import Rules
from bladeray.sources.kinds import RAW

_USUAL_BLADE_NAMES = (("A", "B", "C"), ("1", "2", "3"))
_PHOTO_PROBLEMS = {
    "blurred": "The blade is blurred",
    "overexposed": "The blade is overexposed",
    "underexposed": "The blade is underexposed",
    "hazy": "Haze or a misted lens hides the blade's surface",
    "coarse": "The photo is too coarse to show small damage",
    "no_blade": "No blade was found in the photo",
    "unreadable": "The file cannot be read",
    "raw_only": "A camera raw file has no JPEG: export it",
}
_SHORTEST_LONG_SIDE_PX = 480


@dataclass(frozen=True, slots=True)
class Refly:
    problem: str
    detail: str
    blade: str | None = None
    side: str | None = None
    path: str | None = None


def fault_of(shot: Shot, rules: Rules) -> str | None:
    """Why a photo that was inspected cannot be relied on, if it cannot."""
    if shot.record.status != "inspected":
        return None
    if max(shot.inspection.width_px, shot.inspection.height_px) < _SHORTEST_LONG_SIDE_PX:
        return "coarse"
    return shot.fault or ("coarse" if (shot.mm_per_px() or 0) > rules.max_mm_per_px else None)


def is_usable(photo: PhotoRow) -> bool:
    return photo.status == "inspected" and not photo.fault


def failed_photos(photos: Sequence[PhotoRow]) -> list[tuple[PhotoRow, Refly]]:
    """The photos that cannot be used, each with its entry for the refly list."""
    developed = {_stem(p.path) for p in photos if p.status != "skipped" and p.fault != "coarse"}
    failed = []
    for photo in photos:
        is_raw_only = photo.reason == RAW.reason and _stem(photo.path) not in developed
        problem = "raw_only" if is_raw_only else photo.fault or photo.status
        if problem in _PHOTO_PROBLEMS:
            item = Refly(problem, _detail(problem, photo), photo.blade, photo.side, photo.path)
            failed.append((photo, item))
    return failed


def blade_names(photos: Iterable[PhotoRow], expected: int) -> list[str]:
    """The blades that are named, and those that a usual way of naming them implies."""
    named = {photo.blade for photo in photos if photo.blade is not None}
    for usual in _USUAL_BLADE_NAMES:
        if named and named <= set(usual[:expected]):
            return list(usual[:expected])
    return sorted(named)


def spans_of(photos: Sequence[PhotoRow]) -> list[Span] | None:
    """What the photos show between them. None if any of them could show anything."""
    spans = [
        (photo.radius_from_m, photo.radius_to_m)
        for photo in photos
        if photo.radius_from_m is not None and photo.radius_to_m is not None
    ]
    return sorted(spans) if len(spans) == len(photos) else None


def _stem(path: str) -> str:
    return splitext(basename(path))[0].casefold()


def _detail(problem: str, photo: PhotoRow) -> str:
    cause = f": {photo.reason}" if problem == "unreadable" and photo.reason else ""
    return _PHOTO_PROBLEMS[problem] + cause
