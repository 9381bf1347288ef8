"""The first two steps of the scn pipeline: find the blades, and embed a crop of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.boxes import Boxes, areas, intersections
from bladeray.inspection.inspector import Prepared
from bladeray.inspection.network import Square
from bladeray.inspection.network_io import boxes_in_photo
from bladeray.inspection.runtime.backend import Device, compile_network, imaging_for
from bladeray.inspection.runtime.square_network import compile_saved
from bladeray.models.card import DEFAULT_THRESHOLD, BackboneReference
from bladeray.models.folder import SavedModel
from bladeray.photo.decode import Photo, Pixels

if TYPE_CHECKING:
    from torch import nn

FRAME_PX = 640
"""Photos are decoded at the least scale whose short side has this many pixels."""

_MOST_BLADES = 6
# The threshold suits counting blades. A survey photo nearly always has one, so the best needs less.
FIRST_BLADE_LENIENCY = 0.6
_FAINTEST_EDGE = 32
"""As a Sobel gradient: a step of eight grey levels."""
_BAND_PX, _EDGE_REACH_PX = 16, 2
"""With one threshold, whether a pixel is an edge depends only on those within this reach."""
_NESTED_SHARE = 0.8
# Stains gather at the tip, which is where a box is most often a little short.
CROP_MARGIN = 0.1


@dataclass(slots=True)
class LocalizerFrame(Prepared):
    localizer_input: Square


class Localizer:
    def __init__(self, saved: SavedModel, device: Device, threads: int | None) -> None:
        self._view, self._imaging = saved.card.view, imaging_for(device)
        self._confidence = min(saved.card.thresholds.values(), default=DEFAULT_THRESHOLD)
        self._lowest = FIRST_BLADE_LENIENCY * self._confidence
        self._network = compile_saved(saved, device, threads, self._lowest)
        self.batch_size = self._network.batch_size

    def prepare(self, photo: Photo) -> LocalizerFrame:
        return LocalizerFrame(
            photo, self._imaging.fitted(self._imaging.image(photo, FRAME_PX), self._view)
        )

    def locate(self, frames: Sequence[LocalizerFrame]) -> list[Boxes]:
        """Each frame's blades in the photo's own pixels, most confident first."""
        squares = self._imaging.made([frame.localizer_input for frame in frames])
        lowest = np.full((len(frames), 1), self._lowest, np.float32)
        detections, _ = self._network.detect(squares, lowest)
        located = []
        arrays = self._imaging.arrays(squares)
        for frame, square, found in zip(frames, arrays, detections, strict=True):
            found = found[_hold_an_edge(square, found.boxes_px)]
            boxes = found.boxes_px[: max(1, (found.confidences >= self._confidence).sum())]
            size_px = frame.photo.width_px, frame.photo.height_px
            located.append(distinct_blades(boxes_in_photo(boxes, *size_px, self._view)))
        return located


class CropEmbedder:
    def __init__(
        self,
        backbone: BackboneReference,
        crop_px: int,
        device: Device,
        threads: int | None,
        *,
        int8: bool = False,
    ) -> None:
        def build() -> "nn.Module":
            from bladeray.models.embedder import Embedder, FromPixels

            return FromPixels(Embedder(backbone, crop_px))

        self._crop_px, self._imaging = crop_px, imaging_for(device)
        key = f"embedder {backbone.sha256}"
        self._network = compile_network(build, crop_px, device, threads, key, int8=int8)

    def squares(self, photo: Photo, blades_px: Boxes) -> list[Square]:
        """Each blade with its margin, stretched to the embedder's square."""
        image, size_px = self._imaging.image(photo, FRAME_PX), (photo.width_px, photo.height_px)
        windows = (
            crop_windows(blades_px, *size_px) / (size_px * 2) * np.tile(image.shape[:2][::-1], 2)
        )
        return [self._imaging.crop(image, window, self._crop_px) for window in windows.tolist()]

    def crops(self, photo: Photo, blades_px: Boxes) -> Sequence[Pixels]:
        """The same as arrays, whatever the device."""
        return self._imaging.arrays(self.squares(photo, blades_px))

    def embed(self, squares: Sequence[Square]) -> NDArray[np.float32]:
        return self._network(squares)[0]


def distinct_blades(boxes: Boxes) -> Boxes:
    """Drop slivers, and boxes that lie within a more confident one: part of the same blade."""
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 1]
    nested = intersections(boxes, boxes) >= _NESTED_SHARE * areas(boxes)[:, None]
    return boxes[~np.tril(nested, -1).any(axis=1)][:_MOST_BLADES]


def crop_windows(blades_px: Boxes, width_px: int, height_px: int) -> Boxes:
    margins = CROP_MARGIN * (blades_px[:, 2:] - blades_px[:, :2])
    size = np.array([width_px, height_px] * 2, np.float32)
    return (blades_px + np.hstack([-margins, margins])).clip(0, size)


def whole_frame(photo: Photo) -> Boxes:
    """The box of a file that is a crop already."""
    return np.array([[0, 0, photo.width_px, photo.height_px]], np.float32)


def _hold_an_edge(square: Pixels, boxes: Boxes) -> NDArray[np.bool_]:
    """The localizer takes a clear sky for a blade that fills the frame. Sky has no edges."""
    windows = crop_windows(boxes, len(square), len(square)).round().astype(int).tolist()
    return np.array([any(_edges_by_band(square, *each)) for each in windows], bool)


def _edges_by_band(square: Pixels, x0: int, y0: int, x1: int, y1: int) -> Iterator[bool]:
    """From the middle outwards, since a blade nearly always shows an edge in the first."""
    left = max(x0 - _EDGE_REACH_PX, 0)
    for y in sorted(range(y0, y1, _BAND_PX), key=lambda each: abs(2 * each - y0 - y1)):
        top, end = max(y - _EDGE_REACH_PX, 0), min(y + _BAND_PX, y1)
        band = square[top : end + _EDGE_REACH_PX, left : x1 + _EDGE_REACH_PX]
        edges = cv2.Canny(band, _FAINTEST_EDGE, _FAINTEST_EDGE)
        yield bool(edges[y - top : end - top, x0 - left : x1 - left].any())
