"""Localize, embed, classify: one label for each blade in a photo."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from bladeray.inspection.boxes import Boxes
from bladeray.inspection.inspector import Inspector
from bladeray.inspection.network import Square
from bladeray.inspection.result import Finding, Inspection
from bladeray.inspection.runtime.backend import resolve_device
from bladeray.inspection.scn.blade_crops import CropEmbedder, Localizer, LocalizerFrame
from bladeray.models.folder import SavedModel
from bladeray.models.scn.folder import ScnModel
from bladeray.models.scn.network import NO_DEFECT, Matrix
from bladeray.photo.decode import Photo

SCREENING_MARGIN = 0.25
"""How far a defect's score must lie below a finding for the int8 embedder to clear the crop."""


class ScnInspector(Inspector[LocalizerFrame]):
    """On a CPU an int8 copy of the embedder looks first, and clears the plainly sound blades.

    It can only clear. Every finding, with its confidence, comes from the exact embedder.
    """

    def __init__(
        self,
        saved: SavedModel,
        device: str = "auto",
        threads: int | None = None,
        tile_px: int | None = None,
    ) -> None:
        """Whole blades are classified, so `tile_px` has no effect."""
        chosen = resolve_device(device)
        self.card = saved.card
        self.model = ScnModel.unpacked(saved)
        self.localizer = Localizer(self.model.localizer, chosen, threads)
        self._suit(chosen, threads, self.localizer.batch_size)
        embedder = partial(CropEmbedder, self.model.backbone, self.model.crop_px, chosen, threads)
        self.embedder = embedder()
        self.screen = None
        if chosen == "cpu" and NO_DEFECT in self.model.outputs:
            self.screen = embedder(int8=True)
            self.runtime += ", screening in int8"

    def prepare(self, photo: Photo) -> LocalizerFrame:
        return self.localizer.prepare(photo)

    def inspect_batch(self, batch: Sequence[LocalizerFrame]) -> list[Inspection]:
        if not batch:
            return []
        photos = [frame.photo for frame in batch]
        blades = self.localizer.locate(batch)
        return list(map(self._inspection, photos, blades, self.classify(photos, blades)))

    def classify(self, photos: Sequence[Photo], blades_px: Sequence[Boxes]) -> list[Matrix]:
        """For each photo, its blades x the probabilities of the model's outputs."""
        crops = [crop for each in map(self.embedder.squares, photos, blades_px) for crop in each]
        probabilities = self.model.scn.probabilities(self._scores(crops))
        return np.split(probabilities, np.cumsum([len(each) for each in blades_px[:-1]], dtype=int))

    def _scores(self, crops: Sequence[Square]) -> Matrix:
        scn, outputs = self.model.scn, self.model.outputs
        scores, doubtful = np.zeros((len(crops), len(outputs))), np.arange(len(crops))
        if crops and self.screen:
            scores = np.array([*map(scn.scores, self.screen.embed(crops))])
            at_worst = scores - SCREENING_MARGIN * (np.array(outputs) == NO_DEFECT)
            labels = decide(scn.probabilities(at_worst), outputs, self.card.thresholds)
            doubtful = doubtful[[label != NO_DEFECT for label in labels]]
        if len(doubtful):
            embeddings = self.embedder.embed([crops[row] for row in doubtful.tolist()])
            # Row by row, since a matrix product's last digits depend on its size.
            scores[doubtful] = [*map(scn.scores, embeddings)]
        return scores

    def _inspection(self, photo: Photo, blades_px: Boxes, probabilities: Matrix) -> Inspection:
        boxes = tuple((x0, y0, x1, y1) for x0, y0, x1, y1 in blades_px.tolist())
        outputs = self.model.outputs
        labels = decide(probabilities, outputs, self.card.thresholds)
        findings = tuple(
            Finding(label, float(row[outputs.index(label)]), *box, self.card.name)
            for box, row, label in zip(boxes, probabilities, labels, strict=True)
            if label != NO_DEFECT
        )
        return Inspection(
            "inspected" if boxes else "no_blade",
            photo.width_px,
            photo.height_px,
            photo.camera,
            findings,
            boxes,
        )


def decide(
    probabilities: Matrix, outputs: Sequence[str], thresholds: Mapping[str, float]
) -> list[str]:
    """For each row, the likeliest defect that reaches its threshold, or else "none"."""
    lowest = [np.inf if name == NO_DEFECT else thresholds.get(name, 0) for name in outputs]
    reached = probabilities >= lowest
    likeliest = np.where(reached, probabilities, -1).argmax(axis=1)
    return np.where(reached.any(axis=1), np.take(outputs, likeliest), NO_DEFECT).tolist()
