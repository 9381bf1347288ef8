import numpy as np
import pytest

from bladeray.training.scn.growth import CANDIDATES, CONTRACTIONS, WEIGHT_RANGES, grow


def problem(rows=120, features=6):
    random = np.random.default_rng(1)
    inputs = random.normal(size=(rows, features))
    class_ids = (inputs[:, 0] * inputs[:, 1] > 0) + (inputs[:, 2] > 0).astype(int)
    return inputs, np.eye(3)[class_ids], random.uniform(0.5, 2, rows)


def plain_sc3(inputs, targets, row_weights, max_nodes, ridge, random):
    """The algorithm as it is written down, with a pseudo-inverse after every node."""
    roots = np.sqrt(row_weights)[:, None]
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    wanted = np.vstack([roots * targets, np.zeros((max_nodes, targets.shape[1]))])
    own_rows = np.sqrt(ridge) * np.eye(max_nodes)

    def next_node(residual, number):
        for limit in WEIGHT_RANGES:
            candidates = random.uniform(-limit, limit, (inputs.shape[1], CANDIDATES)).T
            for r in CONTRACTIONS:
                qualified = []
                for node in candidates:
                    h = np.append(roots[:, 0] / (1 + np.exp(-inputs @ node)), own_rows[number - 1])
                    mu = (1 - r) / (number + 1)
                    xi = [(e @ h) ** 2 / (h @ h) - (1 - r - mu) * (e @ e) for e in residual.T]
                    if min(xi) >= 0:
                        qualified.append((sum(xi), node, h))
                if qualified:
                    return max(qualified, key=lambda each: each[0])[1:]
        pytest.fail("no node qualified")

    chosen, residual = [], wanted
    for number in range(1, max_nodes + 1):
        chosen.append(next_node(residual, number))
        nodes, hidden = (np.column_stack(each) for each in zip(*chosen, strict=True))
        outputs = np.linalg.pinv(hidden) @ wanted
        residual = wanted - hidden @ outputs
    return nodes, outputs


@pytest.mark.parametrize("ridge", [0, 0.5])
def test_incremental_qr_equals_the_pseudo_inverse_at_every_size(ridge):
    growth = grow(*problem(), max_nodes=30, ridge=ridge, random=np.random.default_rng(0))
    for size in (7, 30):
        nodes, outputs = plain_sc3(*problem(), size, ridge, np.random.default_rng(0))
        network = growth.first(size)
        assert np.array_equal(np.vstack([network.hidden_weights, network.hidden_biases]), nodes)
        np.testing.assert_allclose(network.output_weights, outputs, atol=1e-7)


def test_growth_stops_once_the_targets_are_met():
    inputs, targets, weights = problem(rows=12)
    growth = grow(inputs, targets, weights, max_nodes=50, ridge=0, random=np.random.default_rng(0))
    assert len(growth.hidden_biases) <= 12
    np.testing.assert_allclose(growth.first(50).scores(inputs), targets, atol=1e-3)


def test_growth_stops_when_no_node_can_help():
    same_inputs, targets = np.ones((8, 3)), np.eye(2)[[0, 1] * 4]
    random = np.random.default_rng(0)
    growth = grow(same_inputs, targets, np.ones(8), max_nodes=50, ridge=0, random=random)
    assert len(growth.hidden_biases) == 1
    np.testing.assert_allclose(growth.first(50).scores(same_inputs), 0.5)
