"""From judged regions to one named outline for each defect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import cv2
import numpy as np

from bladeray.inspection.boxes import areas, intersections
from bladeray.inspection.cascade.judging import Judged
from bladeray.inspection.cascade.outlines import gap_px, length_px, share_inside, union
from bladeray.inspection.cascade.proposals import OIL, SMALL_BY_NATURE
from bladeray.inspection.cascade.regions import STRIDE_PX, Floats, Region, hull_of
from bladeray.inspection.result import STRUCTURAL, UNUSUAL

_COATING = ("erosion", "paint_off")
_JOINING_CONFIDENCE, _EXTENDING_CONFIDENCE = 0.5, 0.3
_INSIDE_SHARE = 0.4
_OWN_DEFECT_SHARE, _OWN_NAME = 0.7, 0.7
"""A crack or a strike within something milder stays apart, if it is this short and this plain."""
_GAP_SHARES = {"erosion": 1.0, "paint_off": 0.3, "crack": 0.25, "lightning": 0.1}
"""Pieces are one defect across a gap of this share of the longer."""
_NEAR_SHARE, _EXTENDING_SHARE, _LARGEST_GAP_SHARE = 0.12, 0.3, 0.3
_PLAIN_STRIKE = 0.85
_SLENDER = 3.0
_SMALL_CELLS, _BLUR_CELLS = 16, 2.5
_SURE_FAMILY, _SURE_STRUCTURAL, _DOUBT = 0.45, 0.6, 0.3


@dataclass(frozen=True)
class Group:
    """The pieces of one defect, largest first."""

    labels: Sequence[str]
    members: tuple[Judged, ...]
    extensions: tuple[Floats, ...] = ()

    @property
    def best(self) -> Judged:
        return max(self.members, key=lambda each: each.confidence)

    @cached_property
    def hull_px(self) -> Floats:
        pieces = [*(each.region.hull_px for each in self.members), *self.extensions]
        return hull_of(np.concatenate(pieces))

    @cached_property
    def names(self) -> dict[str, float]:
        """Large pieces count most, as a small one cannot tell a strike from a crack."""
        weights = np.array(
            [x.confidence * length_px(x.region.hull_px) + 1e-9 for x in self.members]
        )
        votes = weights @ [each.names for each in self.members] / weights.sum()
        return dict(zip(self.labels, votes.tolist(), strict=True))

    @cached_property
    def likeliest(self) -> str:
        """The likeliest label of the likeliest family."""
        names = self.names
        return max(names, key=lambda name: (_family_share(names, name), names[name]))

    @property
    def label(self) -> str:
        """What may be structural gets no milder name, and stops no turbine on weak evidence."""
        names, likeliest = self.names, self.likeliest
        structural = _family_share(names, STRUCTURAL[0])
        if likeliest in STRUCTURAL:
            in_doubt = self.best.confidence < _SURE_STRUCTURAL
        else:
            in_doubt = structural >= _DOUBT
        return UNUSUAL if in_doubt or _family_share(names, likeliest) < _SURE_FAMILY else likeliest

    def outline_px(self, finer: Sequence[Region]) -> Floats:
        """A piece that was also seen at a finer scale takes the outline that it has there."""
        return union([*(_finest(each.region, finer) for each in self.members), *self.extensions])


def grouped(
    judged: Sequence[Judged], unjudged: Sequence[Region], labels: Sequence[str], long_side_px: int
) -> list[Group]:
    """`labels` lacks "none". Regions that are weak or unjudged can only lengthen an erosion."""
    by_size = sorted(judged, key=lambda each: -cv2.contourArea(each.region.hull_px))
    strong = [Group(labels, (each,)) for each in by_size if each.confidence >= _JOINING_CONFIDENCE]
    weak = [Group(labels, (each,)) for each in by_size if each.confidence < _JOINING_CONFIDENCE]
    faint = [each for each in unjudged if labels[each.label_id - 1] == "erosion"]
    faint += [
        each.best.region
        for each in weak
        if each.likeliest == "erosion" and each.best.confidence >= _EXTENDING_CONFIDENCE
    ]
    strong = [
        _extended(group, faint, long_side_px) if group.likeliest == "erosion" else group
        for group in _joined(strong, long_side_px)
    ]
    strong = _joined(strong, long_side_px)
    for piece in sorted(weak, key=lambda each: -each.best.confidence):
        if not any(share_inside(piece.hull_px, x.hull_px) > _INSIDE_SHARE for x in strong):
            strong.append(piece)
    return strong


def _joined(groups: list[Group], long_side_px: int) -> list[Group]:
    hosts: list[Group] = []
    for piece in groups:
        for at, host in enumerate(hosts):
            if _belongs(piece, host, long_side_px):
                members = host.members + piece.members
                hosts[at] = Group(host.labels, members, host.extensions + piece.extensions)
                break
        else:
            hosts.append(piece)
    # Two groups can come within reach by growing.
    return hosts if len(hosts) == len(groups) else _joined(hosts, long_side_px)


def _family(name: str) -> Sequence[str]:
    return next((each for each in (STRUCTURAL, _COATING) if name in each), (name,))


def _family_share(names: dict[str, float], name: str) -> float:
    return sum(names.get(each, 0) for each in _family(name))


def _belongs(piece: Group, host: Group, long_side_px: int) -> bool:
    name, host_name = piece.likeliest, host.likeliest
    points_px, host_px = piece.hull_px, host.hull_px
    is_weak = piece.best.confidence < _PLAIN_STRIKE
    if (name, host_name) == ("lightning", OIL) and is_weak and not gap_px(points_px, host_px):
        return True  # Seen by itself, the smeared end of a leak looks like soot.
    if share_inside(points_px, host_px) > _INSIDE_SHARE:
        if name == SMALL_BY_NATURE and host_name == OIL:  # Oil often seeps from a hole.
            return False
        return not (
            name in STRUCTURAL
            and host_name not in STRUCTURAL
            and _family_share(piece.names, name) > _OWN_NAME
            and length_px(points_px) < _OWN_DEFECT_SHARE * length_px(host_px)
        )
    if _family(name) != _family(host_name):
        return False
    if name != host_name and name in _COATING:  # A patch beside an eroded edge is not part of it.
        return gap_px(points_px, host_px) <= _NEAR_SHARE * min(map(length_px, (points_px, host_px)))
    return _within_reach(points_px, host_px, _GAP_SHARES.get(host_name, 0), long_side_px)


def _within_reach(first_px: Floats, second_px: Floats, share: float, long_side_px: int) -> bool:
    """A wide gap is bridged only along a line, as erosion follows an edge."""
    width_px, joined_px = sorted(cv2.minAreaRect(np.vstack([first_px, second_px]))[1])
    shorter_px, longer_px = sorted(map(length_px, (first_px, second_px)))
    reach_px = share * longer_px
    if joined_px < _SLENDER * width_px:
        reach_px = min(reach_px, _NEAR_SHARE * longer_px, shorter_px / 2)
    return gap_px(first_px, second_px) <= min(reach_px, _LARGEST_GAP_SHARE * long_side_px)


def _extended(group: Group, faint: Sequence[Region], long_side_px: int) -> Group:
    for region in sorted(faint, key=lambda each: gap_px(each.hull_px, group.hull_px)):
        if _within_reach(region.hull_px, group.hull_px, _EXTENDING_SHARE, long_side_px):
            group = replace(group, extensions=(*group.extensions, region.outline_px))
    return group


def _finest(region: Region, others: Sequence[Region]) -> Floats:
    """A coarse map blurs a mark by a few of its cells, which may be more than the mark's size."""
    start, end = region.box_px.reshape(2, 2)
    cell_px = STRIDE_PX * region.pixel_px
    is_small = (end - start).max() < _SMALL_CELLS * cell_px
    blur_px = _BLUR_CELLS * cell_px
    slack_px = 2 * (blur_px if is_small else cell_px)
    finer = [each for each in others if each.pixel_px < region.pixel_px]
    boxes_px = np.array([each.box_px for each in finer], np.float32).reshape(-1, 4)
    is_inside = intersections(boxes_px, region.box_px[None])[:, 0] > 0.7 * areas(boxes_px)
    inside = [*compress(finer, is_inside)]
    for pixel_px in sorted({each.pixel_px for each in inside}):
        pieces = [each.outline_px for each in inside if each.pixel_px == pixel_px]
        points_px = np.vstack(pieces)
        gaps_px = np.array([points_px.min(axis=0) - start, end - points_px.max(axis=0)])
        # Beside a mark that outmeasures the blur, a wide gap is damage that the finer map missed.
        is_plain = np.ptp(points_px, axis=0).max() > 2 * blur_px
        if (gaps_px.sum(axis=0) < slack_px).all() and not (is_plain and gaps_px.max() > blur_px):
            return union(pieces)
    return region.outline_px
