"""One finding per defect, from overlapping tiles and the whole frame.

Boxes that one tile tells apart are never joined, which keeps neighbouring pits separate.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.boxes import Boxes, Detections, areas, intersections, ious
from bladeray.inspection.tiling import Tiles

_MOSTLY = 0.5
_PEER_RATIO = 0.25
"""A box this much less confident than another is noise, and may not reshape it."""
_EDGE_SHARE = 0.015
"""A box that ends this near to a tile's edge was cut by it."""

_Piece = tuple[int, int]
"""A tile's number, and a row of its detections."""


def merge_tiles(found: Sequence[Detections], tiles_px: Tiles) -> Detections:
    """Join what the tiles saw of the same defects. Boxes are in the photo's pixels."""
    cut = [_cut_sides(each.boxes_px, tile) for each, tile in zip(found, tiles_px, strict=True)]
    groups = {(t, row): [(t, row)] for t, each in enumerate(found) for row in range(len(each))}
    for _, first, second in sorted(_links(found, tiles_px, cut), reverse=True):
        if {t for t, _ in groups[first]}.isdisjoint(t for t, _ in groups[second]):
            joined = groups[first] + groups[second]
            groups.update(dict.fromkeys(joined, joined))

    boxes, confidences, class_ids = [], [], []
    for pieces in (group for piece, group in groups.items() if piece == group[0]):
        pieces = sorted(pieces, key=lambda piece: -found[piece[0]].confidences[piece[1]])
        # Of several whole views of a defect, the most confident is better than their union.
        spare = [(t, row) for t, row in pieces if not cut[t][row].any()][1:]
        parts = [found[t].boxes_px[row] for t, row in pieces if (t, row) not in spare]
        boxes.append(_union(np.array(parts)))
        t, row = pieces[0]
        confidences.append(found[t].confidences[row])
        class_ids.append(found[t].class_ids[row])
    return Detections(
        np.array(boxes, np.float32).reshape(-1, 4),
        np.array(confidences, np.float32),
        np.array(class_ids, np.int64),
    )


def without_renamed(found: Detections, catch_all_id: int) -> Detections:
    """Drop the catch-all class's boxes that another class names more exactly."""
    vague = found.class_ids == catch_all_id
    named = (ious(found.boxes_px, found.boxes_px[~vague]) >= _MOSTLY).any(axis=1)
    return found[~(vague & named)]


def merge_frame(frame: Detections, close_up: Detections, side_px: int) -> Detections:
    """Tiles are trusted for small defects, and the whole frame for those that fill a tile."""
    boxes = np.vstack([frame.boxes_px, close_up.boxes_px])
    confidences = np.concatenate([frame.confidences, close_up.confidences])
    kept = np.ones(len(boxes), bool)
    related = _overlap_shares(frame.boxes_px, close_up.boxes_px) >= _MOSTLY
    related &= frame.class_ids[:, None] == close_up.class_ids
    for row in np.argsort(-frame.confidences, kind="stable"):
        others = np.flatnonzero(related[row]) + len(frame)
        peers = others[confidences[others] >= _PEER_RATIO * confidences[row]]
        if not len(peers):
            kept[others] = False
            continue
        best = peers[confidences[peers].argmax()]
        large = (boxes[row, 2:] - boxes[row, :2]).max() > _MOSTLY * side_px
        credible = confidences[row] >= _PEER_RATIO * confidences[best]
        confidences[[row, best]] = confidences[[row, best]].max()
        if large and credible and kept[peers].any():
            boxes[row] = _union(boxes[[row, *peers]])
            kept[others] = False
        else:
            kept[row] = False
    class_ids = np.concatenate([frame.class_ids, close_up.class_ids])
    return Detections(boxes, confidences, class_ids)[kept]


def _links(
    found: Sequence[Detections], tiles_px: Tiles, cut: Sequence[NDArray[np.bool_]]
) -> Iterator[tuple[float, _Piece, _Piece]]:
    """Pairs of boxes in overlapping tiles that may be one defect, each with its strength."""
    busy = np.flatnonzero([len(each) for each in found])
    tiles = tiles_px.astype(np.float32)
    for a, b in busy[np.argwhere(np.triu(intersections(tiles[busy], tiles[busy]), 1))].tolist():
        first, second = found[a], found[b]
        shares = _overlap_shares(first.boxes_px, second.boxes_px)
        # The pieces of a slanting crack share only a corner, but each runs off into the other tile.
        reaches_further = (tiles[b] - tiles[a]) * [-1, -1, 1, 1]
        leaves_a = (cut[a] & (reaches_further > 0)).any(axis=1)
        leaves_b = (cut[b] & (reaches_further < 0)).any(axis=1)
        same = (shares >= _MOSTLY) | ((shares > 0) & np.outer(leaves_a, leaves_b))
        ratios = first.confidences[:, None] / second.confidences
        same &= np.minimum(ratios, 1 / ratios) >= _PEER_RATIO
        same &= first.class_ids[:, None] == second.class_ids
        strengths = shares + ious(first.boxes_px, second.boxes_px)
        for i, j in np.argwhere(same).tolist():
            yield float(strengths[i, j]), (a, i), (b, j)


def _cut_sides(boxes_px: Boxes, tile_px: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.abs(boxes_px - tile_px) <= _EDGE_SHARE * (tile_px[2:] - tile_px[:2]).max()


def _overlap_shares(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """The share of the smaller box that lies inside the other."""
    smaller = np.minimum(areas(first)[:, None], areas(second))
    return intersections(first, second) / smaller.clip(min=1e-9)


def _union(boxes: Boxes) -> Boxes:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
