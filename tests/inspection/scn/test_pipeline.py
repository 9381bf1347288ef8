import copy
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bladeray import load_model
from bladeray.datasets.farm import draw_farm
from bladeray.errors import BladerayError, UnreadablePhotoError, UsageError
from bladeray.evaluation.scn import evaluate_scn
from bladeray.inspection.boxes import ious
from bladeray.inspection.scn.blade_crops import _edges_by_band, crop_windows, distinct_blades
from bladeray.inspection.scn.pipeline import decide
from bladeray.models.backbone import IMAGENET_MEAN, IMAGENET_STD, load_backbone
from bladeray.models.folder import STARTERS_FOLDER, read_model
from bladeray.photo.decode import open_photo


@pytest.fixture(scope="module")
def starter():
    return load_model("scn", device="cpu", threads=1)


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    return draw_farm(folder, turbines=1, blades="A", sides=["PS"], stations=4, turn_rotor=True)


def prepared(inspector, farm):
    files = [(farm.source / photo.path).read_bytes() for photo in farm.photos]
    return [inspector.prepare(open_photo(content)) for content in files]


def with_threshold(inspector, threshold):
    changed = copy.copy(inspector)
    changed.card = inspector.card.model_copy(update={"thresholds": {"oil_leakage": threshold}})
    return changed


def test_blades_are_found_where_they_were_drawn(starter, farm):
    overlaps = [
        ious(np.reshape(inspection.blades_px, (-1, 4)), np.array([photo.blade_px])).max(initial=0)
        for inspection, photo in zip(
            starter.inspect_batch(prepared(starter, farm)), farm.photos, strict=True
        )
    ]
    assert np.median(overlaps) > 0.5


def test_a_photo_gets_one_answer_in_any_batch(starter, farm):
    reporting_all, frames = with_threshold(starter, 0), prepared(starter, farm)
    together = reporting_all.inspect_batch(frames)
    assert together == [reporting_all.inspect_batch([frame])[0] for frame in frames]
    assert [each.box_px for each in together[-1].findings] == [*together[-1].blades_px] != []


def test_many_photos_are_answered_in_order_up_to_a_bad_one(starter, farm, tmp_path):
    files = [farm.source / photo.path for photo in farm.photos]
    batching = copy.copy(starter)
    batching.batch_size = 3
    wanted = [*map(starter.inspect, files)]
    assert [*batching.inspect_all(files)] == wanted
    answers = batching.inspect_all([*files, tmp_path / "gone.jpg", *files])
    assert [next(answers) for _ in files] == wanted
    with pytest.raises(UnreadablePhotoError, match=r"gone\.jpg"):
        next(answers)
    with pytest.raises(UsageError, match="many photos"):
        next(batching.inspect_all(str(farm.source)))


def test_a_photo_of_nothing_is_not_inspected(starter):
    sky = cv2.imencode(".jpg", np.full((480, 640, 3), (235, 190, 140), np.uint8))[1]
    inspection = starter.inspect(sky.tobytes())
    assert (inspection.status, inspection.findings, inspection.blades_px) == ("no_blade", (), ())


def test_the_screen_changes_no_finding(starter, farm):
    frames, exact = prepared(starter, farm), with_threshold(starter, 0)
    assert starter.screen is not None
    exact.screen = None
    findings = [each for photo in exact.inspect_batch(frames) for each in photo.findings]
    # A threshold on a blade's very confidence is the hardest case.
    threshold = max(each.confidence for each in findings) - 1e-9
    screened = with_threshold(starter, threshold).inspect_batch(frames)
    expected = [each for each in findings if each.confidence >= threshold]
    assert [each for photo in screened for each in photo.findings] == expected


def test_the_embedder_gives_what_timm_gives(starter, farm):
    crop = cv2.resize(prepared(starter, farm)[0].photo.pixels(), (224, 224))
    normalised = torch.tensor((crop / 255 - IMAGENET_MEAN) / IMAGENET_STD).float()
    expected = load_backbone(starter.model.backbone, img_size=224)(
        normalised.permute(2, 0, 1)[None]
    )
    np.testing.assert_allclose(starter.embedder.embed([crop]), expected, atol=1e-3)


def test_a_warm_start_imports_no_torch(starter):
    code = (
        "import sys, bladeray; bladeray.load_model('scn', device='cpu'); "
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_likeliest_defect_that_reaches_its_threshold_is_reported():
    rows = np.array([[0.8, 0.1, 0.1], [0.2, 0.45, 0.35], [0.1, 0.6, 0.3], [0.65, 0.05, 0.3]])
    labels = decide(rows, ("none", "oil", "crack"), {"oil": 0.5, "crack": 0.3})
    assert labels == ["none", "crack", "oil", "crack"]


def test_part_of_a_blade_is_not_another_blade():
    blade, part, other, sliver = [0, 0, 20, 100], [2, 50, 21, 99], [15, 0, 60, 90], [9, 0, 9, 50]
    kept = distinct_blades(np.array([sliver, blade, part, other], np.float32))
    assert kept.tolist() == [blade, other]


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 300)), min_size=2, max_size=2))
def test_a_window_holds_its_blade_and_stays_in_the_photo(corners):
    blade = np.sort(np.array(corners, np.float32), axis=0).reshape(1, 4)
    (window,) = crop_windows(blade, 400, 300)
    assert (window[:2] >= 0).all() and (window[:2] <= blade[0, :2]).all()
    assert (window[2:] <= (400, 300)).all() and (window[2:] >= blade[0, 2:]).all()


def test_damaged_weights_are_named():
    saved = read_model("scn")
    with pytest.raises(BladerayError, match="scn is not a whole scn model"):
        load_model(replace(saved, weights=saved.weights[:-100]))


def test_the_starter_is_small_and_credited():
    assert sum(file.stat().st_size for file in (STARTERS_FOLDER / "scn").iterdir()) < 15e6
    assert any("CC BY 4.0" in line for line in read_model("scn").card.credit)


def test_the_starter_tells_oil_from_none_on_unseen_turbines(real_data):
    assert evaluate_scn(read_model("scn"), real_data / "fleet")["balanced_accuracy"] >= 0.85


@given(seed=st.integers(0, 1000))
def test_edges_are_found_band_by_band_as_in_the_whole_square(seed):
    rng, square = np.random.default_rng(seed), np.full((64, 64, 3), 200, np.uint8)
    square[*rng.integers(0, 64, (2, 3))] = 0
    (x0, x1), (y0, y1) = np.sort(rng.choice(65, (2, 2), replace=False)).tolist()
    wanted = cv2.Canny(square, 32, 32)[y0:y1, x0:x1].any()
    assert any(_edges_by_band(square, x0, y0, x1, y1)) == wanted
