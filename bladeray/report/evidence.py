"""What the report needs from a photo's pixels, taken while the photo is decoded."""

from dataclasses import astuple, dataclass

import cv2
import msgpack
import numpy as np
import simplejpeg

from bladeray.inspection.result import Box, Inspection
from bladeray.photo.decode import Photo, Pixels
from bladeray.photo.quality import Quality, assess
from bladeray.report.appearance import PATCH_PX, make_patch
from bladeray.report.matching.landmarks import Landmarks

FORMAT_VERSION = 2

_CROP_PX, _OVERVIEW_PX, _NO_BLADE_OVERVIEW_PX = 400, 480, 240
_THUMBNAIL_PX = 96
"""A smaller photo has no marks worth seeking."""
_PATCH_BOXES = 2.5
_LEAST_CONTEXT_SHARE = 1 / 16


@dataclass(frozen=True, slots=True)
class CloseUp:
    jpeg: bytes
    window_px: Box
    """The part of the photo that the JPEG shows."""
    patch: bytes
    slant: float
    """How the marks lie in their box: 1 along the falling diagonal, -1 the rising, 0 neither."""


@dataclass(frozen=True, slots=True)
class Evidence:
    quality: Quality | None = None
    overview_jpeg: bytes | None = None
    close_ups: tuple[CloseUp, ...] = ()
    """One for each finding, in their order."""
    landmarks: Landmarks | None = None
    """None where no blade was seen, and in what release 0.1.0 stored."""


def collect(photo: Photo, inspection: Inspection) -> bytes:
    """Safe to call from several threads."""
    quality, landmarks, long_px = None, None, max(photo.width_px, photo.height_px)
    if inspection.status == "inspected":
        blades = inspection.blades_px or ((0, 0, photo.width_px, photo.height_px),)
        quality = assess(photo, max(blades, key=lambda box: (box[2] - box[0]) * (box[3] - box[1])))
        is_thumbnail = long_px < _THUMBNAIL_PX
        # From a smaller reduction, the outlines of different blades can match.
        landmarks = b"" if is_thumbnail else Landmarks.of(photo.best_pixels(), inspection).packed
    # A sound blade has its picture too, which shows next year what a defect's place was like.
    overview_px = _OVERVIEW_PX if quality else _NO_BLADE_OVERVIEW_PX
    overview = _jpeg(photo.best_pixels(overview_px / long_px), overview_px)
    close_ups = [astuple(_close_up(photo, each.box_px)) for each in inspection.all_findings]
    return msgpack.packb([quality and astuple(quality), overview, close_ups, landmarks])


def unpack(packed: bytes | None) -> Evidence:
    if not packed:
        return Evidence()
    quality, overview, close_ups, *later = msgpack.unpackb(packed, use_list=False)
    landmarks = later[0] if later else None  # Records of release 0.1.0 have none.
    return Evidence(
        quality and Quality(*quality),
        overview,
        tuple(CloseUp(*each) for each in close_ups),
        None if landmarks is None else Landmarks(landmarks),
    )


def _close_up(photo: Photo, box_px: Box) -> CloseUp:
    pixels = photo.best_pixels(_CROP_PX / max(box_px[2] - box_px[0], box_px[3] - box_px[1], 1))
    frame, scale = np.array(pixels.shape[1::-1]), pixels.shape[1] / photo.width_px
    low, high = np.reshape(box_px, (2, 2)) * scale
    centre, size = (low + high) / 2, np.maximum(high - low, 1)
    least = frame.min() * _LEAST_CONTEXT_SHARE

    height = max(size[1], size[0] * 3 / 4)
    height = max(height + min(height, 2 * least), 1.5 * least, 48)
    extent = np.minimum((height * 4 / 3, height), frame).astype(int)
    x0, y0 = np.clip(centre - extent / 2, 0, frame - extent).astype(int).tolist()
    x1, y1 = x0 + int(extent[0]), y0 + int(extent[1])
    jpeg = _jpeg(pixels[y0:y1, x0:x1], _CROP_PX)

    side = max(size.max() * _PATCH_BOXES, least)
    surroundings = _square(pixels, centre, side)
    return CloseUp(
        jpeg,
        (x0 / scale, y0 / scale, x1 / scale, y1 / scale),
        make_patch(surroundings, size.max() / side),
        _slant(surroundings, size / side),
    )


def _square(pixels: Pixels, centre: np.ndarray, side: float) -> Pixels:
    step = side / (2 * PATCH_PX)
    x0, y0 = centre - side / 2 + step / 2 - 0.5
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    to_photo = np.array([[step, 0, x0], [0, step, y0]])
    doubled = cv2.warpAffine(pixels, to_photo, (2 * PATCH_PX,) * 2, flags=flags)
    return np.asarray(cv2.resize(doubled, (PATCH_PX,) * 2, interpolation=cv2.INTER_AREA), np.uint8)


def _slant(surroundings: Pixels, box_shares: np.ndarray) -> float:
    """The correlation of x and y that the box's edges imply, as they run along the marks."""
    x0, y0 = (PATCH_PX * (1 - box_shares) / 2).astype(int)
    grey = cv2.GaussianBlur(surroundings[..., 1].astype(np.float32), (0, 0), 1)
    dy, dx = (each[y0 : PATCH_PX - y0, x0 : PATCH_PX - x0] for each in np.gradient(grey))
    return float(-(dx * dy).sum() / (np.sqrt((dx * dx).sum() * (dy * dy).sum()) + 1e-3))


def _jpeg(pixels: Pixels, longest_px: int) -> bytes:
    shrink = max(pixels.shape[:2]) / longest_px
    if shrink > 1:
        width, height = (max(1, round(side / shrink)) for side in pixels.shape[1::-1])
        # Sampling at twice the size and halving is ten times faster than averaging every pixel.
        if shrink > 1.5:
            pixels = np.asarray(cv2.resize(pixels, (2 * width, 2 * height)), np.uint8)
        pixels = np.asarray(cv2.resize(pixels, (width, height)), np.uint8)
    return simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), 80, colorsubsampling="420")
