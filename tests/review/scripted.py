"""A survey whose model finds what the test tells it to."""

import zlib
from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq
import simplejpeg

import bladeray
from bladeray.inspection.result import UNUSUAL, Dismissal, Finding, Heat, Inspection, Signature
from bladeray.models.card import DINOV2, BackboneReference, ModelCard, View
from bladeray.models.folder import SavedModel
from bladeray.review.session import ReviewSession
from testkit.trivial_model import TrivialInspector

BOX = (100.0, 80.0, 140.0, 110.0)
OUTLINE = ((100.0, 80.0), (104.0, 80.0), (140.0, 110.0), (136.0, 110.0))
ELSEWHERE = (200.0, 150.0, 230.0, 190.0)


@dataclass(frozen=True)
class Mark:
    label: str = UNUSUAL
    box: tuple = BOX
    looks_like: str = ""
    confidence: float = 0.8
    outline: tuple | None = None
    is_dismissed: bool = False
    """Such marks come last."""


def model(name="first", kind="bladeyolo"):
    card = ModelCard(
        name=name,
        kind=kind,
        classes=("dirt", "oil_leakage", "pin_hole"),
        view=View(input_px=240),
        backbone=BackboneReference(name=DINOV2, sha256="0" * 64),
        architecture={"style_injector": False},
    )
    return SavedModel(card, b"")


def plain_photo(width_px):
    pixels = np.full((240, width_px, 3), 200, np.uint8)
    pixels[85:105, 105:135] = (180, 0, 0)
    return simplejpeg.encode_jpeg(pixels)


class ScriptedFarm:
    """Its model knows each photo by its width."""

    def __init__(self, folder):
        self.source, self.out = folder / "source", folder / "out"
        self._widths, self._marks = {}, {}

    def put(self, path, *marks, draw=plain_photo):
        self._widths[path] = width_px = 320 + len(self._marks)
        self._marks[width_px] = marks
        file = self.source / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(draw(width_px))
        return file

    def now_finds(self, path, *marks):
        self._marks[self._widths[path]] = marks

    def survey(self, **options):
        marks = self._marks

        class Scripted(TrivialInspector):
            def _inspect(self, photo):
                found = marks[photo.width_px]
                findings = [
                    Finding(e.label, e.confidence, *e.box, self.card.name, e.outline) for e in found
                ]
                signatures = [_signature(each, photo.width_px) for each in found]
                kept = sum(not each.is_dismissed for each in found)
                return Inspection(
                    "inspected",
                    photo.width_px,
                    photo.height_px,
                    photo.camera,
                    tuple(findings[:kept]),
                    signatures=tuple(signatures[:kept]) if self.card.seeks_unusual else (),
                    dismissed=tuple(map(Dismissal, findings[kept:], signatures[kept:])),
                )

        usual = {"model": model(), "load_inspector": Scripted, "device": "cpu"}
        return bladeray.survey(self.source, self.out, **usual | options)

    def session(self, reviewer="ana"):
        return ReviewSession(self.out, reviewer)

    def judge(self, path, decision, found_as=None, **said):
        """One verdict, in a review of its own that ends in good order."""
        session = self.session()
        session.judge(ids(session, path, found_as), decision, **said)
        session.keep_up()

    def rows(self, table, *columns):
        rows = pq.read_table(self.out / table).to_pylist()
        return [tuple(row[name] for name in columns) for row in rows]


def ids(session, path, found_as=None):
    return [
        item.spot.id
        for item in session.queue.items
        if item.photo.path == path and found_as in (None, item.spot.finding.label)
    ]


def _signature(mark, width_px):
    seed = zlib.crc32((mark.looks_like or repr((width_px, mark.box))).encode())
    heat = Heat(mark.box, 2, bytes([0, 130, 200, 255])) if mark.label == UNUSUAL else None
    return Signature.of(np.random.default_rng(seed).normal(size=64), heat)
