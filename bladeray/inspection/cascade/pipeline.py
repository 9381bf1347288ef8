"""See the whole frame, propose regions along the blade, name the best few, and join them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from bladeray.inspection.cascade import crops, pyramid, spots
from bladeray.inspection.cascade.findings import findings_of
from bladeray.inspection.cascade.judging import Judged, judge
from bladeray.inspection.cascade.networks import CascadeNetworks
from bladeray.inspection.cascade.overview import Overview
from bladeray.inspection.cascade.proposals import Proposals, propose
from bladeray.inspection.cascade.regions import Floats, HeatMap, Region
from bladeray.inspection.imaging import Image
from bladeray.inspection.inspector import Inspector, Prepared
from bladeray.inspection.network import Network, Square
from bladeray.inspection.result import Inspection, plain_boxes
from bladeray.inspection.runtime.backend import imaging_for, resolve_device
from bladeray.inspection.tiling import Tiles, check_tile_px, place_tiles
from bladeray.models.cascade.folder import CROP_PX, TILE_PX, TILE_VIEW, CascadeModel
from bladeray.models.folder import SavedModel
from bladeray.models.scn.spot_classifier import SpotClassifier
from bladeray.photo.decode import Photo

_USUAL_TILES_PER_PHOTO = 8


@dataclass(slots=True)
class CascadeFrame(Prepared):
    whole: Square
    levels: dict[int, Image]
    """The decode that each level is cut from, by its tiles' side in the photo, finest first."""

    def scale(self, image: Image) -> Floats:
        """From a box in the photo to the same box in one of its decodes."""
        (rows, columns, _), (width_px, height_px) = image.shape, self.size_px
        return np.array([columns / width_px, rows / height_px] * 2, np.float32)


class _Seen(NamedTuple):
    """What the embedder was shown of a region, and what it made of that."""

    crop: Square
    window_px: Floats
    code: Floats


