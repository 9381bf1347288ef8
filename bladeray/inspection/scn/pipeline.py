"""Localize, embed, classify: one label for each blade in a photo."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from bladeray.inspection.boxes import Boxes
from bladeray.inspection.inspector import Inspector
from bladeray.inspection.network import Square
from bladeray.inspection.result import Finding, Inspection
from bladeray.inspection.runtime.backend import resolve_device
from bladeray.inspection.runtime.processor import cpu_precision
from bladeray.inspection.scn.blade_crops import CropEmbedder, Localizer, LocalizerFrame, whole_frame
from bladeray.models.folder import SavedModel
from bladeray.models.scn.folder import ScnModel
from bladeray.models.scn.network import NO_DEFECT, Matrix
from bladeray.photo.decode import Photo

SCREENING_MARGIN = 0.25
"""How far a defect's score must lie below a finding for the int8 embedder to clear the crop."""
_GATE_MARGIN = 1.5
"""The same for the log-odds that it shows a blade, on either side of even."""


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
        # In bfloat16 the exact embedder is as quick as the screen.
        if chosen == "cpu" and cpu_precision() != "bfloat16" and NO_DEFECT in self.model.outputs:
            self.screen = embedder(int8=True)
            self.runtime += ", screening in int8"

    def prepare(self, photo: Photo) -> LocalizerFrame:
        return self.localizer.prepare(photo)

    def inspect_batch(self, batch: Sequence[LocalizerFrame]) -> list[Inspection]:
        if not batch:
            return []
        found = self.find_blades(batch)
        return [
            self._inspection(frame.photo, *each) for frame, each in zip(batch, found, strict=True)
        ]

    def find_blades(self, batch: Sequence[LocalizerFrame]) -> list[tuple[Boxes, Matrix]]:
        """Each photo's blades, and their probabilities of the model's outputs."""
        photos = [frame.photo for frame in batch]
        found = self._gated(photos, self.localizer.locate(batch))
        if self.model.gate is None:
            return found
        # The localizer misses a blade that fills the frame.
        empty = [row for row, (boxes, _) in enumerate(found) if not len(boxes)]
        whole = self._gated([photos[x] for x in empty], [whole_frame(photos[x]) for x in empty])
        for row, each in zip(empty, whole, strict=True):
            found[row] = each
        return found

    def classify(self, photo: Photo, blades_px: Boxes) -> Matrix:
        """Blades x the probabilities of the model's outputs, for boxes known to be blades."""
        return self.model.scn.probabilities(
            self._scores(self.embedder.squares(photo, blades_px))[0]
        )

    def _gated(
        self, photos: Sequence[Photo], boxes_px: Sequence[Boxes]
    ) -> list[tuple[Boxes, Matrix]]:
        crops = [crop for each in map(self.embedder.squares, photos, boxes_px) for crop in each]
        scores, blade_odds = self._scores(crops)
        probabilities, kept = self.model.scn.probabilities(scores), blade_odds > 0
        spans = pairwise(accumulate(map(len, boxes_px), initial=0))
        return [
            (boxes[kept[start:end]], probabilities[start:end][kept[start:end]])
            for boxes, (start, end) in zip(boxes_px, spans, strict=True)
        ]

    def _scores(self, crops: Sequence[Square]) -> tuple[Matrix, Matrix]:
        """The SCN's, and the log-odds that each crop shows a blade."""
        scn, outputs = self.model.scn, self.model.outputs
        scores, blade_odds = np.zeros((len(crops), len(outputs))), np.zeros(len(crops))

        def score(embedder: CropEmbedder, rows: Sequence[int]) -> None:
            # Row by row, since a matrix product's last digits depend on its size.
            embeddings = embedder.embed([crops[x] for x in rows]).astype(np.float64)
            for row, embedding in zip(rows, embeddings, strict=True):
                scores[row], blade_odds[row] = scn.scores(embedding), self._blade_odds(embedding)

        doubtful = [*range(len(crops))]
        if crops and self.screen:
            score(self.screen, doubtful)
            at_worst = scores - SCREENING_MARGIN * (np.array(outputs) == NO_DEFECT)
            labels = np.array(decide(scn.probabilities(at_worst), outputs, self.card.thresholds))
            may_be_defect = labels != NO_DEFECT
            doubtful = np.flatnonzero(may_be_defect | (np.abs(blade_odds) < _GATE_MARGIN)).tolist()
        if doubtful:
            score(self.embedder, doubtful)
        return scores, blade_odds

    def _blade_odds(self, embedding: Matrix) -> float:
        gate = self.model.gate
        return np.inf if gate is None else float((embedding * gate[:-1]).sum() + gate[-1])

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
