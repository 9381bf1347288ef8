import numpy as np
import pytest
from PIL import Image

from bladeray.datasets.labels import LabelledPhoto
from bladeray.evaluation.metrics import EvaluatedPhoto
from bladeray.evaluation.saliency import saliencies, weak_scores
from bladeray.inspection.boxes import Detections


def square(side, confidence=1.0):
    box = np.array([[20, 20, 20 + side, 20 + side]], np.float32)
    return Detections(box, np.array([confidence], np.float32), np.zeros(1, np.int64))


def drawn(side, contrast):
    pixels = np.full((100, 100, 3), 100, np.uint8)
    pixels[20 : 20 + side, 20 : 20 + side] += contrast
    return pixels


def test_contrast_is_against_a_ring_clipped_to_the_photo():
    pixels = drawn(20, 30)
    pixels[46:] = 255  # just outside the ring
    boxes = np.array([[20, 20, 40, 40], [0, 0, 8, 8], [0, 0, 100, 100]], np.float32)
    np.testing.assert_allclose(saliencies(pixels, boxes), [[0.04, 30], [0.0064, 0], [1, np.nan]])


def test_only_boxes_both_small_and_faint_are_weak(tmp_path):
    looks = [(4, 2), (6, 3), (4, 90), (40, 1), *[(30, 50)] * 3]
    confidences = [0.9, 0.1, *[0.01] * 5]
    photos, outcomes = [], []
    for index, ((side, contrast), confidence) in enumerate(zip(looks, confidences, strict=True)):
        Image.fromarray(drawn(side, contrast)).save(tmp_path / f"{index}.png")
        photos.append(LabelledPhoto(tmp_path / f"{index}.png", ()))
        outcomes.append(EvaluatedPhoto(square(side), square(side, confidence)))
    assert weak_scores(photos, outcomes, [0.5]) == pytest.approx(
        {"boxes": 1, "photos": 1, "map50": 1, "map50_95": 1}
        | {"recall": 1, "recall_at_any_confidence": 1}
    )
    missed = weak_scores(photos, outcomes, [0.95])
    assert (missed["recall"], missed["recall_at_any_confidence"]) == (0, 1)
    assert weak_scores(photos[2:4], outcomes[2:4], [0.5])["recall"] is None
