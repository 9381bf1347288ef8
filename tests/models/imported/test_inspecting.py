import shutil

import cv2
import numpy as np
import pytest

import bladeray
from bladeray.inspection.imported.decoding import decode, mask_contours
from bladeray.models.folder import read_model
from bladeray.models.imported.layout import Layout
from bladeray.records.destination import MODEL_FOLDER
from testkit.checkpoints import draw_photo, largest_gaps, predicted, without_mask


@pytest.mark.parametrize("model", ["detector", "end_to_end_onnx"])
def test_boxes_are_those_of_ultralytics(model, request, tmp_path):
    file = request.getfixturevalue(model)
    inspector = bladeray.load_model(without_mask(file), device="cpu", tile_px=0)
    for size_px in [(64, 64), (301, 130)]:
        photo = draw_photo(tmp_path / "photo.jpg", *size_px)
        findings = inspector.inspect(photo).findings
        gap_px, gap = largest_gaps(findings, predicted(file, photo))
        assert len(findings) > 3
        assert gap_px < 0.05
        assert gap < 1e-3


def test_outlines_hold_the_masks_of_ultralytics(end_to_end_onnx, tmp_path):
    photo = draw_photo(tmp_path / "photo.png", 64, 64)
    findings = bladeray.load_model(without_mask(end_to_end_onnx)).inspect(photo).findings
    masks = predicted(end_to_end_onnx, photo).masks.data.numpy()
    assert findings
    for finding, mask in zip(findings, masks, strict=True):
        outline, centres = np.float32(finding.outline_px), np.argwhere(mask)[:, ::-1] + 0.5
        assert min(cv2.pointPolygonTest(outline, x, True) for x in centres.tolist()) > -1
        np.testing.assert_allclose(outline.min(0), centres.min(0), atol=1)
        np.testing.assert_allclose(outline.max(0), centres.max(0), atol=1)


def test_a_mask_of_one_pixel_has_its_size():
    prototypes = -np.ones((1, 8, 8), np.float32)
    prototypes[0, 3, 5] = 1
    (contour,) = mask_contours(prototypes, np.float32([1]), np.float32([2, 1, 7, 7]), (8, 8))
    assert sorted(contour.tolist()) == [[5, 3], [5, 4], [6, 3], [6, 4]]


def test_rt_detrs_boxes_are_shares_of_the_input():
    layout = Layout(output="queries", masks=False, width_px=200, height_px=100, stride_px=None)
    rows = np.float32([[0.5, 0.5, 0.2, 0.2, 0.9, 1]] * 2 + [[0.1, 0.1, 0.1, 0.1, 0.3, 0]])
    found, _ = decode(rows, layout, np.float32([0.5, 0.5]))
    np.testing.assert_allclose(found.boxes_px, [[80, 40, 120, 60]] * 2, atol=1e-4)


def test_a_tiled_survey_outlines_its_findings_and_keeps_its_model(
    end_to_end_onnx, small_farm, without_ray, tmp_path
):
    draw_photo(small_farm.source / "T1/a.jpg", 300, 200)
    without_mask(end_to_end_onnx).write(tmp_path / "model")
    bladeray.survey(small_farm.source, small_farm.out, model=str(tmp_path / "model"), tile_px=128)
    findings = small_farm.rows("findings")
    assert findings
    for row in findings:
        points = np.reshape(row["outline_px"], (-1, 2))
        assert (points >= [row["x0_px"] - 0.1, row["y0_px"] - 0.1]).all()
        assert (points <= [row["x1_px"] + 0.1, row["y1_px"] + 0.1]).all()
    shutil.rmtree(tmp_path / "model")
    assert read_model(small_farm.out / MODEL_FOLDER).weights == (end_to_end_onnx.read_bytes())
