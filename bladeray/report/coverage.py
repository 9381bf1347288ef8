"""Whether a turbine's usable photos cover it, and so its status and its refly list."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bladeray.report.geometry import Shot, Span
from bladeray.report.refly import Refly, blade_names, failed_photos, is_usable, spans_of
from bladeray.report.retakes import Retakes
from bladeray.report.rows import PhotoRow, TurbineStatus
from bladeray.report.rules import Rules

_ROOT_SPAN = 0.1
_LEAST_GAP_M = 2.5


@dataclass(frozen=True, slots=True)
class Coverage:
    status: TurbineStatus
    refly: tuple[Refly, ...] = ()
    note: str | None = None
    """Why the coverage is unknown, where it is."""


@dataclass(frozen=True)
class _Side:
    """The usable photos of one side of one blade. Either name may be unknown."""

    blade: str | None
    name: str | None
    photos: Sequence[PhotoRow]
    gaps: Sequence[Span]
    """What the photos with a known span leave out."""
    is_covered: bool
    retakes: Retakes


def coverage_of(
    turbine: str | None,
    photos: Sequence[PhotoRow],
    shots: Sequence[Shot],
    rotor_diameter_m: float | None,
    rules: Rules,
) -> Coverage:
    """`incomplete` where something is known to be missing, and `inspected` where nothing can be."""
    failed = failed_photos(photos)
    every_failure = _without_repeats([item for _, item in failed])
    if not any(photo.status == "inspected" for photo in photos):
        detail = "No photo of this turbine could be inspected" if photos else "There are no photos"
        nothing = [Refly("no_photos", detail)] if turbine is not None else []
        return Coverage("not_inspected", (*nothing, *every_failure))
    if turbine is None:
        note = "These photos belong to no known turbine"
        return Coverage("incomplete" if failed else "coverage_unknown", every_failure, note)

    rotor = _Rotor(photos, shots, rotor_diameter_m, rules)
    if rotor.is_covered:
        return Coverage("inspected")
    judged = [*rotor.missing(), *((item, rotor.lacks(photo)) for photo, item in failed)]
    refly = [item for item, is_missing in judged if is_missing is not False]
    if any(is_missing for _, is_missing in judged):
        return Coverage("incomplete", _without_repeats(refly))
    if (unusable := sum(item.path is not None for item in refly)) > (usable := len(rotor.usable)):
        few = Refly("few_photos", f"Only {usable:,} of {usable + unusable:,} photos can be used")
        return Coverage("incomplete", _without_repeats([few, *refly]))
    return Coverage("coverage_unknown", _without_repeats(refly), rotor.why_unknown())


class _Rotor:
    """Each judgement is True if a place is missing, False if it is shown, and None if in doubt."""

    def __init__(
        self,
        photos: Sequence[PhotoRow],
        shots: Sequence[Shot],
        diameter_m: float | None,
        rules: Rules,
    ) -> None:
        self._rules, self._tip_m = rules, diameter_m / 2 if diameter_m else None
        self.usable = [*filter(is_usable, photos)]
        self._shots = {shot.record.path: shot for shot in shots}
        self._named_blades = blade_names(photos, rules.blades)
        # Sides that go by other names than the rules' cannot be told missing.
        sides_named = any(photo.side in rules.sides for photo in photos)
        self._blades: Sequence[str | None] = self._named_blades or (None,)
        self._side_names: Sequence[str | None] = rules.sides if sides_named else (None,)
        grouped = defaultdict(list)
        for photo in self.usable:
            grouped[self._place(photo)].append(photo)
        self._sides = {
            (blade, name): self._side(blade, name, grouped[blade, name])
            for blade in self._blades
            for name in self._side_names
        }

    @property
    def is_covered(self) -> bool:
        sides = self._sides.values()
        return len(self._blades) >= self._rules.blades and all(each.is_covered for each in sides)

    def missing(self) -> Iterator[tuple[Refly, bool | None]]:
        if 0 < (named := len(self._named_blades)) < self._rules.blades:
            detail = f"Only {named} of {self._rules.blades} blades are named"
            yield Refly("missing_blade", detail), True
        for blade in self._blades:
            if blade is not None and not any(photo.blade == blade for photo in self.usable):
                yield Refly("missing_blade", "No usable photo of this blade", blade), True
                continue
            for name in self._side_names:
                yield from self._missing_from(self._sides[blade, name])

    def lacks(self, failed: PhotoRow) -> bool | None:
        """Whether the place of a photo that cannot be used is missing."""
        if not (side := self._sides.get(self._place(failed))):
            return None
        if side.is_covered or not side.photos:
            return not side.is_covered
        is_one_side = self._sides_in(side.blade, side.name) == 1
        if is_one_side and (own := spans_of([failed])) and (shown := spans_of(side.photos)):
            ((start_m, end_m),) = own
            unseen = side.gaps if self._tip_m else _gaps(shown, start_m, end_m)
            return any(start_m < gap[1] and gap[0] < end_m for gap in unseen)
        shot = self._shots.get(failed.path)
        if shot and (is_retaken := side.retakes.show(shot)) is not None:
            return not is_retaken
        # A side that has as many usable photos as on any other blade has been made up.
        counts = self._counts_on_other_blades(side)
        return False if counts and len(side.photos) >= max(counts) and not side.gaps else None

    def why_unknown(self) -> str:
        if unnamed := [
            part
            for part, names in (("blade", self._blades), ("side", self._side_names))
            if None in names
        ]:
            parts = " or ".join(unnamed)
            return f"The photos do not name their {parts}, so a missing {parts} would go unnoticed"
        unsure = sum(not side.is_covered for side in self._sides.values())
        return (
            f"Every side has usable photos, but for {unsure} of {len(self._sides)} sides nothing "
            "tells whether they reach from root to tip"
        )

    def _place(self, photo: PhotoRow) -> tuple[str | None, str | None]:
        return photo.blade, None if None in self._side_names else photo.side

    def _sides_in(self, blade: str | None, name: str | None) -> int:
        """How many of the turbine's sides a group of photos with these names has to show."""
        return (1 if blade else self._rules.blades) * (1 if name else len(self._rules.sides) or 1)

    def _side(self, blade: str | None, name: str | None, photos: Sequence[PhotoRow]) -> _Side:
        spans = sorted(span for photo in photos for span in spans_of([photo]) or ())
        gaps = []
        if spans:
            root_m = _ROOT_SPAN * self._tip_m if self._tip_m else spans[0][0]
            gaps = [*_gaps(spans, root_m, self._tip_m or spans[-1][0])]
        wanted = self._rules.photos_per_side
        counted = wanted and sum(not photo.conflict for photo in photos) >= wanted
        shown = not gaps and bool((spans and self._tip_m) or counted)
        retakes = Retakes([self._shots[photo.path] for photo in photos])
        return _Side(blade, name, photos, gaps, shown and self._sides_in(blade, name) == 1, retakes)

    def _missing_from(self, side: _Side) -> Iterator[tuple[Refly, bool | None]]:
        place, count = (side.blade, side.name), len(side.photos)
        if side.is_covered:
            return
        if side.name and not count:
            yield Refly("missing_side", "No usable photo of this side", *place), True
            return
        unplaced = sum(photo.radius_from_m is None for photo in side.photos)
        for start_m, end_m in side.gaps:
            detail = f"No usable photo from {start_m:.0f} to {end_m:.0f} m from the hub"
            if unplaced:
                detail += f", unless the {_photos(unplaced)} with no position can show it"
            yield Refly("gap", detail, *place), None if unplaced else True
        fewest = self._sides_in(*place) * (self._rules.photos_per_side or 1)
        if count < fewest:
            detail = f"{_photos(count)} can be used, and a whole flight has {fewest} or more"
            yield Refly("few_photos", detail, *place), True
        elif unplaced and 2 * count < (usual := min(self._counts_on_other_blades(side), default=0)):
            detail = f"{_photos(count)} can be used, and other blades have {usual} or more"
            yield Refly("few_photos", detail, *place), True

    def _counts_on_other_blades(self, side: _Side) -> list[int]:
        others = (self._sides[blade, side.name] for blade in self._blades if blade != side.blade)
        return [len(other.photos) for other in others if other.photos]


def _gaps(spans: Sequence[Span], from_m: float, to_m: float) -> Iterator[Span]:
    """The stretches between two distances from the hub that these sorted spans leave out."""
    reached_m = from_m
    for start_m, end_m in [*spans, (to_m, to_m)]:
        if min(start_m, to_m) - reached_m > _LEAST_GAP_M:
            yield reached_m, min(start_m, to_m)
        reached_m = max(reached_m, end_m)


def _without_repeats(items: Sequence[Refly]) -> tuple[Refly, ...]:
    """Raw files come by the hundred and have one remedy, so each side's are one entry."""
    raw = defaultdict(list)
    for item in items:
        if item.problem == "raw_only":
            raw[item.blade, item.side].append(item)
    merged = [
        replace(
            first,
            detail=f"{len(rest) + 1:,} camera raw files have no JPEG: export them"
            if rest
            else first.detail,
        )
        for first, *rest in raw.values()
    ]
    return (*merged, *(item for item in items if item.problem != "raw_only"))


def _photos(count: int) -> str:
    return "1 photo" if count == 1 else f"{count:,} photos"
