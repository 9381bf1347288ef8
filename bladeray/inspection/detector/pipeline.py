"""Find the blade, look at the whole frame and at tiles along the blade, and merge what is seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.blade_finder import BladeFinder
from bladeray.inspection.boxes import Detections, areas
from bladeray.inspection.detector.patches import Patches
from bladeray.inspection.detector.unusual import SpotFinder
from bladeray.inspection.imaging import Image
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

_Tile = NDArray[np.int64]
_Seen = tuple[Detections, list[NDArray[np.float32]]]
"""One view's boxes in the photo, and the network's other outputs."""


@dataclass(slots=True)
class DetectorFrame(Prepared):
    detector_input: Square
    mask_input: Square | None
    tile_px: int | None
    close_up_image: Image | None
    """The decode that tiles are cut from, which is no finer than they need."""


class DetectorInspector(Inspector[DetectorFrame]):
    """Runs the kinds bladeyolo, yolo and localizer."""

    def __init__(
        self,
        saved: SavedModel,
        device: str = "auto",
        threads: int | None = None,
        tile_px: int | None = None,
    ) -> None:
        check_tile_px(tile_px)
        chosen = resolve_device(device)
        self.card = card = saved.card
        self._tile_px = 0 if card.traits.boxes_whole_blades else tile_px
        self._tile_view = card.view.model_copy(update={"resize": "letterbox"})
        self._thresholds = np.array([card.threshold(name) for name in card.classes], np.float32)
        close_up = np.isin(card.classes, card.view.close_up_classes or card.classes)
        self._faintest = np.where(close_up, _FAINT_SHARE * self._thresholds, np.inf).clip(min=1e-6)
        self._imaging = imaging_for(chosen)
        self._finder = BladeFinder(mask, chosen, threads) if (mask := saved.mask) else None
        self._spots = SpotFinder(saved) if card.seeks_unusual else None
        lowest = float(min(self._thresholds.min(), self._faintest.min()))
        self._network = compile_saved(saved, chosen, threads, lowest)
        self._suit(chosen, threads, max(1, self._network.batch_size // _USUAL_VIEWS_PER_PHOTO))
        if card.traits.has_selective_scan and card.architecture.get("cross_mamba", True):
            self.runtime += f", with the {scan_kernel_name(chosen)} scan"

    def prepare(self, photo: Photo) -> DetectorFrame:
        view, imaging, close_up_image = self.card.view, self._imaging, None
        tile_px = tile_side_px((photo.width_px, photo.height_px), view, self._tile_px)
        if tile_px is not None:
            short_px = min(photo.width_px, photo.height_px)
            close_up_image = imaging.image(photo, short_px * view.input_px // tile_px)
        whole = imaging.fitted(imaging.image(photo, view.input_px), view)
        mask_input = self._finder.prepare(photo) if self._finder else None
        return DetectorFrame(photo, whole, mask_input, tile_px, close_up_image)

    def inspect_batch(self, batch: Sequence[DetectorFrame]) -> list[Inspection]:
        maps = self._map_turbines(batch)
        tiles = list(map(_tiles_of, batch, maps))
        views: list[tuple[DetectorFrame, _Tile | None]] = []
        for frame, turbine, own_tiles in zip(batch, maps, tiles, strict=True):
            if turbine.blade.any():
                views += [(frame, None), *((frame, tile) for tile in own_tiles)]
        seen = self._look(views)
        inspections = []
        for frame, turbine, own_tiles in zip(batch, maps, tiles, strict=True):
            if not turbine.blade.any():
                inspections.append(Inspection("no_blade", *frame.size_px, frame.photo.camera))
                continue
            outputs = [(tile, *next(seen)) for tile in (None, *own_tiles)]
            found, *in_tiles = (boxes for _, boxes, _ in outputs)
            if frame.tile_px is not None:
                close_up = merge_tiles(in_tiles, own_tiles)
                found = merge_frame(found, self._confident(close_up), frame.tile_px)
            inspection = self._inspection(frame, turbine, own_tiles, found)
            if self._spots:
                patches = [
                    Patches.on_blade(scores, features, tile, self._view_of(tile), turbine)
                    for tile, _, (scores, features) in outputs
                ]
                inspection = self._spots.completed(inspection, patches)
            inspections.append(inspection)
        return inspections

    def _map_turbines(self, batch: Sequence[DetectorFrame]) -> list[TurbineMap]:
        inputs = [frame.mask_input for frame in batch if frame.mask_input is not None]
        if self._finder is None or not inputs:
            everything = np.ones((1, 1), bool)
            return [TurbineMap(everything, everything, frame.size_px) for frame in batch]
        probabilities = self._finder.probabilities(inputs)
        return list(
            map(TurbineMap.from_probabilities, probabilities, (frame.size_px for frame in batch))
        )

    def _look(self, views: Sequence[tuple[DetectorFrame, _Tile | None]]) -> Iterator[_Seen]:
        """Run each tile (or, for None, whole frame), in batches that span photos."""
        for start in range(0, len(views), self._network.batch_size):
            some = views[start : start + self._network.batch_size]
            lowest = [self._thresholds if tile is None else self._faintest for _, tile in some]
            squares = [self._square(*view) for view in some]
            detections, others = self._network.detect(squares, np.array(lowest, np.float32))
            if self.on_progress:
                self.on_progress()
            for view, found, *outputs in zip(some, detections, *others, strict=True):
                yield self._in_photo(found, *view), outputs

    def _view_of(self, tile_px: _Tile | None) -> View:
        return self.card.view if tile_px is None else self._tile_view

    def _square(self, frame: DetectorFrame, tile_px: _Tile | None) -> Square:
        image = frame.close_up_image
        if tile_px is None or image is None:
            return frame.detector_input
        scale = np.tile(np.divide(image.shape[:2][::-1], frame.size_px), 2)
        x0, y0, x1, y1 = (tile_px * scale).round().astype(int).tolist()
        return self._imaging.fitted(image[y0:y1, x0:x1], self._tile_view)

    def _in_photo(
        self, found: Detections, frame: DetectorFrame, tile_px: _Tile | None
    ) -> Detections:
        x0, y0, x1, y1 = (0, 0, *frame.size_px) if tile_px is None else tile_px.tolist()
        boxes = boxes_in_photo(found.boxes_px, x1 - x0, y1 - y0, self._view_of(tile_px))
        boxes += np.array([x0, y0] * 2, np.float32)
        return replace(found, boxes_px=boxes)[areas(boxes) > 0]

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


def _tiles_of(frame: DetectorFrame, turbine: TurbineMap) -> Tiles:
    if frame.tile_px is None:
        return _NO_TILES
    return place_tiles(turbine.searched, frame.size_px, frame.tile_px)
