"""The crop that shows a region to the ViT, and the embedding that is made of its tokens."""

import cv2
import numpy as np

from bladeray.inspection.cascade.regions import Floats, Region, filled

_MARGIN = 1.3
# In the pixels that the proposing network saw.
_CONTEXT_PX, _LARGEST_PX = 40, 320


def window_px(region: Region, size_px: tuple[int, int]) -> Floats:
    """A square round the region, or round its worst part if it is too long to be seen whole."""
    start, end = region.box_px.reshape(2, 2)
    side_px = _MARGIN * float((end - start).max()) + _CONTEXT_PX * region.pixel_px
    centre_px = (start + end) / 2
    if side_px > (largest_px := _LARGEST_PX * region.pixel_px):
        slack_px = ((end - start) - largest_px / _MARGIN).clip(min=0) / 2
        side_px, centre_px = (
            largest_px,
            region.peak_px.clip(centre_px - slack_px, centre_px + slack_px),
        )
    sides_px = np.minimum(side_px, size_px)
    corner_px = (centre_px - sides_px / 2).clip(0, size_px - sides_px)
    return np.hstack([corner_px, corner_px + sides_px]).astype(np.float32)


def embedding(class_token: Floats, patches: Floats, region: Region, window: Floats) -> Floats:
    """The class token, and the mean of the patches that lie on the region."""
    side = round(len(patches) ** 0.5)
    outline = (region.outline_px - window[:2]) / (window[2:] - window[:2]) * (4 * side)
    cover = filled(outline, (4 * side, 4 * side)).astype(np.float32) + 1e-4
    weights = cv2.resize(cover, (side, side), interpolation=cv2.INTER_AREA).ravel()
    # BLAS would wake threads that then spin on the networks' cores.
    return np.hstack([class_token, np.einsum("p,pc->c", weights / weights.sum(), patches)])
