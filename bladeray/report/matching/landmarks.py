"""The marks on a blade that another photo of it will show too: SIFT keypoints, on it only."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.result import Inspection
from bladeray.photo.decode import Pixels
from bladeray.report.matching.surface import Mask, blade_mask

Floats = NDArray[np.float32]

_BLADE_AREA_PX = 64_000
"""The blade is reduced to this, which bounds the cost."""
_CLOSE_UP_PX = 80
_MOST_ON_BLADE, _MOST_IN_CLOSE_UP, _MOST_CLOSE_UPS = 320, 24, 6
_NOISE_LEVELS = 1.5
_BACKGROUND_PX = 5.0
_SIFT = {"contrastThreshold": 0.03, "edgeThreshold": 20, "sigma": 1.2}
"""It keeps fainter, longer and finer marks than by default, as paint has few others."""
_LEVELS = 15
_MOST_UNPACKED = 64
"""Photos whose descriptors are kept unpacked, at eight times the size."""
_RECORD = np.dtype(
    [("x", "<f4"), ("y", "<f4"), ("size", "<f2"), ("turn", "<f2"), ("look", "u1", 64)]
)
"""As surveys store it. The descriptor has four bits for each of its 128 values."""


@dataclass(frozen=True, eq=False)
class Landmarks:
    packed: bytes = b""

    @classmethod
    def of(cls, pixels: Pixels, inspection: Inspection) -> Self:
        """`pixels` is the whole photo, at any scale."""
        mask = blade_mask(pixels, inspection)
        if not mask.any():
            return cls()
        size_px = np.array([inspection.width_px, inspection.height_px])
        cell_px, finest_px = size_px / mask.shape[::-1], size_px[0] / pixels.shape[1]
        # Turned upright, a slanting blade leaves little background to search.
        borders, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        centre, sides, turn_deg = cv2.minAreaRect(np.vstack(borders))
        centre_px, sides_px = np.add(centre, 0.5) * cell_px, np.add(sides, 1) * cell_px.mean()
        step_px = max(float(np.sqrt(sides_px.prod() / _BLADE_AREA_PX)), finest_px)
        windows = [(centre_px, sides_px, turn_deg, step_px, _MOST_ON_BLADE)]
        for finding in inspection.findings:
            low, high = np.reshape(finding.box_px, (2, 2))
            side_px = max(2 * (high - low).max(), size_px.min() / 12)
            close_px = max(side_px / _CLOSE_UP_PX, finest_px)
            if 1.5 * close_px < step_px and len(windows) <= _MOST_CLOSE_UPS:
                square_px = np.full(2, side_px)
                windows.append(((low + high) / 2, square_px, 0, close_px, _MOST_IN_CLOSE_UP))
        return cls(b"".join(_find(pixels, mask, size_px, *each).tobytes() for each in windows))

    def __len__(self) -> int:
        return len(self._records)

    @cached_property
    def points_px(self) -> NDArray[np.complex64]:
        """Each as x + iy."""
        return (self._records["x"] + 1j * self._records["y"]).astype(np.complex64)

    @cached_property
    def arrows_px(self) -> NDArray[np.complex64]:
        """Each one's size and direction."""
        size_px, turn = (self._records[name].astype(np.float32) for name in ("size", "turn"))
        return (size_px * np.exp(1j * turn)).astype(np.complex64)

    @property
    def descriptors(self) -> Floats:
        """Rows of unit length."""
        return _descriptors(self)

    @property
    def _records(self) -> np.ndarray:
        return np.frombuffer(self.packed, _RECORD)


@lru_cache(_MOST_UNPACKED)
def _descriptors(landmarks: Landmarks) -> Floats:
    looks = landmarks._records["look"]
    rows = np.hstack([looks >> 4, looks & 15]).astype(np.float32)
    return np.asarray(
        rows / np.sqrt(np.einsum("ij,ij->i", rows, rows).clip(1))[:, None], np.float32
    )


def _find(
    pixels: Pixels,
    mask: Mask,
    size_px: np.ndarray,
    centre_px: np.ndarray,
    sides_px: np.ndarray,
    turn_deg: float,
    step_px: float,
    most: int,
) -> np.ndarray:
    """The strongest in a turned rectangle of the photo, sampled every `step_px`."""
    width, height = np.ceil(sides_px / step_px).astype(int).clip(16).tolist()
    axis = step_px * np.exp(1j * np.radians(turn_deg))
    origin = complex(*centre_px) - axis * complex(width - 1, height - 1) / 2

    def sampled(image: np.ndarray, fineness: int) -> np.ndarray:
        step, first = axis / fineness, origin - axis * (1 + 1j) * (1 - 1 / fineness) / 2
        to_photo = [[step.real, -step.imag, first.real], [step.imag, step.real, first.imag]]
        to_image = to_photo * (image.shape[1::-1] / size_px)[:, None] - [0, 0, 0.5]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        shape = (width * fineness, height * fineness)
        return cv2.warpAffine(image, to_image, shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    fineness = int(np.clip(round(step_px * pixels.shape[1] / size_px[0] / 1.3), 1, 3))
    fine = cv2.cvtColor(sampled(pixels, fineness), cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)
    on_blade = (sampled(np.pad(mask[1:-1, 1:-1] * 255, 1), 1) > 127).astype(np.uint8)
    sift = cv2.SIFT.create(most, enable_precise_upscale=True, **_SIFT)  # type: ignore[call-overload]
    keypoints, descriptors = sift.detectAndCompute(_levelled(grey, on_blade), on_blade)
    order = np.argsort([-each.response for each in keypoints], kind="stable")[:most]
    records = np.zeros(len(order), _RECORD)
    if len(order):
        x, y, size, angle_deg = np.array([(*e.pt, e.size, e.angle) for e in keypoints])[order].T
        points_px = origin + axis * (x + 1j * y)
        records["x"], records["y"] = points_px.real, points_px.imag
        records["size"], records["turn"] = size * step_px, np.radians(angle_deg + turn_deg)
        # The square root keeps a few strong gradients from deciding a match (RootSIFT).
        roots = np.sqrt(descriptors[order] / descriptors[order].max(axis=1, keepdims=True).clip(1))
        levels = (roots * _LEVELS).round().astype(np.uint8)
        records["look"] = levels[:, :64] << 4 | levels[:, 64:]
    return records


def _levelled(grey: np.ndarray, on_blade: Mask) -> Pixels:
    """Detail at an even contrast, so that faint streaks count beside bold damage, in any light."""

    def blurred(plane: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(plane, (0, 0), _BACKGROUND_PX)

    weight = on_blade.astype(np.float32)
    cover = blurred(weight) + 1e-4
    detail = (grey - blurred(grey * weight) / cover) * weight
    detail /= np.sqrt(blurred(detail * detail) / cover + _NOISE_LEVELS**2)
    return (128 + 48 * detail).clip(0, 255).astype(np.uint8)
