"""What a finding looks like, and whether two findings look like the same marks on a blade."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.photo.decode import Pixels
from bladeray.report.matching.surface import unlike_paint

PATCH_PX = 64
"""A patch is a square of grey levels around a finding, in which 0 stands for `not blade`."""
RECOGNISABLE = 0.78
"""The least similarity at which two telling appearances are taken for one defect."""

_TEMPLATE_PX, _SHIFT_PX = 36, 5
_WARPS = [
    complex(zoom * np.exp(1j * np.radians(turn_deg)))
    for turn_deg in range(-30, 31, 10)
    for zoom in (0.76, 0.87, 1, 1.15, 1.32)
]
_SQUEEZES = [(zoom, 0.12 * 1j**axis) for zoom in (0.9, 1, 1.1) for axis in range(4)]
_WORTH_REFINING = 0.45
_MOST_SAMENESS = 0.62
_SLIDE_PX = 9
_RINGS = 18
_NOISE_LEVELS = 1.2
_IN_NEIGHBOURING_PHOTOS = 48
"""So many findings' templates and windows are kept, at 0.8 MB for each."""

Plane = NDArray[np.float32]
Points = NDArray[np.complexfloating]


def make_patch(surroundings: Pixels, box_share: float) -> bytes:
    """Blank out the background, which slides behind the blade from one photo to the next.

    `surroundings` is PATCH_PX square, and the finding takes `box_share` of its side.
    """
    reach = max(3, round(PATCH_PX * box_share * 0.6))
    around = slice(PATCH_PX // 2 - reach, PATCH_PX // 2 + reach)
    unlike = unlike_paint(surroundings, surroundings[around, around])
    solid = cv2.morphologyEx(unlike.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    count, labelled = cv2.connectedComponents(solid)
    regions = np.asarray(labelled, np.intp)
    outside = np.zeros(count, np.uint8)
    outside[regions[[0, -1]]] = outside[regions[:, [0, -1]]] = 1
    outside[0] = 0
    background = cv2.dilate(outside[regions], np.ones((5, 5), np.uint8))
    grey = cv2.cvtColor(surroundings, cv2.COLOR_RGB2GRAY)
    return (np.maximum(grey, 1) * (1 - background)).astype(np.uint8).tobytes()


@dataclass(frozen=True)
class Appearance:
    patch: bytes

    def similarity(self, other: "Appearance") -> float:
        """The correlation of their marks, at the turn, zoom and shift that suit best: up to 1."""
        windows = _windows(other)
        coarse = (windows @ _coarse_templates(self).T).max(axis=0)
        if coarse.max() < _WORTH_REFINING:
            return float(coarse.max())
        squeezed = _squeezed_points(_WARPS[coarse.argmax()])
        return float(max(coarse.max(), (windows @ _templates(self._marks, squeezed).T).max()))

    @cached_property
    def spectrum(self) -> Plane:
        """Of unit length, and the same at any turn: a cheap way to choose what to compare."""
        side, centre = 2 * _RINGS, ((PATCH_PX - 1) / 2,) * 2
        rings = cv2.warpPolar(self._marks, (_RINGS, side), centre, _TEMPLATE_PX / 2, 0)
        waves = np.sqrt(np.abs(np.fft.rfft(rings, axis=0))[: _RINGS // 2] + 1e-6).ravel()
        waves -= waves.mean()
        return (waves / (np.linalg.norm(waves) + 1e-6)).astype(np.float32)

    @cached_property
    def telling(self) -> bool:
        """Whether it looks different when turned or slid. A dot or a line is like any other."""
        slides = _SLIDE_PX * np.exp(1j * np.linspace(0, np.pi, 24, endpoint=False))
        moved = _templates(self._marks, np.vstack([_offsets() + by for by in slides]))
        upright, turned = _templates(self._marks, np.vstack([_offsets(), _offsets() * 1j]))
        sameness = max((moved @ upright).max(), (_windows(self) @ turned).max())
        return bool(upright @ upright > 0.5 and sameness <= _MOST_SAMENESS)

    @cached_property
    def _marks(self) -> Plane:
        """Fine detail on the blade, levelled so that faint marks count beside bold ones."""
        grey = np.frombuffer(self.patch, np.uint8).reshape(PATCH_PX, PATCH_PX).astype(np.float32)
        on_blade = (grey > 0).astype(np.float32)
        fine, coarse = (_blur(grey, px) / (_blur(on_blade, px) + 1e-4) for px in (1.0, 2.5))
        detail = (fine - coarse) * on_blade
        detail = _without_long_lines(detail, on_blade)
        return detail / np.sqrt(_blur(detail**2, 3) + _NOISE_LEVELS**2)


def _without_long_lines(detail: Plane, on_blade: Plane) -> Plane:
    """Edges, shading and seams run the length of a blade, so they identify no place on it."""
    dy, dx = np.gradient(_blur(on_blade * 8 + detail.clip(-3, 3), 1))
    across_deg = np.degrees(np.angle(((dx + 1j * dy) ** 2).sum())) / 2
    turn = cv2.getRotationMatrix2D(((PATCH_PX - 1) / 2,) * 2, float(across_deg), 1)
    turned, inside = (cv2.warpAffine(each, turn, detail.shape) for each in (detail, on_blade))
    # A median leaves spots alone. It is taken by halves, since a blade's edges converge.
    lines = np.zeros_like(turned)
    for rows in (slice(PATCH_PX // 2), slice(PATCH_PX // 2, None)):
        lines[rows] = np.median(turned[rows], axis=0) * inside[rows]
    back = cv2.warpAffine(lines, turn, detail.shape, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
    return (detail - np.asarray(back, np.float32)) * on_blade


def _templates(marks: Plane, points: Points) -> Plane:
    """`points` holds a square of x + iy, from the patch's centre, for each template."""
    at = (points + (PATCH_PX - 1) / 2 * (1 + 1j)).astype(np.complex64)
    return _unit_rows(cv2.remap(marks, at.real.copy(), at.imag.copy(), cv2.INTER_LINEAR))


@lru_cache(_IN_NEIGHBOURING_PHOTOS)
def _coarse_templates(appearance: Appearance) -> Plane:
    return _templates(appearance._marks, _coarse_points())


@lru_cache(_IN_NEIGHBOURING_PHOTOS)
def _windows(appearance: Appearance) -> Plane:
    margin = (PATCH_PX - _TEMPLATE_PX) // 2 - _SHIFT_PX
    middle = appearance._marks[margin:-margin, margin:-margin]
    return _unit_rows(np.lib.stride_tricks.sliding_window_view(middle, (_TEMPLATE_PX,) * 2))


def _unit_rows(squares: np.ndarray) -> Plane:
    rows = squares.reshape(-1, _TEMPLATE_PX**2) * _disc()
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + np.float32(1e-6)
    return rows


def _blur(plane: Plane, sigma_px: float) -> Plane:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma_px), np.float32)


@cache
def _offsets() -> Points:
    steps = np.arange(_TEMPLATE_PX) - (_TEMPLATE_PX - 1) / 2
    return (steps + 1j * steps[:, None]).astype(np.complex64)


@cache
def _disc() -> Plane:
    return np.sqrt((1 - np.abs(_offsets() * 2 / _TEMPLATE_PX) ** 2).clip(0)).ravel()


@cache
def _coarse_points() -> Points:
    return np.vstack([_offsets() * warp for warp in _WARPS])


@cache
def _squeezed_points(warp: complex) -> Points:
    """A blade seen more obliquely is shortened in one direction."""
    turned = _offsets() * warp
    return np.vstack([turned * zoom + turned.conj() * by for zoom, by in _SQUEEZES])
