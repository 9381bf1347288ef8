"""Whether two photos show the same scene: keypoints fit a map between them, and detail agrees."""

from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

SIDE_PX = 256
"""Photos are stretched to this square, as many exports stretch them too."""

_KEYPOINTS = 256
# Haze and white paint are faint. The strongest points are kept, however weak they are.
_FAINTEST_KEYPOINT = 0.005
_NEXT_BEST_RATIO = 0.8
_FIT_PX = 2
_FEWEST_FITTING = 15
_ZOOMS, _MOST_STRETCH = (1 / 3, 3), 1.9
_COPY_AGREEMENT = 0.45
# A logo or a caption gives fitting keypoints too, but leaves the rest of the frame in discord.
_OVERLAP_AGREEMENT = 0.1
# Mirroring a patch reverses the rows of its SIFT descriptor and the turn of its angles.
_MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


class Texture(NamedTuple):
    points_px: NDArray[np.float32]
    descriptors: NDArray[np.uint8]
    detail: NDArray[np.uint8]
    """Packed bits: which pixels are brighter than their surroundings. Recolouring keeps them."""


def texture_of(grey: NDArray[np.uint8]) -> Texture:
    sift = cv2.SIFT.create(
        _KEYPOINTS, contrastThreshold=_FAINTEST_KEYPOINT, enable_precise_upscale=True
    )
    points, descriptors = sift.detectAndCompute(grey, None)
    fine, coarse = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma) for sigma in (1, 3))
    # SIFT keeps all points that tie, which in a regular pattern are thousands.
    return Texture(
        np.array([point.pt for point in points[:_KEYPOINTS]], np.float32).reshape(-1, 2),
        np.array(descriptors[:_KEYPOINTS] if points else [], np.uint8).reshape(-1, 128),
        np.packbits(fine > coarse + 0.01),
    )


def overlap(first: Texture, second: Texture) -> Literal["copy", "overlapping view"] | None:
    """A copy agrees all over. Between two shots, the blade moves against the ground."""
    if min(len(first.points_px), len(second.points_px)) < _FEWEST_FITTING:
        return None
    ours, theirs = _rooted(first.descriptors), _rooted(second.descriptors)
    agreement = 0.0
    for descriptors in (theirs, theirs[:, _MIRRORED]):
        here, there = _matches(ours @ descriptors.T)
        if (warp := _warp(first.points_px[here], second.points_px[there])) is not None:
            agreement = max(agreement, _agreement(first.detail, second.detail, warp))
    if agreement >= _COPY_AGREEMENT:
        return "copy"
    return "overlapping view" if agreement >= _OVERLAP_AGREEMENT else None


def _rooted(descriptors: NDArray[np.uint8]) -> NDArray[np.float32]:
    """RootSIFT, whose dot product is the similarity of two patches."""
    shares = descriptors.astype(np.float32)
    return np.sqrt(shares / shares.sum(axis=1, keepdims=True).clip(min=1))


def _matches(similarity: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Points that are each other's best match, and clearly so."""
    best = similarity.argmax(axis=1)
    here = np.flatnonzero(similarity.argmax(axis=0)[best] == np.arange(len(best)))
    there = best[here]
    distances = 1 - similarity[here, there]
    similarity[here, there] = 0
    clear = distances < _NEXT_BEST_RATIO * (1 - similarity[here].max(axis=1))
    return here[clear], there[clear]


def _warp(here: NDArray[np.float32], there: NDArray[np.float32]) -> NDArray[np.float64] | None:
    if len(here) < _FEWEST_FITTING:
        return None
    warp, fits = cv2.estimateAffine2D(here, there, ransacReprojThreshold=_FIT_PX, maxIters=300)
    if warp is None or not np.isfinite(warp).all():
        return None
    most, least = np.linalg.svd(warp[:, :2], compute_uv=False)
    plausible = _ZOOMS[0] <= least and most <= min(_ZOOMS[1], _MOST_STRETCH * least)
    places = np.unique(here[fits.ravel() > 0].round(), axis=0)
    return np.asarray(warp, np.float64) if plausible and len(places) >= _FEWEST_FITTING else None


def _agreement(
    first: NDArray[np.uint8], second: NDArray[np.uint8], warp: NDArray[np.float64]
) -> float:
    """The correlation of the two photos' detail, where both have pixels."""
    ours, theirs = (np.unpackbits(each).reshape(SIDE_PX, SIDE_PX) for each in (first, second))
    warped = cv2.warpAffine(ours + 1, warp, (SIDE_PX, SIDE_PX), flags=cv2.INTER_NEAREST)
    counts = np.bincount((2 * warped + theirs).ravel(), minlength=6)[2:].reshape(2, 2).astype(float)
    spread = np.sqrt(counts.sum(axis=0).prod() * counts.sum(axis=1).prod())
    return float(np.linalg.det(counts) / max(spread, 1))
