from dataclasses import replace
from math import nan

import pytest

from bladeray.diagnostics import agreement, reference_photo
from bladeray.errors import BladerayError
from bladeray.inspection.result import Finding, Inspection
from testkit.trivial_model import CARD, TRIVIAL_MODEL, TrivialInspector, tiny_photo

OIL = Finding("oil_leakage", 0.9, 0, 0, 100, 100, "trivial")


def seen(*findings, status="inspected"):
    return Inspection(status, 200, 200, None, findings)


@pytest.mark.parametrize(
    ("on_gpu", "count"),
    [
        (seen(replace(OIL, confidence=0.85, x1_px=104)), 0),
        (seen(OIL, replace(OIL, label="unusual"), replace(OIL, label="dirt", confidence=0.3)), 0),
        (seen(), 1),
        (seen(status="no_blade"), 1),
        (seen(OIL, replace(OIL, label="dirt")), 1),
        (seen(OIL, replace(OIL, confidence=nan)), 1),
        (seen(replace(OIL, confidence=0.6)), 2),
        (seen(replace(OIL, x0_px=70, x1_px=170)), 2),
    ],
)
def test_rounding_is_no_disagreement_and_anything_more_is(on_gpu, count):
    assert len(agreement.differences(seen(OIL), on_gpu, CARD)) == count


def test_a_drawn_defect_needs_its_class_and_its_place():
    drawn = {"oil_leakage": (5, 5, 100, 100), "crack": OIL.box_px}
    assert agreement.missed(seen(OIL), drawn) == ["crack"]
    assert agreement.missed(seen(OIL), {"oil_leakage": (100, 100, 200, 200)}) == ["oil_leakage"]


@pytest.mark.parametrize("is_blind", [False, True])
def test_a_gpu_is_used_only_if_it_agrees(monkeypatch, caplog, is_blind):
    class OnEither(TrivialInspector):
        def inspect_batch(self, batch):
            is_gpu = not self.runtime.startswith("cpu")
            return [seen()] if is_gpu and is_blind else super().inspect_batch(batch)

    photo = reference_photo.ReferencePhoto(tiny_photo(0, "stained"), {})
    monkeypatch.setattr(reference_photo, "reference_photo", lambda: photo)
    monkeypatch.setattr(agreement, "load_model", OnEither)
    monkeypatch.setattr(agreement, "resolve_device", lambda _: "cuda")

    assert agreement.load_verified(TRIVIAL_MODEL).runtime.startswith("cpu") == is_blind
    assert ("only the CPU finds oil_leakage" in caplog.text) == is_blind
    if is_blind:
        with pytest.raises(BladerayError, match=r"disagrees with the CPU.*--device cpu"):
            agreement.load_verified(TRIVIAL_MODEL, device="cuda")
