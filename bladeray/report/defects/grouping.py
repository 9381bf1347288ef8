"""Decide which findings of one turbine show the same physical defect. In doubt, they do not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import cos, hypot, radians

import numpy as np

from bladeray.inspection.boxes import ious
from bladeray.report.appearance import RECOGNISABLE
from bladeray.report.defects.sightings import Sighting
from bladeray.report.geometry import Shot, centre_of
from bladeray.report.matching.places import Extent, Place
from bladeray.report.matching.registration import register

_NEIGHBOURS = 3
_REVISITS = 6
_MOST_COMPARED = 4
_MOST_DEVIATIONS = 3.0
_UNALIKE, _ALIKE, _VERY_ALIKE = 0.35, 0.55, 0.65
_LEAD = 0.15
_SAME_VIEW = cos(radians(60))
_SAME_BOX_IOU = 0.7
_SAME_PLACE_IOU = 0.25
_REGISTERED = 2.0
"""As a similarity, so that these pairs are joined before any other."""
_OPPOSITE = ({"LE", "TE"}, {"PS", "SS"})


@dataclass(frozen=True, slots=True)
class _Pair:
    first: Sighting
    second: Sighting
    similarity: float
    deviations: float | None
    """How many standard errors apart they lie in space, if both have a pose and a range."""

    @property
    def strength(self) -> float:
        return self.similarity + (0 if self.deviations is None else 1 - self.deviations / 4)


def group(photos: Sequence[Sequence[Sighting]]) -> list[list[Sighting]]:
    """`photos` holds the sightings of each photo that has any, in the order of flight."""
    groups = {sighting: [sighting] for photo in photos for sighting in photo}
    for photo in photos:
        for first, second in _boxed_twice(photo):
            _join(groups, first, second)
    pairs = [pair for first, second in _overlapping(photos) for pair in _matches(first, second)]
    for pair in sorted(pairs, key=lambda each: -each.strength):
        first_shots, second_shots = ({s.shot for s in groups[e]} for e in (pair.first, pair.second))
        blades = {shot.record.placement.blade for shot in first_shots | second_shots} - {None}
        if len(blades) < 2 and not first_shots & second_shots:
            _join(groups, pair.first, pair.second)
    distinct = {id(members): members for members in groups.values()}.values()
    return [sorted(members, key=lambda each: each.shot.number) for members in distinct]


def at_one_point(first: Sighting, second: Sighting) -> bool:
    """Whether their photos' poses and ranges put them at one place on a blade."""
    blades = {each.shot.record.placement.blade for each in (first, second)} - {None}
    ranged = all(each.shot.range_at_m(each.finding.box_px) for each in (first, second))
    if len(blades) > 1 or not ranged or not _same_surface(first.shot, second.shot):
        return False
    deviations = _deviations(first, second)
    return deviations is not None and deviations <= _MOST_DEVIATIONS


def _join(groups: dict[Sighting, list[Sighting]], first: Sighting, second: Sighting) -> None:
    smaller, larger = sorted((groups[first], groups[second]), key=len)
    if smaller is not larger:
        larger += smaller
        groups.update(dict.fromkeys(smaller, larger))


def _boxed_twice(photo: Sequence[Sighting]) -> Iterator[tuple[Sighting, Sighting]]:
    if len(photo) > 1:
        boxes_px = np.array([each.finding.box_px for each in photo], np.float32)
        for first, second in np.argwhere(np.triu(ious(boxes_px, boxes_px) > _SAME_BOX_IOU, 1)):
            if photo[first].finding.label == photo[second].finding.label:
                yield photo[first], photo[second]


