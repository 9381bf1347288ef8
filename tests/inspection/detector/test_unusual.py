"""Spots from made-up patch scores, and then the real starter on a drawn blade."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.detector.patches import Patches
from bladeray.inspection.detector.unusual import SpotFinder
from bladeray.inspection.loading import load_model
from bladeray.inspection.result import UNUSUAL, Finding, Inspection
from bladeray.inspection.turbine_map import TurbineMap
from bladeray.models.card import BackboneReference, View
from bladeray.models.folder import read_model
from bladeray.photo.camera import Camera
from bladeray.records.shards import pack_body, unpack_body
from bladeray.report.rules import default_rules
from bladeray.training.scn.spots import JudgedSpot, train_on_spots

STARTER = read_model("bladeyolo")
EMBEDDINGS = np.eye(8, dtype=np.float32)
EVERYWHERE = np.ones((160, 160), bool)
STRONG, MILD, FAINT = 8, 2, 0.5


def with_card(saved=STARTER, **update):
    return replace(saved, card=saved.card.model_copy(update=update))


def view(*marks, tile=None, size=(640, 640), blade=EVERYWHERE):
    """Each mark is a box of patches, a score and optionally a look."""
    scores, features = np.full((40, 40), -4, np.float32), np.tile(EMBEDDINGS[0], (40, 40, 1))
    for (x0, y0, x1, y1), score, *look in marks:
        scores[y0:y1, x0:x1], features[y0:y1, x0:x1] = score, EMBEDDINGS[look[0] if look else 1]
    how = View(input_px=640, resize="letterbox" if tile else "stretch")
    return Patches.on_blade(scores, features, tile, how, TurbineMap(blade, blade, size))


def complete(*views, boxed=(), model=STARTER):
    findings = tuple(Finding(label, chance, *box, "model") for label, chance, box in boxed)
    return SpotFinder(model).completed(Inspection("inspected", 0, 0, Camera(), findings), views)


def labels(inspection):
    return [finding.label for finding in inspection.findings]


def test_a_spot_has_a_box_a_heat_map_and_its_own_look():
    seen = complete(view(((10, 20, 14, 23), STRONG), size=(1280, 640)))
    ((finding, signature),) = zip(seen.findings, seen.signatures, strict=True)
    assert (finding.label, finding.box_px) == (UNUSUAL, (320, 320, 448, 368))
    assert signature.embedding @ EMBEDDINGS[1] == pytest.approx(1, abs=1e-3)
    assert signature.heat.box_px == (224, 272, 544, 416)
    assert np.array_equal(np.argwhere(signature.heat.levels > 128)[[0, -1]], [[3, 3], [5, 6]])
    assert unpack_body(pack_body(seen, b"")) == (seen, b"")


def test_only_the_strongest_few_are_reported():
    seen = complete(view(*(((7 * n, 5, 7 * n + 3, 8), 2 + n) for n in range(5))))
    assert [finding.x0_px for finding in seen.findings] == [448, 336, 224]


def test_the_card_sets_the_threshold():
    mild = view(((10, 10, 14, 14), MILD))
    assert labels(complete(mild)) == [UNUSUAL]
    assert labels(complete(mild, model=with_card(thresholds={UNUSUAL: 0.9}))) == []


def test_a_bite_out_of_the_edge_counts_and_the_background_does_not():
    blade = np.zeros((160, 160), bool)
    blade[:, 40:80], blade[80:92, 64:80] = True, False
    seen = complete(view(((16, 20, 19, 23), STRONG), ((30, 5, 34, 9), STRONG), blade=blade))
    assert [finding.box_px for finding in seen.findings] == [(256, 320, 304, 368)]


def test_a_crack_across_tiles_and_in_the_frame_is_one_finding():
    size = (2560, 1280)
    seen = complete(
        view(((14, 20, 24, 22), STRONG), size=size),
        view(((28, 20, 40, 22), STRONG), tile=(0, 0, 1280, 1280), size=size),
        view(((0, 20, 12, 22), STRONG), tile=(1152, 0, 2432, 1280), size=size),
    )
    assert [finding.box_px for finding in seen.findings] == [(896, 640, 1536, 704)]


@given(st.integers(1, 6000), st.integers(1, 6000), st.integers(0, 2**16))
def test_boxes_and_heat_stay_in_a_photo_of_any_shape(width, height, seed):
    rng, size = np.random.default_rng(seed), (width, height)
    corners = rng.integers(0, 38, (2, 2))
    marks = [((x, y, x + 3, y + 3), STRONG) for x, y in corners]
    tile = (0, 0, min(width, 1280), min(height, 1280))
    boxed = [("pin_hole", 0.9, (width - 0.5, height - 0.5, width, height))]
    seen = complete(view(marks[0], size=size), view(marks[1], tile=tile, size=size), boxed=boxed)
    for finding, signature in zip(seen.findings, seen.signatures, strict=True):
        assert np.linalg.norm(signature.embedding) == pytest.approx(1, abs=0.01)
        for x0, y0, x1, y1 in [
            finding.box_px,
            *([signature.heat.box_px] if signature.heat else []),
        ]:
            assert 0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height


@pytest.mark.parametrize(
    ("score", "boxed", "expected"),
    [
        (STRONG, ("pin_hole", 0.8, (176, 176, 192, 192)), ["pin_hole"]),
        (MILD, ("pin_hole", 0.3, (176, 176, 192, 192)), ["pin_hole"]),
        (STRONG, ("pin_hole", 0.3, (176, 176, 192, 192)), [UNUSUAL]),
        (STRONG, ("oil_leakage", 0.4, (150, 100, 220, 400)), ["oil_leakage", UNUSUAL]),
        (STRONG, ("oil_leakage", 0.8, (150, 100, 220, 400)), ["oil_leakage"]),
        (STRONG, ("oil_leakage", 0.8, (0, 0, 640, 640)), ["oil_leakage", UNUSUAL]),
        (STRONG, ("dirt", 0.9, (150, 150, 220, 220)), ["dirt", UNUSUAL]),
        (STRONG, ("pin_hole", 0.3, (400, 400, 416, 416)), ["pin_hole", UNUSUAL]),
    ],
)
def test_one_thing_is_reported_once(score, boxed, expected):
    seen = complete(view(((10, 10, 13, 13), score)), boxed=[boxed])
    assert labels(seen) == expected
    assert [bool(each.heat) for each in seen.signatures] == [x == UNUSUAL for x in expected]


@pytest.mark.parametrize("name", ["Dirt", "Surface dirt", *default_rules().synonyms["dirt"]])
def test_dirt_by_any_name_hides_no_spot(name):
    seen = complete(view(((10, 10, 13, 13), STRONG)), boxed=[(name, 0.9, (150, 150, 220, 220))])
    assert labels(seen) == [name, UNUSUAL]


def test_a_classifier_names_dismisses_and_leaves_what_is_new_to_it():
    taught = [(1, "burn", UNUSUAL), (2, "none", UNUSUAL), (3, "none", "pin_hole")]
    spots = [
        JudgedSpot(EMBEDDINGS[look], label, found_as, turbine, "photo")
        for look, label, found_as in taught
        for turbine in "abcd"
    ]
    receptors = [((6 * n, 2, 6 * n + 3, 5), FAINT, 2) for n in range(4)]
    others = [((2, 12, 5, 15), MILD, 1), ((12, 12, 15, 15), MILD, 7)]
    drain_holes = view(*receptors, *others, ((0, 30, 40, 40), -4, 3))
    boxed = [("pin_hole", 0.8, (20, 560, 40, 580)), ("oil_leakage", 0.8, (200, 560, 240, 600))]
    learnt = train_on_spots(STARTER, spots, name="learnt")
    seen = complete(drain_holes, boxed=boxed, model=learnt)
    assert labels(seen) == ["oil_leakage", "burn", UNUSUAL]  # No reviewer corrected the first.
    assert [each.finding.label for each in seen.dismissed] == ["pin_hole", *[UNUSUAL] * 4]
    assert unpack_body(pack_body(seen, b"")) == (seen, b"")

    scarred = view(((10, 10, 13, 13), STRONG, 3))
    seen = complete(scarred, boxed=[("pin_hole", 0.8, (160, 160, 208, 208))], model=learnt)
    assert (labels(seen), len(seen.dismissed)) == ([UNUSUAL], 1)


@pytest.mark.parametrize(
    "update",
    [
        {"kind": "yolo"},
        {"bank": None},
        {"architecture": {"style_injector": True}},
        {"backbone": BackboneReference(name="another", sha256="0")},
    ],
)
def test_a_model_whose_tokens_do_not_fit_the_bank_says_so(update):
    assert STARTER.card.seeks_unusual
    assert not with_card(**update).card.seeks_unusual
    assert with_card(**update).embedding_space is None


def test_a_wrong_bank_is_refused():
    with pytest.raises(BladerayError, match="not a bank"):
        SpotFinder(with_card(bank="blade-mask"))
    with pytest.raises(UsageError, match="blade bank"):
        load_model("blade-bank")


def test_the_starter_finds_a_crack_and_passes_a_clean_blade():
    pixels = np.full((640, 640, 3), (235, 190, 140), np.uint8)
    for x in range(190, 450):
        pixels[:, x] = 225 - 50 * ((x - 290) / 160) ** 2
    clean = cv2.GaussianBlur(pixels, (0, 0), 1)
    jags = np.random.default_rng(0).integers(-5, 6, 20).cumsum()
    crack = np.column_stack([np.arange(230, 410, 9), 300 + jags]).astype(np.int32)
    cracked = cv2.polylines(clean.copy(), [crack], False, (40, 45, 50), 2, cv2.LINE_AA)
    # Without the detector's classes, which might name the crack first.
    model = load_model(with_card(thresholds=dict.fromkeys(STARTER.card.classes, 1.0)), threads=1)
    before, after = (model.inspect(cv2.imencode(".png", x)[1].tobytes()) for x in (clean, cracked))
    assert (before.status, before.findings) == ("inspected", ())
    assert labels(after) == [UNUSUAL]
    np.testing.assert_allclose(after.findings[0].box_px, [*crack.min(0), *crack.max(0)], atol=40)
