import numpy as np
import pytest

from bladeray.evaluation.label_scores import calibration_scores, label_scores
from bladeray.training.scn import fit
from bladeray.training.scn.fit import fit_scn


@pytest.fixture(autouse=True)
def small_search(monkeypatch):
    monkeypatch.setattr(fit, "SIZES", (10, 60))


def test_probabilities_hold_on_unseen_data_of_any_scale():
    random = np.random.default_rng(0)
    class_ids = random.integers(0, 3, 2600)
    features = 1000 + 50 * (1.5 * np.eye(8)[class_ids] + random.normal(size=(2600, 8)))
    groups = [str(row % 20) for row in range(600)]
    scn = fit_scn(features[:600], class_ids[:600], groups, 3).scn
    probabilities = scn.probabilities(scn.scores(features[600:]))
    assert (probabilities.argmax(axis=1) == class_ids[600:]).mean() > 0.73  # 0.76 is the most
    assert calibration_scores(probabilities, class_ids[600:])["expected_error"] < 0.05


def test_copies_within_a_group_do_not_flatter_the_scores():
    random = np.random.default_rng(0)
    features = np.repeat(random.normal(size=(60, 64)), 4, axis=0)
    class_ids = np.repeat(random.integers(0, 2, 60), 4)
    fitted = fit_scn(features, class_ids, [str(row // 4) for row in range(240)], 2)
    assert (fitted.held_out_probabilities.argmax(axis=1) == class_ids).mean() < 0.7
    assert fitted.held_out_probabilities.max(axis=1).mean() < 0.7


def test_a_class_seen_in_one_group_alone_is_still_learnt():
    class_ids = np.repeat([0, 1, 0, 1, 2], 10)
    features = np.eye(4)[class_ids] + np.random.default_rng(0).normal(0, 0.05, (50, 4))
    scn = fit_scn(features, class_ids, [str(row // 10) for row in range(50)], 3).scn
    assert np.array_equal(scn.scores(features).argmax(axis=1), class_ids)


def test_scores_by_hand():
    scores = label_scores(["a", "a", "a", "b"], ["a", "a", "c", "b"])
    assert (scores["accuracy"], scores["balanced_accuracy"]) == (0.75, 0.8333)
    assert scores["macro_f1"] == 0.6
    assert scores["classes"]["c"] == {"examples": 0, "precision": 0, "recall": None, "f1": 0}
    assert scores["confusion"]["counts"] == [[2, 0, 1], [0, 1, 0], [0, 0, 0]]
    half_right = calibration_scores(np.array([[0.9, 0.1]] * 2), np.array([0, 1]))
    assert half_right["expected_error"] == 0.4
