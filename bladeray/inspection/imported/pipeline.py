"""The detectors' blade mask, tiles and merging, around a model that ultralytics trained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from bladeray.errors import UsageError
from bladeray.inspection.boxes import areas
from bladeray.inspection.cascade.outlines import union
from bladeray.inspection.detector.pipeline import DetectorFrame, Seen, Tile, TilingInspector
from bladeray.inspection.imaging import Image, Imaging
from bladeray.inspection.imported.decoding import decode, mask_contours
from bladeray.inspection.imported.letterbox import Letterboxed
from bladeray.inspection.imported.networks import (
    CheckpointNetwork,
    ImageOutputs,
    ImportedNetwork,
    OnnxNetwork,
)
from bladeray.inspection.network import Square
from bladeray.inspection.result import Finding, Inspection, Outline
from bladeray.inspection.runtime.backend import Device, describe_runtime
from bladeray.inspection.runtime.processor import in_float32
from bladeray.inspection.turbine_map import TurbineMap
from bladeray.models.folder import SavedModel
from bladeray.models.imported.layout import Layout
from bladeray.photo.decode import Photo


class ImportedInspector(TilingInspector):
    """A view's other outputs are the contours of each of its boxes, if the model has masks."""

    _network: ImportedNetwork

    def __init__(
        self,
        saved: SavedModel,
        device: str = "auto",
        threads: int | None = None,
        tile_px: int | None = None,
    ) -> None:
        super().__init__(saved, device, threads, tile_px)
        self._layout, self._imaging = Layout(**saved.card.architecture), Imaging()
        with in_float32():  # As ultralytics runs it, so that its boxes are the same.
            self._load(saved, self._device, threads)

    def _load(self, saved: SavedModel, device: Device, threads: int | None) -> None:
        self._network = CheckpointNetwork(saved, device, threads, self._lowest_score)
        self._suit_views(threads, self._network.batch_size)

    def _whole_frame(self, photo: Photo, *, is_tiled: bool) -> Square:
        """An untiled photo is resized from its full size, or boxes would differ from predict's."""
        image = self._imaging.image(photo, self.card.view.input_px if is_tiled else None)
        return Letterboxed.of(image, self._layout, least_padding=not is_tiled)

    def _fitted_tile(self, image: Image) -> Square:
        return Letterboxed.of(image, self._layout)

    def _look_at(
        self, views: Sequence[tuple[DetectorFrame, Tile | None]], lowest: NDArray[np.float32]
    ) -> Iterator[Seen]:
        inputs = [self._square(*view) for view in views]
        outputs = self._network([each.pixels for each in inputs])
        windows = (np.array((0, 0, *x.size_px)) if tile is None else tile for x, tile in views)
        return map(self._in_photo, inputs, outputs, lowest, windows)

    def _in_photo(
        self, shown: Letterboxed, outputs: ImageOutputs, lowest: NDArray[np.float32], window: Tile
    ) -> Seen:
        found, weights = decode(outputs[0], self._layout, lowest)
        boxes_px = shown.in_photo(found.boxes_px.reshape(-1, 2), window).reshape(-1, 4)
        kept, contours = areas(boxes_px) > 0, []
        if self._layout.masks:
            for row in np.flatnonzero(kept):
                input_px = shown.pixels.shape[1::-1]
                pieces = mask_contours(outputs[1], weights[row], found.boxes_px[row], input_px)
                kept[row] = bool(pieces)
                if pieces:
                    contours.append([shown.in_photo(each, window) for each in pieces])
        return replace(found, boxes_px=boxes_px)[kept], contours

    def _completed(
        self, inspection: Inspection, views: Sequence[tuple[Tile | None, Seen]], turbine: TurbineMap
    ) -> Inspection:
        if not self._layout.masks:
            return inspection
        seen = [each for _, each in views]
        boxes_px = np.vstack([found.boxes_px for found, _ in seen])
        labels = np.array(self.card.classes)[np.concatenate([x.class_ids for x, _ in seen])]
        contours = [pieces for _, in_view in seen for pieces in in_view]

        def outline_of(finding: Finding) -> Outline:
            """A merged box is one of those that were seen, or else the union of several."""
            box_px = np.array(finding.box_px, np.float32)
            rows = np.flatnonzero(labels == finding.label)
            margins = (boxes_px[rows] - box_px) * [1, 1, -1, -1]
            same, inside = rows[(margins == 0).all(axis=1)], rows[(margins >= 0).all(axis=1)]
            pieces = [each for row in (same[:1] if len(same) else inside) for each in contours[row]]
            return tuple((x, y) for x, y in union(pieces).clip(box_px[:2], box_px[2:]).tolist())

        findings = tuple(replace(x, outline_px=outline_of(x)) for x in inspection.findings)
        return replace(inspection, findings=findings)


class OnnxInspector(ImportedInspector):
    def _load(self, saved: SavedModel, device: Device, threads: int | None) -> None:
        self._network = OnnxNetwork(saved, threads)
        self._suit_views(threads, self._network.batch_size)
        if device != "cpu":
            self.runtime += f" for the blade mask, and {describe_runtime('cpu', threads)}"


def refuse_export(saved: SavedModel) -> NoReturn:
    raise UsageError(f"{saved.card.name} is ultralytics' model, which `yolo export` exports")
