"""A survey in this process, whose model says of each photo what it is told to."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import xxhash

from bladeray.inspection.inspector import Prepared
from bladeray.inspection.result import Inspection
from bladeray.models.card import ModelCard, View
from bladeray.models.folder import SavedModel
from bladeray.photo.decode import Photo, open_photo
from bladeray.records.settings import SurveySettings
from bladeray.surveying.in_process import InProcessExecutor
from bladeray.surveying.job import run_survey
from testkit.trivial_model import TrivialInspector

CLASSES = ("crack", "lightning", "erosion", "paint_off", "oil_leakage", "pin_hole", "dirt")
_CARD = ModelCard(name="replay", kind="yolo", classes=CLASSES, view=View(input_px=640))
_DECODED_PX = 1500
"""The evidence is then taken from the same pixels as under the default model."""


def replay(source: Path, dest: Path, inspections: Mapping[str, Inspection], **options: Any) -> Path:
    """`inspections` is by path within `source`, and `options` are those of `bladeray.survey`."""
    by_pixels = {
        _fingerprint(open_photo((source / path).read_bytes())): inspection
        for path, inspection in inspections.items()
    }

    class Replayer(TrivialInspector):
        def prepare(self, photo: Photo) -> Prepared:
            photo.pixels(_DECODED_PX)
            return Prepared(photo)

        def _inspect(self, photo: Photo) -> Inspection:
            return by_pixels[_fingerprint(photo)]

    settings = SurveySettings.checked(source=source, out=dest, device="cpu", **options)
    executor = nullcontext(InProcessExecutor(cpus_each=1))
    run_survey(settings, SavedModel(_CARD, b""), lambda _: executor, Replayer, None)
    return dest


def _fingerprint(photo: Photo) -> bytes:
    return xxhash.xxh3_128_digest(photo.pixels(1).tobytes())
