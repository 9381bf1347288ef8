"""Find the blade, look at the whole frame and at tiles along the blade, and merge what is seen."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.blade_finder import BladeFinder
from bladeray.inspection.boxes import Detections, areas
from bladeray.inspection.detector.patches import Patches
from bladeray.inspection.detector.unusual import SpotFinder
from bladeray.inspection.imaging import Image, Imaging
from bladeray.inspection.inspector import Inspector, Prepared
from bladeray.inspection.merging import merge_frame, merge_tiles, without_renamed
from bladeray.inspection.network import Square
from bladeray.inspection.network_io import boxes_in_photo
from bladeray.inspection.result import Finding, Inspection, plain_boxes
from bladeray.inspection.runtime.backend import imaging_for, resolve_device, scan_kernel_name
from bladeray.inspection.runtime.square_network import compile_saved
from bladeray.inspection.tiling import Tiles, check_tile_px, place_tiles, tile_side_px
from bladeray.inspection.turbine_map import TurbineMap
from bladeray.models.card import View
from bladeray.models.folder import SavedModel
from bladeray.photo.decode import Photo

_FAINT_SHARE = 0.5
"""A tile's box at this share of the threshold is not reported alone, but can extend a finding."""
_USUAL_VIEWS_PER_PHOTO = 4
_NO_TILES = np.empty((0, 4), np.int64)

Tile = NDArray[np.int64]
Seen = tuple[Detections, Sequence[Any]]
"""One view's boxes in the photo, and the network's other outputs."""


@dataclass(slots=True)
class DetectorFrame(Prepared):
    detector_input: Square
    mask_input: Square | None
    tile_px: int | None
    close_up_image: Image | None
    """The decode that tiles are cut from, which is no finer than they need."""