def _overlapping(photos: Sequence[Sequence[Sighting]]) -> Iterator[tuple[Sequence[Sighting], ...]]:
    """Photos taken one after another, and those that a later pass took from the same place."""
    pairs = {
        (first, second)
        for second in range(len(photos))
        for first in range(max(second - _NEIGHBOURS, 0), second)
    }
    by_blade = defaultdict(list)
    for index, photo in enumerate(photos):
        if (shot := photo[0].shot).pose and (aim_m := shot.aim_m) is not None:
            by_blade[shot.record.placement.blade].append((index, [*aim_m, *shot.pose.position_m]))
    for entries in by_blade.values():
        from scipy.spatial import KDTree  # Slow to import, and many surveys have no poses.

        indices, places_m = zip(*entries, strict=True)
        _, nearest = KDTree(places_m).query(places_m, _REVISITS + 1, distance_upper_bound=12)
        for index, row in zip(indices, nearest, strict=True):
            pairs |= {(index, indices[n]) for n in row if n < len(indices) and index < indices[n]}
    for first, second in sorted(pairs):
        blades = {photos[each][0].shot.record.placement.blade for each in (first, second)}
        if len(blades - {None}) < 2:
            yield photos[first], photos[second]


def _matches(firsts: Sequence[Sighting], seconds: Sequence[Sighting]) -> list[_Pair]:
    matches, settled = _registered(firsts, seconds)
    left = [first for first in firsts if first not in settled]
    return matches + _matches_by_pose_or_look(left, seconds) if left else matches


def _registered(
    firsts: Sequence[Sighting], seconds: Sequence[Sighting]
) -> tuple[list[_Pair], set[Sighting]]:
    """The pairs that coincide when their photos are laid over each other by the blade's marks.

    With them come the first photo's sightings that need no other search.
    """
    ours, theirs = firsts[0].shot, seconds[0].shot
    pairs: list[_Pair] = []
    settled: set[Sighting] = set()
    sides = {each.record.placement.side for each in (ours, theirs)} - {None}
    if (
        sides in _OPPOSITE
        or {each.finding.label for each in firsts}.isdisjoint(e.finding.label for e in seconds)
        or not (ours.evidence.landmarks and theirs.evidence.landmarks)
        or not (registration := register(ours.evidence.landmarks, theirs.evidence.landmarks))
    ):
        return pairs, settled
    # A few matches will do only for photos that are likely to overlap in any case.
    if not registration.sure and (len(sides) > 1 or abs(ours.number - theirs.number) > 1):
        return pairs, settled
    regions = [*map(_region, seconds)]
    for first in firsts:
        place = Place.of(_region(first), registration, regions[0].size_px)
        there = [
            _Pair(first, seconds[at], _REGISTERED + overlap.iou, None)
            for at, overlap in place.overlaps(regions)
            if seconds[at].finding.label == first.finding.label
            and overlap.iou >= _SAME_PLACE_IOU
            # Fittings and stains repeat along a blade, and poses can tell them apart.
            and (_deviations(first, seconds[at]) or 0) <= 2 * _MOST_DEVIATIONS
        ]
        pairs += there
        # With a pose, the pieces of a long defect are joined even where they do not overlap.
        if there or (place.sure and not (ours.pose and theirs.pose)):
            settled.add(first)
    return pairs, settled


def _region(sighting: Sighting) -> Extent:
    finding, photo = sighting.finding, sighting.shot.inspection
    return Extent.of(finding.box_px, finding.outline_px, (photo.width_px, photo.height_px))


def _matches_by_pose_or_look(
    firsts: Sequence[Sighting], seconds: Sequence[Sighting]
) -> list[_Pair]:
    pairs = [pair for first in firsts for pair in _candidates(first, seconds)]
    same_surface = _same_surface(firsts[0].shot, seconds[0].shot)
    matches = [
        pair for pair in pairs if (same_surface and _placed_alike(pair)) or _recognised(pair, pairs)
    ]
    anchors = [pair for pair in matches if not pair.first.whole_blade]
    for pair in pairs:
        if anchors and pair.deviations is None and pair.similarity >= _ALIKE:
            # One recognised defect shows that the photos overlap, so its neighbours need less.
            leeway = 0.4 if _recognised(pair, pairs, _VERY_ALIKE) else 0.1
            if any(_moves_with(anchor, pair, leeway) for anchor in anchors):
                matches.append(pair)
    return matches


