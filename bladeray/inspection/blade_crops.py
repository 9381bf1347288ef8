"""The first two steps of the scn pipeline: find the blades, and embed a crop of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bladeray.inspection.boxes import Boxes, areas, intersections
from bladeray.inspection.inspector import Prepared
from bladeray.inspection.network_io import boxes_in_photo, decode_predictions, fit_to_input
from bladeray.inspection.runtime import Device, compile_network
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
_NESTED_SHARE = 0.8
# Stains gather at the tip, which is where a box is most often a little short.
_MARGIN = 0.1


@dataclass(slots=True)
class Frame(Prepared):
    localizer_input: Pixels


class Localizer:
    def __init__(self, saved: SavedModel, device: Device, threads: int | None) -> None:
        def build() -> "nn.Module":
            from bladeray.models.detector import load_detector
            from bladeray.models.embedder import FromPixels

            return FromPixels(load_detector(saved))

        self._view = saved.card.view
        self._confidence = min(saved.card.thresholds.values(), default=DEFAULT_THRESHOLD)
        self._network = compile_network(
            build, [_blank(self._view.input_px)], device, threads, f"blades {saved.fingerprint}"
        )

    def prepare(self, photo: Photo) -> Frame:
        return Frame(photo, fit_to_input(photo.pixels(FRAME_PX), self._view))

    def locate(self, frames: Sequence[Frame]) -> list[Boxes]:
        """Each frame's blades in the photo's own pixels, most confident first."""
        (predictions,) = self._network(np.stack([frame.localizer_input for frame in frames]))
        located = []
        for frame, prediction in zip(frames, predictions, strict=True):
            found = decode_predictions(prediction, FIRST_BLADE_LENIENCY * self._confidence)
            found = found[_hold_an_edge(frame.localizer_input, found.boxes_px)]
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

        self._crop_px = crop_px
        self._network = compile_network(
            build, [_blank(crop_px)], device, threads, f"embedder {backbone.sha256}", int8=int8
        )

    def crops(self, photo: Photo, blades_px: Boxes) -> list[Pixels]:
        """Each blade with its margin, stretched to the embedder's square."""
        image = Image.fromarray(photo.pixels(FRAME_PX))
        size = np.array([photo.width_px, photo.height_px] * 2)
        windows = crop_windows(blades_px, photo.width_px, photo.height_px) / size
        return [
            np.asarray(image.resize((self._crop_px,) * 2, Image.Resampling.BICUBIC, tuple(window)))
            for window in (windows * (image.size * 2)).tolist()
        ]

    def embed(self, crops: Sequence[Pixels]) -> NDArray[np.float32]:
        return self._network(np.stack(crops))[0]


def distinct_blades(boxes: Boxes) -> Boxes:
    """Drop slivers, and boxes that lie within a more confident one: part of the same blade."""
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 1]
    nested = intersections(boxes, boxes) >= _NESTED_SHARE * areas(boxes)[:, None]
    return boxes[~np.tril(nested, -1).any(axis=1)][:_MOST_BLADES]


def crop_windows(blades_px: Boxes, width_px: int, height_px: int) -> Boxes:
    margins = _MARGIN * (blades_px[:, 2:] - blades_px[:, :2])
    size = np.array([width_px, height_px] * 2, np.float32)
    return (blades_px + np.hstack([-margins, margins])).clip(0, size)


def whole_frame(photo: Photo) -> Boxes:
    """The box of a file that is a crop already."""
    return np.array([[0, 0, photo.width_px, photo.height_px]], np.float32)


def _hold_an_edge(square: Pixels, boxes: Boxes) -> NDArray[np.bool_]:
    """The localizer takes a clear sky for a blade that fills the frame. Sky has no edges."""
    edges = cv2.Canny(square, _FAINTEST_EDGE, _FAINTEST_EDGE)
    windows = crop_windows(boxes, len(square), len(square)).round().astype(int)
    return np.array([edges[y0:y1, x0:x1].any() for x0, y0, x1, y1 in windows], bool)


def _blank(side_px: int) -> Pixels:
    return np.zeros((1, side_px, side_px, 3), np.uint8)
