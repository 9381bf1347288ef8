"""From a photo's judged regions to its findings."""

from collections.abc import Sequence

import numpy as np

from bladeray.inspection.cascade.grouping import grouped
from bladeray.inspection.cascade.judging import Judged
from bladeray.inspection.cascade.outlines import gap_px, union
from bladeray.inspection.cascade.proposals import OIL, SMALL_BY_NATURE, Proposals
from bladeray.inspection.cascade.regions import Floats
from bladeray.inspection.cascade.spots import is_spot
from bladeray.inspection.result import STRUCTURAL, UNUSUAL, Dismissal, Finding, Signature
from bladeray.inspection.reviewed import as_reviewed
from bladeray.models.card import ModelCard
from bladeray.models.cascade.folder import DIRT
from bladeray.models.scn.spot_classifier import SpotClassifier

_SIGNATURE_LENGTH = 256
_BORDER_SHARE, _SLIVER_SHARE = 0.003, 0.06
_LEAK_MARGIN_SHARE = 0.006
"""Of the photo's long side, which is about what people leave when they box a small leak."""
_SPECK_MARGIN_PX, _LEAST_BOX_PX = 5, 15
"""In the pixels that the network saw. A speck's box is there to be seen, not to measure it."""


def findings_of(
    judged: Sequence[Judged],
    proposals: Proposals,
    dirt_code: Floats | None,
    card: ModelCard,
    size_px: tuple[int, int],
    reviewed: SpotClassifier | None,
) -> tuple[list[tuple[Finding, Signature]], list[Dismissal]]:
    """The findings, most confident first, and those that a review taught it to dismiss."""
    found, dismissed = [], []

    def add(
        label: str, confidence: float, outline_px: Floats | None, box_px: Floats, code: Floats
    ) -> None:
        if confidence >= card.threshold(label):
            x0, y0, x1, y1 = box_px.clip(0, size_px * 2).tolist()
            outline = None
            if outline_px is not None:
                points = outline_px.clip(0, size_px).astype(float).round(1).tolist()
                outline = tuple((x, y) for x, y in points)
            finding = Finding(label, confidence, x0, y0, x1, y1, card.name, outline)
            signature = Signature.of(code[:_SIGNATURE_LENGTH])
            if kept := as_reviewed(finding, signature, reviewed):
                found.append((kept, signature))
            else:
                dismissed.append(Dismissal(finding, signature))

    finer, leaks = [*proposals.unjudged, *(each.region for each in judged)], [*proposals.leaks]
    groups = grouped(judged, proposals.unjudged, card.architecture["labels"][1:], max(size_px))
    for group in sorted(groups, key=lambda each: -each.best.confidence):
        label, best = group.label, group.best
        touched = [x for x in leaks if label == OIL and not gap_px(x.outline_px, group.hull_px)]
        leaks = [each for each in leaks if not touched or each is not touched[0]]
        spot = next((x.region.outline_px for x in group.members if x.is_traced), None)
        if label == OIL and spot is not None and is_spot(label, group.hull_px, size_px):
            outline_px, margin_px = union([spot]), _LEAK_MARGIN_SHARE * max(size_px)
            box_px = np.hstack([spot.min(axis=0) - margin_px, spot.max(axis=0) + margin_px])
        elif touched:
            outline_px, box_px = union([touched[0].outline_px]), touched[0].box_px
        else:
            outline_px = (
                union([best.region.outline_px])
                if best.is_traced and label == SMALL_BY_NATURE
                else group.outline_px(finer)
            )
            box_px = _box_px(outline_px, min(each.region.pixel_px for each in group.members))
        if label in STRUCTURAL and _is_sliver(outline_px, size_px):
            label = UNUSUAL
        add(label, best.confidence, outline_px, box_px, best.code)
    if (dirt := proposals.dirt) and dirt_code is not None:
        # It has no outline, as that would be the blade's and would pass for a size.
        add(DIRT, float(dirt.probabilities[1]), None, dirt.box_px, dirt_code)
    return sorted(found, key=lambda each: -each[0].confidence), dismissed


def _is_sliver(outline_px: Floats, size_px: tuple[int, int]) -> bool:
    """So little of it is in the frame that it could be the end of any kind of damage."""
    start, end, long_px = outline_px.min(axis=0), outline_px.max(axis=0), max(size_px)
    is_cut = min(*start, *(size_px - end)) < _BORDER_SHARE * long_px
    return bool(is_cut and (end - start).max() < _SLIVER_SHARE * long_px)


def _box_px(outline_px: Floats, pixel_px: float) -> Floats:
    start, end = outline_px.min(axis=0), outline_px.max(axis=0)
    sides = (end - start) / pixel_px
    margin = _SPECK_MARGIN_PX * (sides.max() < _LEAST_BOX_PX)
    margins_px = np.maximum((_LEAST_BOX_PX - sides) / 2, margin) * pixel_px
    return np.hstack([start - margins_px, end + margins_px])
