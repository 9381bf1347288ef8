"""From patch scores to `unusual` findings, and every finding's signature."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from bladeray.errors import BladerayError
from bladeray.inspection.boxes import Boxes, Detections, areas, intersections
from bladeray.inspection.detector.patches import (
    Patches,
    closest_view,
    confidence_of,
    heat_around,
    score_of,
)
from bladeray.inspection.merging import merge_frame, merge_tiles
from bladeray.inspection.result import UNUSUAL, Dismissal, Finding, Inspection, Signature
from bladeray.inspection.reviewed import STRONG_CONFIDENCE, as_reviewed
from bladeray.models.folder import SavedModel
from bladeray.models.scn.spot_classifier import SpotClassifier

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
_COVERED_SHARE = 0.6
_LARGEST_COVERING_RATIO = 25
"""A box this many times a spot's area is about something else."""
_WHOLE_BLADE_CLASS = re.compile("dirt|soil|contamina|dust", re.IGNORECASE)
"""Names for dirt, whose box says nothing of what else lies inside it."""
_BOLD, _DOUBTFUL = 0.9, 0.5


class SpotFinder:
    """Completes the inspections of a detector whose card `seeks_unusual`."""

    def __init__(self, saved: SavedModel) -> None:
        self._card = card = saved.card
        bank = saved.bank
        assert bank
        if bank.card.kind != "blade-bank" or bank.card.backbone != card.backbone:
            raise BladerayError(
                f"{card.bank} is not a bank for the backbone of {card.name}: "
                'name another in its model.json, or set "bank": null'
            )
        self._threshold = card.thresholds.get(UNUSUAL, THRESHOLD)
        self._classifier = SpotClassifier.unpacked(saved) if card.classifier else None

    def completed(self, inspection: Inspection, views: Sequence[Patches]) -> Inspection:
        """`views` are the whole frame's and then each tile's."""
        dismissed: list[Dismissal] = []

        def judge(finding: Finding) -> tuple[Finding, Signature] | None:
            signature = _signature(finding, views)
            if named := as_reviewed(finding, signature, self._classifier):
                return named, signature
            dismissed.append(Dismissal(finding, signature))
            return None

        kept = [*filter(None, map(judge, inspection.findings))]
        for spot in self._unexplained_spots(inspection.findings, [*dismissed], views):
            judged = judge(spot)
            full = sum(finding.label == UNUSUAL for finding, _ in kept) >= MOST_SPOTS
            if judged and not (full and judged[0].label == UNUSUAL):
                kept = [each for each in kept if not _replaces(spot, each[0], views)]
                kept.append(judged)
        findings, signatures = zip(*kept, strict=True) if kept else ((), ())
        return replace(
            inspection, findings=findings, signatures=signatures, dismissed=tuple(dismissed)
        )

    def _unexplained_spots(
        self, boxed: Sequence[Finding], dismissed: Sequence[Dismissal], views: Sequence[Patches]
    ) -> Iterator[Finding]:
        """A dismissed box hides no strong spot."""
        standing = [x for x in boxed if all(x is not y.finding for y in dismissed)]
        spots = _merged_spots(views, self._threshold)[:_MOST_CANDIDATES]
        for confidence, box in zip(spots.confidences.tolist(), spots.boxes_px, strict=True):
            x0, y0, x1, y1 = box.tolist()
            spot = Finding(UNUSUAL, confidence, x0, y0, x1, y1, self._card.name)
            others = standing if confidence >= STRONG_CONFIDENCE else boxed
            if all(_outweighs(spot, each) or not _covers(each, spot, views) for each in others):
                yield spot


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


def _signature(finding: Finding, views: Sequence[Patches]) -> Signature:
    box_px = _box(finding)
    heat = heat_around(views, box_px) if finding.label == UNUSUAL else None
    return Signature.of(closest_view(views, box_px).pooled(box_px), heat)


def _covers(first: Finding, second: Finding, views: Sequence[Patches]) -> bool:
    """Whether the second is no more than a part of the first."""
    if _WHOLE_BLADE_CLASS.search(first.label):
        return False
    outer_px, inner_px = _box(first), _box(second)
    halo_px = _HALO_PATCHES * np.tile(closest_view(views, inner_px).patch_px, 2) * [-1, -1, 1, 1]
    shared = intersections(inner_px[None], (outer_px + halo_px)[None]).item()
    comparable = areas(outer_px) <= _LARGEST_COVERING_RATIO * areas(inner_px + halo_px)
    return bool(comparable and shared >= _COVERED_SHARE * areas(inner_px))


def _outweighs(spot: Finding, boxed: Finding) -> bool:
    """A detector gives damage that it never learnt the nearest name it has, with doubt."""
    return spot.confidence >= _BOLD and boxed.confidence < _DOUBTFUL


def _replaces(spot: Finding, boxed: Finding, views: Sequence[Patches]) -> bool:
    return _outweighs(spot, boxed) and _covers(boxed, spot, views) and _covers(spot, boxed, views)


def _box(finding: Finding) -> Boxes:
    return np.array(finding.box_px, np.float32)
