import numpy as np
import pytest

from bladeray.evaluation.detector import detection_scores
from bladeray.evaluation.metrics import EvaluatedPhoto, average_precisions, best_thresholds
from bladeray.inspection.boxes import Detections


def boxes(*rows):
    """Each row is a 10 px square's left edge, class and confidence."""
    table = np.array(rows, np.float32).reshape(-1, 3)
    corners = table[:, :1] * [1, 0, 1, 0] + [0, 0, 10, 10]
    return Detections(corners.astype(np.float32), table[:, 2], table[:, 1].astype(np.int64))


TWO = boxes((0, 0, 1), (50, 0, 1))


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (boxes(), [0, 0]),
        (boxes((0, 0, 0.9), (50, 0, 0.8)), [1, 1]),
        (boxes((0, 0, 0.9)), [51 / 101] * 2),
        (boxes((0, 0, 0.9), (20, 0, 0.8), (50, 0, 0.7)), [(51 + 50 * 2 / 3) / 101] * 2),
        (boxes((2, 0, 0.9), (52, 0, 0.8)), [1, 0.4]),
    ],
)
def test_average_precision_is_cocos(found, expected):
    scores = average_precisions([EvaluatedPhoto(TWO, found)], class_count=2)
    np.testing.assert_allclose(scores, [expected, [np.nan, np.nan]])


def test_the_threshold_falls_between_hits_and_false_alarms():
    found = boxes((0, 0, 0.9), (50, 0, 0.6), (20, 0, 0.2), (30, 0, 0.1))
    assert best_thresholds([EvaluatedPhoto(TWO, found)], 2) == pytest.approx([0.4, 0.25], abs=0.01)


def test_precision_recall_and_confusion_at_the_thresholds():
    found = boxes((0, 1, 0.95), (0, 0, 0.9), (50, 1, 0.8), (20, 0, 0.1))
    outcomes = [EvaluatedPhoto(TWO, found, "T1"), EvaluatedPhoto(boxes((0, 0, 1)), boxes(), "T2")]
    scores = detection_scores(outcomes, {"rust": 0.5, "chip": 0.5})
    assert scores["confusion"]["counts"] == [[1, 1, 1], [0, 0, 0], [0, 1, 0]]
    rust, chip = scores["classes"].values()
    assert (rust["precision"], rust["recall"]) == (1, pytest.approx(1 / 3))
    assert (chip["ap50"], chip["recall"], chip["ap50_interval"]) == (None, None, None)
    assert scores["map50_interval"] == pytest.approx([0, 51 / 101])
