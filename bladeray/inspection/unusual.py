"""From patch scores to `unusual` findings, and every finding's signature."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from bladeray.errors import BladerayError
from bladeray.inspection.boxes import Boxes, Detections, areas, intersections
from bladeray.inspection.merging import merge_frame, merge_tiles
from bladeray.inspection.patches import (
    Patches,
    closest_view,
    confidence_of,
    heat_around,
    score_of,
)
from bladeray.inspection.result import UNUSUAL, Finding, Inspection, Signature
from bladeray.models.folder import SavedModel, read_model
from bladeray.models.scn import NO_DEFECT
from bladeray.models.spot_classifier import SpotClassifier

MOST_SPOTS = 3
"""That stay `unusual` in one photo."""
THRESHOLD = 0.5
_MOST_CANDIDATES = 20
"""More than are reported, so that spots which the classifier dismisses crowd out no others."""
_JOINING_DIP = 0.7
"""Between two pieces of one spot, the score may fall this far below the threshold."""
_CORE_SHARE = 0.3
"""A token sees its neighbours, so a strong spot has a halo. Its box holds only the core."""
_HALO_PATCHES = 1.5
_ACCOUNTED_SHARE = 0.6
_LARGEST_ACCOUNTING_RATIO = 25
"""A box this many times a spot's area is about something else, as dirt along a whole blade is."""
_NEVER_ACCOUNTS = "dirt"


class SpotFinder:
    """Completes the inspections of a detector whose card `seeks_unusual`."""

    def __init__(self, saved: SavedModel) -> None:
        self._card = card = saved.card
        assert card.bank
        self.bank = read_model(card.bank)
        if self.bank.card.kind != "blade-bank" or self.bank.card.backbone != card.backbone:
            raise BladerayError(
                f"{card.bank} is not a bank for the backbone of {card.name}: "
                'name another in its model.json, or set "bank": null'
            )
        self._threshold = card.thresholds.get(UNUSUAL, THRESHOLD)
        self._classifier = SpotClassifier.unpacked(saved) if card.classifier else None

    def completed(self, inspection: Inspection, views: Sequence[Patches]) -> Inspection:
        """`views` are the whole frame's and then each tile's."""
        spots = _merged_spots(views, self._threshold)
        boxed = [each.box_px for each in inspection.findings if each.label != _NEVER_ACCOUNTS]
        boxes_px = np.array(boxed, np.float32).reshape(-1, 4)
        candidates = [
            Finding(UNUSUAL, confidence, x0, y0, x1, y1, self._card.name)
            for confidence, (x0, y0, x1, y1) in zip(
                spots.confidences.tolist(), spots.boxes_px.tolist(), strict=True
            )
            if not _is_accounted_for(np.array([x0, y0, x1, y1], np.float32), boxes_px, views)
        ]
        findings: list[Finding] = []
        signatures = []
        for found in [*inspection.findings, *candidates[:_MOST_CANDIDATES]]:
            box_px = np.array(found.box_px, np.float32)
            signature = Signature.of(closest_view(views, box_px).pooled(box_px))
            finding = self._judged(found, signature)
            full = sum(each.label == UNUSUAL for each in findings) >= MOST_SPOTS
            if finding.label == NO_DEFECT or (finding.label == UNUSUAL and full):
                continue
            findings.append(finding)
            heat = heat_around(views, box_px) if found.label == UNUSUAL else None
            signatures.append(replace(signature, heat=heat))
        return replace(inspection, findings=tuple(findings), signatures=tuple(signatures))

    def _judged(self, finding: Finding, signature: Signature) -> Finding:
        classifier = self._classifier
        if classifier and finding.label in (UNUSUAL, *classifier.card.overruled_classes):
            label, chance = classifier.decide(signature.embedding)
            if label not in (None, finding.label):
                return replace(finding, label=label or "", confidence=chance)
        return finding


def spots_in(view: Patches, threshold: float = THRESHOLD) -> Detections:
    """Each connected region whose peak passes the threshold."""
    excess = view.scores - score_of(threshold)
    regions, _ = ndimage.label(excess > -_JOINING_DIP, np.ones((3, 3)))
    cells, peaks = [], []
    for region in np.unique(regions[excess >= 0]):
        inside = regions == region
        rows, columns = np.nonzero(inside & (excess >= _CORE_SHARE * excess[inside].max()))
        cells.append([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        peaks.append(view.scores[inside].max())
    boxes_px = view.boxes_px(np.array(cells, int).reshape(-1, 4))
    confidences = confidence_of(np.array(peaks, np.float32))
    return Detections(boxes_px, confidences, np.zeros(len(peaks), np.int64))


def _merged_spots(views: Sequence[Patches], threshold: float) -> Detections:
    """Strongest first."""
    spots, *in_tiles = (spots_in(view, threshold) for view in views)
    if in_tiles:
        tiles_px = np.array([view.view_px for view in views[1:]]).astype(np.int64)
        side_px = int((tiles_px[:, 2:] - tiles_px[:, :2]).max())
        spots = merge_frame(spots, merge_tiles(in_tiles, tiles_px), side_px)
    return spots[np.argsort(-spots.confidences, kind="stable")]


def _is_accounted_for(spot_px: Boxes, boxes_px: Boxes, views: Sequence[Patches]) -> bool:
    """Whether one of the detector's boxes already reports this spot."""
    halo_px = _HALO_PATCHES * closest_view(views, spot_px).patch_px
    shared = intersections(spot_px[None], boxes_px + np.hstack([-halo_px, halo_px]))[0]
    with_halo = areas(spot_px + np.hstack([-halo_px, halo_px]))
    comparable = areas(boxes_px) <= _LARGEST_ACCOUNTING_RATIO * with_halo
    return bool((comparable & (shared >= _ACCOUNTED_SHARE * areas(spot_px))).any())
