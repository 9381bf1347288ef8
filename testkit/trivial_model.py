"""A model with no network, for measuring and testing everything around one.

It reports a stain where a photo's first pixel is red, and no blade where that pixel is blue.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from bladeray.inspection.inspector import Inspector, Prepared
from bladeray.inspection.result import Finding, Inspection
from bladeray.models.card import ModelCard, View
from bladeray.models.folder import SavedModel
from bladeray.photo.decode import Photo

CARD = ModelCard(name="trivial", kind="yolo", classes=("oil_leakage",), view=View(input_px=32))
TRIVIAL_MODEL = SavedModel(CARD, weights=b"")
_COLOURS_BGR = {"clean": (200, 200, 200), "stained": (0, 0, 220), "sky": (220, 0, 0)}


class TrivialInspector(Inspector[Prepared]):
    def __init__(self, saved: SavedModel, *, device: str, **_: Any) -> None:
        self.card, self.runtime = saved.card, f"{device}, with no network"

    def prepare(self, photo: Photo) -> Prepared:
        photo.pixels(self.card.view.input_px)
        return Prepared(photo)

    def inspect_batch(self, batch: Sequence[Prepared]) -> list[Inspection]:
        return [self._inspect(each.photo) for each in batch]

    def _inspect(self, photo: Photo) -> Inspection:
        red, _, blue = photo.best_pixels()[0, 0].tolist()
        width_px, height_px = size = photo.width_px, photo.height_px
        if blue > red + 100:
            return Inspection("no_blade", *size, photo.camera)
        box = (0.0, 0.0, float(width_px), float(height_px))
        stain = Finding("oil_leakage", 0.9, *box, self.card.name)
        findings = (stain,) if red > blue + 100 else ()
        return Inspection("inspected", *size, photo.camera, findings, blades_px=(box,))


def tiny_photo(serial: object, look: str = "clean", width_px: int = 32) -> bytes:
    """A flat JPEG, whose bytes differ from any other serial's."""
    pixels = np.full((24, width_px, 3), _COLOURS_BGR[look], np.uint8)
    content, comment = cv2.imencode(".jpg", pixels)[1].tobytes(), ascii(serial).encode()
    return b"\xff\xd8\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment + content[2:]