def _candidates(first: Sighting, seconds: Sequence[Sighting]) -> Iterator[_Pair]:
    """The few findings that it could be, since comparing appearances is the costly step."""
    possible = []
    for second in seconds:
        if second.finding.label == first.finding.label and not _sizes_differ(first, second):
            deviations = _deviations(first, second)
            if deviations is None or deviations <= _MOST_DEVIATIONS:
                ratio = hypot(*first.sides_px) / hypot(*second.sides_px)
                possible.append((deviations or max(ratio, 1 / ratio), deviations, second))
    for _, deviations, second in sorted(possible, key=lambda each: each[0])[:_MOST_COMPARED]:
        ranged = all(each.shot.range_at_m(each.finding.box_px) for each in (first, second))
        similarity = 0.0
        if first.appearance and second.appearance:
            similarity = first.appearance.similarity(second.appearance)
        yield _Pair(first, second, similarity, deviations if ranged else None)


def _sizes_differ(first: Sighting, second: Sighting) -> bool:
    if not (first.size_cm and second.size_cm) or first.cut_off or second.cut_off:
        return False
    return not 0.4 < first.size_cm[0] / second.size_cm[0] < 2.5


def _deviations(first: Sighting, second: Sighting) -> float | None:
    if not (first.whereabouts and second.whereabouts):
        return None
    gap_m = first.whereabouts[0] - second.whereabouts[0]
    covariance = first.whereabouts[1] + second.whereabouts[1]
    return float(gap_m @ np.linalg.solve(covariance, gap_m)) ** 0.5


def _same_surface(first: Shot, second: Shot) -> bool:
    """Whether one place in space is one place on a blade.

    It need not be: a tip's two faces are centimetres apart, and a rotor is turned between blades.
    """
    places = (first.record.placement, second.record.placement)
    same_blade = places[0].blade is not None and places[0].blade == places[1].blade
    return bool(
        (same_blade or abs(first.number - second.number) <= _NEIGHBOURS)
        and len({place.side for place in places} - {None}) < 2
        and first.pose
        and second.pose
        and first.pose.axes[2] @ second.pose.axes[2] > _SAME_VIEW
    )


def _placed_alike(pair: _Pair) -> bool:
    """Appearance can overrule position only for a finding small enough to look the same twice."""
    comparable = all(
        each.appearance
        and not each.cut_off
        and max(each.sides_px) < each.shot.inspection.height_px / 30
        for each in (pair.first, pair.second)
    )
    return pair.deviations is not None and not (comparable and pair.similarity < _UNALIKE)


def _recognised(pair: _Pair, pairs: Sequence[_Pair], least: float = RECOGNISABLE) -> bool:
    """Alike in a way that strangers are not, and clearly more so than any rival in either photo."""
    first, second = pair.first.appearance, pair.second.appearance
    if not (first and second and pair.similarity >= least and first.telling and second.telling):
        return False
    sides = {each.shot.record.placement.side for each in (pair.first, pair.second)} - {None}
    # A defect near an edge shows from two sides, but only position can vouch for that.
    if len(sides) == 2 and (pair.deviations is None or sides in _OPPOSITE):
        return False
    rivals = [
        other.similarity
        for other in pairs
        if (other.first is pair.first and not _coincide(other.second, pair.second))
        or (other.second is pair.second and not _coincide(other.first, pair.first))
    ]
    return pair.similarity >= max([0, *rivals]) + _LEAD


def _coincide(first: Sighting, second: Sighting) -> bool:
    return first is second or any(_boxed_twice([first, second]))


def _moves_with(anchor: _Pair, pair: _Pair, leeway: float) -> bool:
    """Whether a finding lies in the same place beside a recognised one, in both photos."""
    before, after = (
        complex(*centre_of(each.finding.box_px)) - complex(*centre_of(origin.finding.box_px))
        for each, origin in ((pair.first, anchor.first), (pair.second, anchor.second))
    )
    apart = pair.first is not anchor.first and pair.second is not anchor.second
    return apart and abs(after - before) <= leeway * abs(before) + min(pair.first.sides_px) / 2