class CascadeInspector(Inspector[CascadeFrame]):
    """Each stage runs on a whole batch of photos before the next, which keeps a GPU busy."""

    def __init__(
        self,
        saved: SavedModel,
        device: str = "auto",
        threads: int | None = None,
        tile_px: int | None = None,
    ) -> None:
        check_tile_px(tile_px)
        chosen = resolve_device(device)
        self.card, self.model = saved.card, CascadeModel.unpacked(saved)
        self._tile_px = saved.card.view.tile_px if tile_px is None else tile_px
        self._imaging = imaging_for(chosen)
        self._networks = CascadeNetworks.compiled(self.model, saved.network_key, chosen, threads)
        self._reviewed = SpotClassifier.unpacked(saved) if saved.card.classifier else None
        self._suit(
            chosen, threads, max(1, self._networks.proposer.batch_size // _USUAL_TILES_PER_PHOTO)
        )

    def prepare(self, photo: Photo) -> CascadeFrame:
        size_px, imaging = (photo.width_px, photo.height_px), self._imaging
        levels = {
            side_px: imaging.image(photo, min(size_px) * TILE_PX // side_px)
            for side_px in pyramid.tile_sides_px(size_px, self._tile_px)
        }
        whole = imaging.fitted(imaging.image(photo, self.card.view.input_px), self.card.view)
        return CascadeFrame(photo, whole, levels)

    def overviews(self, batch: Sequence[CascadeFrame]) -> list[Overview]:
        outputs = self._run(self._networks.frame, (frame.whole for frame in batch))
        return [Overview.of(next(outputs), frame.size_px) for frame in batch]

    def inspect_batch(self, batch: Sequence[CascadeFrame]) -> list[Inspection]:
        return self.inspect_seen(batch, self.overviews(batch))

    def inspect_seen(
        self, batch: Sequence[CascadeFrame], overviews: Sequence[Overview]
    ) -> list[Inspection]:
        """The stages after the whole frame's."""
        tiles = list(map(_tiles_of, batch, overviews))
        proposals = self._proposals(batch, overviews, tiles)
        seen = self._embedded(batch, [each.regions for each in proposals])
        judged = self._judged(batch, proposals, seen)
        inspections = []
        for row, (frame, overview, own) in enumerate(zip(batch, overviews, proposals, strict=True)):
            inspection = Inspection("no_blade", *frame.size_px, frame.photo.camera)
            if overview.turbine.blade.any():
                dirt_code = seen[row][-1].code if own.dirt else None
                found, dismissed = findings_of(
                    judged[row], own, dirt_code, self.card, frame.size_px, self._reviewed
                )
                inspection = replace(
                    inspection,
                    status="inspected",
                    findings=tuple(finding for finding, _ in found),
                    signatures=tuple(signature for _, signature in found),
                    dismissed=tuple(dismissed),
                    blades_px=plain_boxes(overview.turbine.blade_boxes_px()),
                    blade_outlines_px=overview.turbine.blade_outlines_px(),
                    tiles_px=plain_boxes(next(iter(tiles[row].values()))),
                )
            inspections.append(inspection)
        return inspections

    def _proposals(
        self,
        batch: Sequence[CascadeFrame],
        overviews: Sequence[Overview],
        tiles: Sequence[dict[int, Tiles]],
    ) -> list[Proposals]:
        squares = (
            square
            for frame, own in zip(batch, tiles, strict=True)
            for side_px, tiles_px in own.items()
            for square in self._tiles(frame, side_px, tiles_px)
        )
        outputs = (output for (output,) in self._run(self._networks.proposer, squares))
        proposals = []
        for frame, overview, own in zip(batch, overviews, tiles, strict=True):
            levels: list[HeatMap] = [
                pyramid.stitched(islice(outputs, len(tiles_px)), tiles_px, side_px, frame.size_px)
                for side_px, tiles_px in own.items()
            ]
            proposals.append(propose(overview, levels, self.model.architecture))
        return proposals

    def _tiles(self, frame: CascadeFrame, side_px: int, tiles_px: Tiles) -> Iterator[Square]:
        image = frame.levels[side_px]
        for x0, y0, x1, y1 in (tiles_px * frame.scale(image)).round().astype(int).tolist():
            yield self._imaging.fitted(image[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)], TILE_VIEW)

    def _embedded(
        self, batch: Sequence[CascadeFrame], regions: Sequence[Sequence[Region]]
    ) -> list[list[_Seen]]:
        """For each region of each photo."""
        shown = [
            (region, window_px, self._crop(frame, window_px))
            for frame, own in zip(batch, regions, strict=True)
            for region in own
            for window_px in [crops.window_px(region, frame.size_px)]
        ]
        outputs = self._run(self._networks.embedder, (crop for *_, crop in shown))
        code = self.model.classifier.code
        seen = (
            _Seen(crop, window_px, code(crops.embedding(class_token, patches, region, window_px)))
            for (region, window_px, crop), (class_token, patches) in zip(
                shown, outputs, strict=True
            )
        )
        return [[*islice(seen, len(own))] for own in regions]

    def _crop(self, frame: CascadeFrame, window_px: Floats) -> Square:
        """From the coarsest decode that has twice the pixels needed."""
        images = [*frame.levels.values()]
        side_px = float((window_px[2:] - window_px[:2]).min())
        enough = [each for each in images if side_px * frame.scale(each)[0] >= 2 * CROP_PX]
        image = enough[-1] if enough else images[0]
        size_px = np.array(image.shape[:2][::-1] * 2)
        return self._imaging.crop(
            image, (window_px * frame.scale(image)).clip(0, size_px).tolist(), CROP_PX
        )

    def _judged(
        self,
        batch: Sequence[CascadeFrame],
        proposals: Sequence[Proposals],
        seen: Sequence[Sequence[_Seen]],
    ) -> list[list[Judged]]:
        """For each candidate of each photo. The crops of all spots leave the device together."""
        architecture, classifier = self.model.architecture, self.model.classifier
        judged: list[list[Judged]] = [[] for _ in batch]
        to_trace = []
        for frame, own, own_seen, own_judged in zip(batch, proposals, seen, judged, strict=True):
            for candidate, each in zip(own.candidates, own_seen, strict=False):  # Dirt is last.
                classified = classifier.probabilities(each.code)
                verdict = judge(candidate, classified, each.code, architecture, frame.size_px)
                label = architecture.labels[1 + verdict.names.argmax()]
                if spots.is_spot(label, verdict.region.outline_px, frame.size_px):
                    to_trace.append((own_judged, len(own_judged), label, each))
                own_judged.append(verdict)
        pixels = self._imaging.arrays([each.crop for *_, each in to_trace])
        for (own_judged, place, label, each), crop in zip(to_trace, pixels, strict=True):
            own_judged[place] = spots.traced(own_judged[place], label, crop, each.window_px)
        return judged

    def _run(self, network: Network, squares: Iterator[Square]) -> Iterator[tuple[Floats, ...]]:
        """Each square's outputs. Only one batch of squares is held at a time."""
        while some := [*islice(squares, network.batch_size)]:
            yield from zip(*network(some), strict=True)
            if self.on_progress:
                self.on_progress()


def _tiles_of(frame: CascadeFrame, overview: Overview) -> dict[int, Tiles]:
    blade = overview.turbine.blade
    levels = frame.levels if blade.any() else ()
    return {
        side_px: place_tiles(blade, frame.size_px, side_px, margin_cells=1) for side_px in levels
    }
