"""A photo's findings with people's verdicts laid over them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from bladeray.inspection.boxes import ious
from bladeray.inspection.result import UNUSUAL, Finding, Heat, Inspection, Outline
from bladeray.report.evidence import CloseUp, Evidence
from bladeray.report.verdicts import DRAWN, Decision, Shape, Verdict, spot_id

SpotState = Decision | Literal["dismissed"]

_SAME_PLACE_IOU, _SAME_BOX_IOU = 0.5, 0.9


@dataclass(frozen=True, slots=True)
class Spot:
    id: str
    finding: Finding
    """As a model gave it. Under a verdict it is the one that the reviewer saw, or first drew."""
    number: int | None
    """Among all the photo's findings. None where the present model has no box there."""
    said: Verdict | None = None
    """It may be no more than a note."""
    is_dismissed: bool = False
    """By what the model learnt from earlier reviews."""
    pieces: tuple["Spot", ...] = ()
    """The findings in its photo that a reviewer merged into it, itself included."""

    @property
    def verdict(self) -> Verdict | None:
        return self.said if self.said and self.said.decision != "open" else None

    @property
    def decision(self) -> SpotState:
        if self.verdict:
            return self.verdict.decision
        return "dismissed" if self.is_dismissed else "open"

    @property
    def label(self) -> str:
        return (self.verdict and self.verdict.label) or self.finding.label

    @property
    def note(self) -> str | None:
        return joined_notes(each.said.note for each in self.pieces or [self] if each.said)

    @property
    def is_drawn(self) -> bool:
        """A person added it."""
        return self.finding.model == DRAWN

    @property
    def is_shaped_by_person(self) -> bool:
        return self.is_drawn or bool(self.verdict and self.verdict.shape)

    @property
    def as_reviewed(self) -> Finding:
        """With the reviewer's label and shape, and around all its pieces."""
        if not self.verdict:
            return self.finding
        finding, shape = replace(self.finding, label=self.label), self.verdict.shape
        if self.pieces:
            shape = shape_around([each.as_reviewed for each in self.pieces])
        return shape.put_on(finding) if shape else finding

    def close_up_in(self, evidence: Evidence) -> CloseUp | None:
        if self.verdict and self.verdict.close_up:
            return self.verdict.close_up
        if self.number is None or self.number >= len(evidence.close_ups):
            return None
        return evidence.close_ups[self.number]

    def heat_in(self, inspection: Inspection) -> Heat | None:
        if self.number is None or not inspection.all_signatures:
            return None
        return inspection.all_signatures[self.number].heat


def spots_of(
    digest: str,
    findings: Sequence[Finding],
    verdicts: Sequence[Verdict],
    dismissed: Sequence[Finding] = (),
) -> list[Spot]:
    """One for each finding, and then one for each verdict that no finding answers to."""
    by_id, everything = {verdict.spot_id: verdict for verdict in verdicts}, [*findings, *dismissed]
    spots = [
        Spot(name := spot_id(digest, each), each, number, by_id.get(name), number >= len(findings))
        for number, each in enumerate(everything)
    ]
    unmatched = sorted(by_id.keys() - {spot.id for spot in spots})
    left = {name: by_id[name] for name in unmatched if by_id[name].decision != "open"}
    for number, verdict in _counterparts(everything, [*left.values()]):
        if verdict.spot_id in left and not (spot := spots[number]).verdict:
            spots[number] = replace(spot, id=verdict.spot_id, finding=verdict.finding, said=verdict)
            del left[verdict.spot_id]
    return spots + [Spot(name, verdict.finding, None, verdict) for name, verdict in left.items()]


def standing(spots: Iterable[Spot]) -> list[Spot]:
    """What a report shows of one photo's spots. Those that a reviewer merged become one."""
    merged: dict[str | int, list[Spot]] = defaultdict(list)
    for spot in spots:
        if spot.decision in ("open", "confirmed"):
            merged[(spot.verdict and spot.verdict.merge_id) or len(merged)].append(spot)
    return [_fused(pieces) if pieces[1:] else pieces[0] for pieces in merged.values()]


def shape_around(findings: Sequence[Finding]) -> Shape:
    """The box that holds them all, and their convex hull if any has an outline."""
    boxes_px = np.array([each.box_px for each in findings])
    box_px = (*boxes_px[:, :2].min(axis=0).tolist(), *boxes_px[:, 2:].max(axis=0).tolist())
    if not any(each.outline_px for each in findings):
        return Shape(box_px=box_px)
    points_px = np.array([point for each in findings for point in corners_of(each)], np.float32)
    hull_px = cv2.convexHull(points_px).reshape(-1, 2).astype(float).round(1)
    return Shape(box_px=box_px, outline_px=hull_px.tolist())


def corners_of(finding: Finding) -> Outline:
    """Of its outline, or else of its box."""
    x0, y0, x1, y1 = finding.box_px
    return finding.outline_px or ((x0, y0), (x1, y0), (x1, y1), (x0, y1))


def joined_notes(notes: Iterable[str | None]) -> str | None:
    return "\n".join(dict.fromkeys(filter(None, notes))) or None


def _fused(pieces: Sequence[Spot]) -> Spot:
    """The first piece, under the newest verdict's class and picture, and the highest severity."""
    verdicts = [each.verdict for each in pieces if each.verdict]
    newest = max(verdicts, key=lambda each: each.reviewed_at)
    severity = max((each.severity for each in verdicts if each.severity), default=None)
    said = Verdict(**dict(newest) | {"severity": severity, "finding": pieces[0].finding})
    return replace(pieces[0], said=said, pieces=tuple(pieces))


def _counterparts(
    findings: Sequence[Finding], verdicts: Sequence[Verdict]
) -> Iterator[tuple[int, Verdict]]:
    """Findings that may be what another model's verdicts were about, the likeliest first."""
    if not (findings and verdicts):
        return
    boxes_px = np.array([each.box_px for each in findings], np.float32)
    as_found = np.array([each.finding.box_px for each in verdicts], np.float32)
    as_corrected = np.array([(each.shape or each.finding).box_px for each in verdicts], np.float32)
    overlaps = np.maximum(ious(boxes_px, as_found), ious(boxes_px, as_corrected))
    pairs = []
    for number, at in np.argwhere(overlaps >= _SAME_PLACE_IOU).tolist():
        label, verdict, overlap = findings[number].label, verdicts[at], overlaps[number, at]
        same_class = label in (verdict.finding.label, verdict.label)
        # Rejecting a stain says nothing of a crack that a better model finds in it.
        now_named = verdict.finding.label == UNUSUAL and overlap >= _SAME_BOX_IOU
        if same_class or label == UNUSUAL or now_named:
            pairs.append((not same_class, -overlap, number, at))
    yield from ((number, verdicts[at]) for *_, number, at in sorted(pairs))
