"""A photo's findings with people's verdicts laid over them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bladeray.inspection.boxes import ious
from bladeray.inspection.result import UNUSUAL, Finding, Heat, Inspection
from bladeray.report.evidence import CloseUp, Evidence
from bladeray.report.verdicts import Decision, Verdict, spot_id

_SAME_PLACE_IOU, _SAME_BOX_IOU = 0.5, 0.9


@dataclass(frozen=True, slots=True)
class Spot:
    id: str
    finding: Finding
    """As a model gave it. Under a verdict it is the one that the reviewer saw."""
    number: int | None
    """Among the photo's findings. None where only an earlier model had a box there."""
    verdict: Verdict | None = None

    @property
    def decision(self) -> Decision:
        return self.verdict.decision if self.verdict else "open"

    @property
    def label(self) -> str:
        return (self.verdict and self.verdict.label) or self.finding.label

    def close_up_in(self, evidence: Evidence) -> CloseUp | None:
        if self.verdict and self.verdict.close_up:
            return self.verdict.close_up
        if self.number is None or not evidence.close_ups:
            return None
        return evidence.close_ups[self.number]

    def heat_in(self, inspection: Inspection) -> Heat | None:
        if self.number is None or not inspection.signatures:
            return None
        return inspection.signatures[self.number].heat


def spots_of(digest: str, findings: Sequence[Finding], verdicts: Sequence[Verdict]) -> list[Spot]:
    """One for each finding, and then one for each verdict that no finding answers to."""
    spots = [Spot(spot_id(digest, each), each, number) for number, each in enumerate(findings)]
    if not verdicts:
        return spots
    by_id = {verdict.spot_id: verdict for verdict in verdicts}
    spots = [Spot(each.id, each.finding, each.number, by_id.get(each.id)) for each in spots]
    left = {name: by_id[name] for name in sorted(by_id.keys() - {spot.id for spot in spots})}
    for number, verdict in _counterparts(findings, [*left.values()]):
        if verdict.spot_id in left and not spots[number].verdict:
            spots[number] = Spot(verdict.spot_id, verdict.finding, number, verdict)
            del left[verdict.spot_id]
    return spots + [Spot(name, verdict.finding, None, verdict) for name, verdict in left.items()]


def _counterparts(
    findings: Sequence[Finding], verdicts: Sequence[Verdict]
) -> Iterator[tuple[int, Verdict]]:
    """Findings that may be what another model's verdicts were about, the likeliest first."""
    if not (findings and verdicts):
        return
    overlaps = ious(
        np.array([each.box_px for each in findings], np.float32),
        np.array([each.finding.box_px for each in verdicts], np.float32),
    )
    pairs = []
    for number, at in np.argwhere(overlaps >= _SAME_PLACE_IOU).tolist():
        label, verdict, overlap = findings[number].label, verdicts[at], overlaps[number, at]
        same_class = label in (verdict.finding.label, verdict.label)
        # Rejecting a stain says nothing of a crack that a better model finds in it.
        now_named = verdict.finding.label == UNUSUAL and overlap >= _SAME_BOX_IOU
        if same_class or label == UNUSUAL or now_named:
            pairs.append((not same_class, -overlap, number, at))
    yield from ((number, verdicts[at]) for *_, number, at in sorted(pairs))
