"""A photo as another flight might have taken it, as far as one photo can give that."""

import cv2
import numpy as np

from bladeray.photo.decode import Pixels

_MOST_TURN_DEG = 15


def altered(pixels: Pixels, random: np.random.Generator) -> tuple[Pixels, np.ndarray]:
    """Cropped, turned, tilted, rescaled and relit, and the homography from the photo to it."""
    size = np.array(pixels.shape[1::-1])
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * size / 2
    turn = np.radians(random.uniform(-_MOST_TURN_DEG, _MOST_TURN_DEG))
    window = corners * random.uniform(0.96, 1.04, (4, 2))
    window = window @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    # The largest such window within the photo, less a little, anywhere that it fits.
    share = (size / np.ptp(window, axis=0)).min() * random.uniform(0.85, 0.99)
    window *= share
    window += random.uniform(-window.min(axis=0), size - 1 - window.max(axis=0))
    out = (size * share * random.uniform(0.7, 1.3)).round().astype(int)
    target = (corners / size + 0.5) * out
    homography = cv2.getPerspectiveTransform(window.astype(np.float32), target.astype(np.float32))
    copy = cv2.warpPerspective(pixels, homography, out.tolist(), flags=cv2.INTER_LINEAR)

    levels = (np.arange(256)[:, None] / 255) ** random.uniform(0.8, 1.25)
    levels = 255 * levels * random.uniform(0.8, 1.15) * random.uniform(0.95, 1.05, 3)
    copy = cv2.LUT(copy, levels.clip(0, 255).astype(np.uint8)[None])
    shade = cv2.resize(random.uniform(205, 255, (3, 3)).astype(np.uint8), out.tolist())
    copy = cv2.multiply(copy, cv2.merge([shade] * 3), scale=1 / 235)
    grain = np.resize(random.normal(0, 2, 100_003).round().astype(np.int8), copy.shape)
    return np.asarray(cv2.add(copy, grain, dtype=cv2.CV_8U), np.uint8), homography