class TilingInspector(Inspector[DetectorFrame]):
    """Chooses the views and merges their boxes. A subclass shows them to its network."""

    _imaging: Imaging
    _views_at_once: int

    def __init__(
        self, saved: SavedModel, device: str, threads: int | None, tile_px: int | None
    ) -> None:
        check_tile_px(tile_px)
        self._device = resolve_device(device)
        self.card = card = saved.card
        self._tile_px = 0 if card.traits.boxes_whole_blades else tile_px
        self._thresholds = np.array([card.threshold(name) for name in card.classes], np.float32)
        close_up = np.isin(card.classes, card.view.close_up_classes or card.classes)
        self._faintest = np.where(close_up, _FAINT_SHARE * self._thresholds, np.inf).clip(min=1e-6)
        self._lowest_score = float(min(self._thresholds.min(), self._faintest.min()))
        self._finder = BladeFinder(mask, self._device, threads) if (mask := saved.mask) else None

    def prepare(self, photo: Photo) -> DetectorFrame:
        view, imaging, close_up_image = self.card.view, self._imaging, None
        tile_px = tile_side_px((photo.width_px, photo.height_px), view, self._tile_px)
        if tile_px is not None:
            short_px = min(photo.width_px, photo.height_px)
            close_up_image = imaging.image(photo, short_px * view.input_px // tile_px)
        whole = self._whole_frame(photo, is_tiled=tile_px is not None)
        mask_input = self._finder.prepare(photo) if self._finder else None
        return DetectorFrame(photo, whole, mask_input, tile_px, close_up_image)

    def inspect_batch(self, batch: Sequence[DetectorFrame]) -> list[Inspection]:
        maps = self._map_turbines(batch)
        tiles = list(map(_tiles_of, batch, maps))
        views: list[tuple[DetectorFrame, Tile | None]] = []
        for frame, turbine, own_tiles in zip(batch, maps, tiles, strict=True):
            if turbine.blade.any():
                views += [(frame, None), *((frame, tile) for tile in own_tiles)]
        seen = self._look(views)
        inspections = []
        for frame, turbine, own_tiles in zip(batch, maps, tiles, strict=True):
            if not turbine.blade.any():
                inspections.append(Inspection("no_blade", *frame.size_px, frame.photo.camera))
                continue
            outputs = [(tile, next(seen)) for tile in (None, *own_tiles)]
            found, *in_tiles = (boxes for _, (boxes, _) in outputs)
            if frame.tile_px is not None:
                close_up = merge_tiles(in_tiles, own_tiles)
                found = merge_frame(found, self._confident(close_up), frame.tile_px)
            inspection = self._inspection(frame, turbine, own_tiles, found)
            inspections.append(self._completed(inspection, outputs, turbine))
        return inspections

    @abstractmethod
    def _whole_frame(self, photo: Photo, *, is_tiled: bool) -> Square: ...

    @abstractmethod
    def _fitted_tile(self, image: Image) -> Square: ...

    @abstractmethod
    def _look_at(
        self, views: Sequence[tuple[DetectorFrame, Tile | None]], lowest: NDArray[np.float32]
    ) -> Iterator[Seen]:
        """Run one batch. The lowest confidences are views x classes."""

    @abstractmethod
    def _completed(
        self, inspection: Inspection, views: Sequence[tuple[Tile | None, Seen]], turbine: TurbineMap
    ) -> Inspection:
        """With what the network's other outputs add."""

    def _suit_views(self, threads: int | None, views_at_once: int) -> None:
        self._views_at_once = views_at_once
        self._suit(self._device, threads, max(1, views_at_once // _USUAL_VIEWS_PER_PHOTO))

    def _map_turbines(self, batch: Sequence[DetectorFrame]) -> list[TurbineMap]:
        inputs = [frame.mask_input for frame in batch if frame.mask_input is not None]
        if self._finder is None or not inputs:
            everything = np.ones((1, 1), bool)
            return [TurbineMap(everything, everything, frame.size_px) for frame in batch]
        probabilities = self._finder.probabilities(inputs)
        return list(
            map(TurbineMap.from_probabilities, probabilities, (frame.size_px for frame in batch))
        )

    def _look(self, views: Sequence[tuple[DetectorFrame, Tile | None]]) -> Iterator[Seen]:
        """Run each tile (or, for None, whole frame), in batches that span photos."""
        for start in range(0, len(views), self._views_at_once):
            some = views[start : start + self._views_at_once]
            lowest = [self._thresholds if tile is None else self._faintest for _, tile in some]
            seen = self._look_at(some, np.array(lowest, np.float32))
            if self.on_progress:
                self.on_progress()
            yield from seen

    def _square(self, frame: DetectorFrame, tile_px: Tile | None) -> Square:
        image = frame.close_up_image
        if tile_px is None or image is None:
            return frame.detector_input
        scale = np.tile(np.divide(image.shape[:2][::-1], frame.size_px), 2)
        x0, y0, x1, y1 = (tile_px * scale).round().astype(int).tolist()
        return self._fitted_tile(image[y0:y1, x0:x1])

    def _confident(self, found: Detections) -> Detections:
        return found[found.confidences >= self._thresholds[found.class_ids]]

    def _inspection(
        self, frame: DetectorFrame, turbine: TurbineMap, tiles_px: Tiles, found: Detections
    ) -> Inspection:
        found = found[turbine.touches_turbine(found.boxes_px)]
        if self.card.catch_all_class in self.card.classes:
            found = without_renamed(found, self.card.classes.index(self.card.catch_all_class))
        found = found[np.argsort(-found.confidences, kind="stable")]
        findings = tuple(
            Finding(self.card.classes[class_id], confidence, *box, self.card.name)
            for class_id, confidence, box in zip(
                found.class_ids,
                found.confidences.tolist(),
                plain_boxes(found.boxes_px),
                strict=True,
            )
        )
        finds_blades = self.card.traits.boxes_whole_blades
        blades_px = found.boxes_px if finds_blades else turbine.blade_boxes_px()
        return Inspection(
            "inspected" if len(blades_px) else "no_blade",
            *frame.size_px,
            frame.photo.camera,
            findings,
            plain_boxes(blades_px),
            plain_boxes(tiles_px),
            blade_outlines_px=() if finds_blades else turbine.blade_outlines_px(),
        )


class DetectorInspector(TilingInspector):
    """Runs the kinds bladeyolo, yolo and localizer."""

    def __init__(
        self,
        saved: SavedModel,
        device: str = "auto",
        threads: int | None = None,
        tile_px: int | None = None,
    ) -> None:
        super().__init__(saved, device, threads, tile_px)
        card, self._imaging = saved.card, imaging_for(self._device)
        self._tile_view = card.view.model_copy(update={"resize": "letterbox"})
        self._spots = SpotFinder(saved) if card.seeks_unusual else None
        self._network = compile_saved(saved, self._device, threads, self._lowest_score)
        self._suit_views(threads, self._network.batch_size)
        if card.has_scan:
            self.runtime += f", with the {scan_kernel_name(self._device)} scan"

    def _whole_frame(self, photo: Photo, *, is_tiled: bool) -> Square:
        view = self.card.view
        return self._imaging.fitted(self._imaging.image(photo, view.input_px), view)

    def _fitted_tile(self, image: Image) -> Square:
        return self._imaging.fitted(image, self._tile_view)

    def _look_at(
        self, views: Sequence[tuple[DetectorFrame, Tile | None]], lowest: NDArray[np.float32]
    ) -> Iterator[Seen]:
        detections, others = self._network.detect([self._square(*x) for x in views], lowest)
        seen = zip(views, detections, *others, strict=True)
        return ((self._in_photo(found, *view), outputs) for view, found, *outputs in seen)

    def _completed(
        self, inspection: Inspection, views: Sequence[tuple[Tile | None, Seen]], turbine: TurbineMap
    ) -> Inspection:
        if self._spots is None:
            return inspection
        patches = [
            Patches.on_blade(scores, features, tile, self._view_of(tile), turbine)
            for tile, (_, (scores, features)) in views
        ]
        return self._spots.completed(inspection, patches)

    def _view_of(self, tile_px: Tile | None) -> View:
        return self.card.view if tile_px is None else self._tile_view

    def _in_photo(
        self, found: Detections, frame: DetectorFrame, tile_px: Tile | None
    ) -> Detections:
        x0, y0, x1, y1 = (0, 0, *frame.size_px) if tile_px is None else tile_px.tolist()
        boxes = boxes_in_photo(found.boxes_px, x1 - x0, y1 - y0, self._view_of(tile_px))
        boxes += np.array([x0, y0] * 2, np.float32)
        return replace(found, boxes_px=boxes)[areas(boxes) > 0]


def _tiles_of(frame: DetectorFrame, turbine: TurbineMap) -> Tiles:
    if frame.tile_px is None:
        return _NO_TILES
    return place_tiles(turbine.searched, frame.size_px, frame.tile_px)
