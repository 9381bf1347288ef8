"""Whether a defect's own marks show in a photo in which the model did not report it."""

from functools import lru_cache

import cv2
import numpy as np
import simplejpeg

from bladeray.comparison.search import Look
from bladeray.report.matching.registration import Points, as_xy

_MOST_DECODED = 64
_MOST_CELLS = 48
_MARGIN_CELLS = 2
_LEAST_CORRELATION = 0.7
_LEAST_CONTRAST_LEFT = 0.45


def marks_remain(look: Look) -> bool:
    """Judged within its outline, in the small pictures that the surveys keep of the two photos."""
    if look.place.registration.identical:
        return True
    ours, theirs = look.view.photo, look.photo
    if not (ours.evidence.overview_jpeg and theirs.evidence.overview_jpeg):
        return False
    first, second = _grey(ours.evidence.overview_jpeg), _grey(theirs.evidence.overview_jpeg)
    outline_px, scale = look.view.region.points_px, first.shape[1] / ours.size_px[0]
    low_px, sides_px = as_xy(outline_px).min(axis=0), np.ptp(as_xy(outline_px), axis=0)
    cell_px = max(1 / scale, sides_px.max() / _MOST_CELLS)
    shift = 1 + int(look.place.slip_px / abs(look.place.warp.turn) / cell_px)
    border = _MARGIN_CELLS + shift
    columns, rows = (np.arange(side / cell_px + 2 * border + 1) - border for side in sides_px)
    grid_px = complex(*low_px) + cell_px * (columns + 1j * rows[:, None])
    inner = (slice(shift, -shift),) * 2
    before = _sampled(first, grid_px[inner] * scale)
    after = _sampled(second, look.place.warp(grid_px) * second.shape[1] / theirs.size_px[0])

    mask = np.zeros(before.shape, np.uint8)
    corners = as_xy((outline_px - grid_px[inner][0, 0]) / cell_px).round().astype(np.int32)
    cv2.fillPoly(mask, [corners], (1,))
    cv2.polylines(mask, [corners], True, (1,), 2 * _MARGIN_CELLS)
    scores = cv2.matchTemplate(after, before, cv2.TM_CCOEFF_NORMED, mask=mask)
    # Flat paint correlates by rounding alone, and can score anything.
    scores[~(np.abs(scores) <= 1.001)] = 0
    y, x = divmod(int(scores.argmax()), scores.shape[1])
    # A patched crack can leave a faint trace of the same shape.
    there = after[y:, x:][: len(before), : len(before.T)]
    contrasts = [each[mask > 0].std() / (each[mask > 0].mean() + 1) for each in (before, there)]
    return bool(
        scores.max() >= _LEAST_CORRELATION and contrasts[1] >= _LEAST_CONTRAST_LEFT * contrasts[0]
    )


@lru_cache(_MOST_DECODED)
def _grey(jpeg: bytes) -> np.ndarray:
    return np.asarray(simplejpeg.decode_jpeg(jpeg, "GRAY")[..., 0])


def _sampled(grey: np.ndarray, points: Points) -> np.ndarray:
    x, y = (np.asarray(each - 0.5, np.float32) for each in (points.real, points.imag))
    levels = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return cv2.GaussianBlur(levels.astype(np.float32), (0, 0), 0.8)
