"""A spot's heat map as a picture to lay over its crop."""

import cv2
import numpy as np

from bladeray.inspection.result import Heat

_LEVELS = (64, 128, 190, 255)
_BLUE_GREEN_RED_ALPHA = (
    (60, 40, 30, 70),
    (220, 200, 90, 0),
    (255, 255, 255, 200),
    (0, 90, 140, 165),
)
_COLOURS = np.stack([np.interp(range(256), _LEVELS, each) for each in _BLUE_GREEN_RED_ALPHA], 1)


def heat_png(heat: Heat) -> bytes:
    """Clear where the blade is ordinary, yellow at the threshold, and red well above it."""
    levels = cv2.resize(heat.levels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    return cv2.imencode(".png", _COLOURS[np.asarray(levels, np.uint8)].astype(np.uint8))[
        1
    ].tobytes()
