from dataclasses import replace

import numpy as np
import pytest

from bladeray.datasets.drawing.layer import LABELS
from bladeray.inspection.cascade.findings import findings_of
from bladeray.inspection.cascade.grouping import grouped
from bladeray.inspection.cascade.judging import Judged, judge
from bladeray.inspection.cascade.proposals import Candidate, Proposals
from bladeray.inspection.cascade.regions import Region
from bladeray.models.cascade.folder import CascadeArchitecture
from bladeray.models.folder import read_model


def odds(**shares):
    return np.array([shares.get(name, 0) for name in LABELS], np.float32)


def region(x0, y0, x1, y1):
    outline = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], np.float32)
    return Region(outline, odds(erosion=1), outline[0], 1, 10)


def piece(box, confidence=0.9, **names):
    return Judged(region(*box), confidence, odds(**names)[1:], np.ones(4))


def labels_of(*pieces):
    return sorted(each.label for each in grouped(pieces, [], LABELS[1:], 2000))


def test_pitting_along_an_edge_is_one_erosion():
    pits = [piece((x, 500, x + 120, 520), erosion=0.7, paint_off=0.3) for x in range(0, 900, 200)]
    (group,) = grouped(pits, [region(930, 500, 990, 520)], LABELS[1:], 2000)
    assert group.label == "erosion"
    assert np.ptp(group.outline_px([]), axis=0) == pytest.approx([990, 20])


def test_patches_side_by_side_across_the_blade_stay_apart():
    patches = [piece((0, y, 200, y + 30), erosion=1) for y in (0, 150)]
    assert labels_of(*patches) == ["erosion"] * 2


def test_a_strike_is_not_also_pin_holes():
    holes = [piece((x, 50, x + 6, 56), pin_hole=1) for x in (20, 60, 100)]
    assert labels_of(piece((0, 0, 200, 120), lightning=1), *holes) == ["lightning"]


def test_a_plain_crack_in_a_bald_patch_is_not_swallowed():
    patch, crack = piece((0, 0, 400, 300), paint_off=1), piece((50, 50, 150, 60), crack=0.9)
    assert labels_of(patch, crack) == ["crack", "paint_off"]


@pytest.mark.parametrize(
    ("names", "label"),
    [
        ({"oil_leakage": 0.65, "lightning": 0.35}, "unusual"),
        ({"paint_off": 0.6, "crack": 0.2, "lightning": 0.2}, "unusual"),
        ({"oil_leakage": 0.4, "pin_hole": 0.3, "erosion": 0.3}, "unusual"),
        ({"crack": 0.35, "lightning": 0.25, "oil_leakage": 0.4}, "crack"),
        ({"erosion": 0.5, "paint_off": 0.45, "crack": 0.05}, "erosion"),
    ],
)
def test_what_may_be_structural_never_gets_a_mild_name(names, label):
    assert labels_of(piece((0, 0, 100, 100), **names)) == [label]


def confidence(side_px, on_tower=0.0, taught=()):
    seen = odds(none=0.15, paint_off=0.85)
    candidate = Candidate(
        region(0, 0, side_px, side_px), odds(none=0.9, paint_off=0.1), seen, on_tower
    )
    architecture = CascadeArchitecture(labels=LABELS, frame_labels=len(LABELS), taught=taught)
    return judge(candidate, seen, np.ones(4), architecture, (5000, 3000)).confidence


def test_a_speck_needs_more_evidence_unless_its_class_was_taught():
    assert confidence(20) < 0.5 < confidence(400)
    assert confidence(20, taught=("paint_off",)) > 0.5


def test_damage_on_the_tower_is_no_finding():
    assert confidence(400, on_tower=0.6) < 0.2


def test_a_patch_beside_an_eroded_edge_is_a_defect_of_its_own():
    edge, patch = piece((0, 0, 1000, 20), erosion=1), piece((400, 80, 480, 150), paint_off=1)
    assert labels_of(edge, patch) == ["erosion", "paint_off"]


def test_a_small_mark_takes_its_outline_from_the_finest_map():
    coarse = replace(region(0, 0, 200, 200), pixel_px=8)
    (group,) = grouped([replace(piece((0, 0, 1, 1), crack=1), region=coarse)], [], LABELS[1:], 2000)
    assert np.ptp(group.outline_px([region(70, 70, 130, 130)]), axis=0) == pytest.approx([60, 60])
    assert np.ptp(group.outline_px([region(90, 90, 100, 100)]), axis=0) == pytest.approx([200, 200])
    most, speck = region(10, 0, 190, 110), region(0, 0, 60, 60)
    assert np.ptp(group.outline_px([most]), axis=0) == pytest.approx([200, 200])
    assert np.ptp(group.outline_px([speck]), axis=0) == pytest.approx([60, 60])


@pytest.mark.parametrize(
    ("box", "label"),
    [((500, 0, 560, 40), "unusual"), ((500, 0, 560, 400), "crack"), ((500, 90, 560, 130), "crack")],
)
def test_a_sliver_at_the_frames_border_is_not_called_a_crack(box, label):
    card = read_model("cascade").card
    found, _ = findings_of([piece(box, crack=1)], Proposals(), None, card, (2000, 1500), None)
    assert [finding.label for finding, _ in found] == [label]


def test_a_leak_takes_in_its_sooty_end_but_not_a_plain_strike():
    leak, end = piece((0, 0, 100, 600), 0.99, oil_leakage=1), (0, 550, 80, 640)
    assert labels_of(leak, piece(end, 0.7, lightning=1)) == ["oil_leakage"]
    assert labels_of(leak, piece(end, 0.95, lightning=1)) == ["lightning", "oil_leakage"]
