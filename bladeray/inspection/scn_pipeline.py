"""Localize, embed, classify: one label for each blade in a photo."""

from collections.abc import Mapping, Sequence

import numpy as np

from bladeray.inspection.blade_crops import CropEmbedder, Frame, Localizer
from bladeray.inspection.boxes import Boxes
from bladeray.inspection.inspector import Inspector
from bladeray.inspection.result import Finding, Inspection
from bladeray.inspection.runtime import describe_runtime, resolve_device
from bladeray.models.folder import SavedModel
from bladeray.models.scn import NO_DEFECT, Matrix
from bladeray.models.scn_folder import ScnModel
from bladeray.photo.decode import Photo


class ScnInspector(Inspector[Frame]):
    def __init__(self, saved: SavedModel, device: str = "auto", threads: int | None = None) -> None:
        chosen = resolve_device(device)
        self.card = saved.card
        self.runtime = describe_runtime(chosen, threads)
        self.model = ScnModel.unpacked(saved)
        self.localizer = Localizer(self.model.localizer, chosen, threads)
        self._embedder = CropEmbedder(self.model.backbone, self.model.crop_px, chosen, threads)

    def prepare(self, photo: Photo) -> Frame:
        return self.localizer.prepare(photo)

    def inspect_batch(self, batch: Sequence[Frame]) -> list[Inspection]:
        if not batch:
            return []
        photos = [frame.photo for frame in batch]
        blades = self.localizer.locate(batch)
        return list(map(self._inspection, photos, blades, self.classify(photos, blades)))

    def classify(self, photos: Sequence[Photo], blades_px: Sequence[Boxes]) -> list[Matrix]:
        """For each photo, its blades x the probabilities of the model's outputs."""
        crops = [crop for each in map(self._embedder.crops, photos, blades_px) for crop in each]
        probabilities = np.empty((0, len(self.model.outputs)))
        if crops:
            probabilities = self.model.scn.probabilities(self._embedder.embed(crops))
        return np.split(probabilities, np.cumsum([len(each) for each in blades_px[:-1]], dtype=int))

    def _inspection(self, photo: Photo, blades_px: Boxes, probabilities: Matrix) -> Inspection:
        boxes = tuple((x0, y0, x1, y1) for x0, y0, x1, y1 in blades_px.tolist())
        outputs = self.model.outputs
        chosen = decide(probabilities, outputs, self.card.thresholds)
        findings = tuple(
            Finding(outputs[output], float(row[output]), *box, self.card.name)
            for box, row, output in zip(boxes, probabilities, chosen, strict=True)
            if output != -1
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
) -> list[int]:
    """For each row, the likeliest defect that reaches its threshold, or -1 for no finding."""
    lowest = [np.inf if name == NO_DEFECT else thresholds.get(name, 0) for name in outputs]
    reached = probabilities >= lowest
    likeliest = np.where(reached, probabilities, -1).argmax(axis=1)
    return np.where(reached.any(axis=1), likeliest, -1).tolist()
