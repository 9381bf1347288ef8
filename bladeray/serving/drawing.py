"""A photo with its findings drawn on it."""

import cv2
import numpy as np
import simplejpeg

from bladeray.inspection.result import Inspection
from bladeray.photo.decode import Photo, Pixels
from bladeray.report.outlines import standing_off

_MARK_RGB, _DARK_RGB = (255, 230, 0), (0, 0, 0)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def drawn_jpeg(photo: Photo, inspection: Inspection) -> bytes:
    """Upright and at full size, so that the findings' pixels apply to it."""
    pixels = photo.pixels().copy()
    line_px = max(2, round(max(photo.width_px, photo.height_px) / 500))
    scale, weight = line_px / 4, max(1, line_px // 2)

    def write(text: str, left: int, bottom: int) -> None:
        (width, height), descent = cv2.getTextSize(text, _FONT, scale, weight)
        left = max(0, min(left, photo.width_px - width))
        bottom = max(bottom, height + descent)
        corners = (left, bottom - height - descent), (left + width, bottom)
        cv2.rectangle(pixels, *corners, _MARK_RGB, cv2.FILLED)
        cv2.putText(pixels, text, (left, bottom - descent), _FONT, scale, _DARK_RGB, weight)

    for finding in sorted(inspection.findings, key=lambda each: each.confidence):
        x0, y0, x1, y1 = map(round, finding.box_px)
        corners = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], np.int32)
        if finding.outline_px:
            corners = np.round(standing_off(finding.outline_px, 2 * line_px)).astype(np.int32)
        # The dark edge makes the line show on any paint.
        for colour, width_px in ((_DARK_RGB, 2 * line_px), (_MARK_RGB, line_px)):
            cv2.polylines(pixels, [corners], True, colour, width_px, cv2.LINE_AA)
        x0, y0 = corners[corners[:, 1].argmin()].tolist()
        write(f"{finding.label} {finding.confidence:.2f}", x0, y0)
    if inspection.status == "no_blade":
        write("No blade found: nothing was inspected", 0, 0)
    return _encoded(pixels)


def upright_jpeg(photo: Photo) -> bytes:
    """The same with nothing drawn, for a browser that cannot show the file itself."""
    return _encoded(np.ascontiguousarray(photo.pixels()))


def _encoded(pixels: Pixels) -> bytes:
    return simplejpeg.encode_jpeg(pixels, quality=90, colorsubsampling="420")
