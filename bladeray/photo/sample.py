"""A photo that is known to be sound. A model that fails on it is at fault itself."""

import cv2
import numpy as np


def sample_jpeg() -> bytes:
    ramp = np.indices((480, 640)).sum(axis=0).astype(np.uint8)
    return cv2.imencode(".jpg", ramp)[1].tobytes()
