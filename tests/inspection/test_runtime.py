from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from bladeray.errors import BladerayError, UsageError
from bladeray.inspection import runtime
from bladeray.inspection.runtime import compile_network, resolve_device, torch_network

ROWS = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32)


class TwoWays(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.linspace(-1, 1, 24).reshape(8, 3))

    def forward(self, first, second):
        return first @ self.weight, (first + second).relu()


@pytest.fixture(autouse=True)
def graphs(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "user_cache_path", lambda name: tmp_path)
    return tmp_path / "graphs"


def compiled(build=TwoWays, key="two-ways"):
    return compile_network(build, [ROWS[:1], ROWS[:1]], "cpu", 1, key)


@pytest.mark.parametrize(
    ("make", "tolerance"),
    [(compiled, 1e-5), (lambda: torch_network(TwoWays(), "cpu", "float16"), 1e-2)],
    ids=["graph", "half precision"],
)
def test_agrees_with_pytorch(make, tolerance):
    expected = TwoWays()(torch.from_numpy(ROWS), torch.from_numpy(ROWS * 2))
    for found, wanted in zip(make()(ROWS, ROWS * 2), expected, strict=True):
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, wanted.detach(), atol=tolerance)


def test_an_answer_is_the_same_in_any_batch():
    network = compiled()
    assert np.array_equal(network(ROWS, ROWS)[0][3:4], network(ROWS[3:4], ROWS[3:4])[0])


def test_workers_that_start_together_build_once():
    builds = []

    def build():
        builds.append(1)
        return TwoWays()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(compiled, [build] * 4))
    assert len(builds) == 1
    compiled(build, "other weights")
    assert len(builds) == 2


def test_the_cache_is_bounded(graphs, monkeypatch):
    compiled(key="first")
    (first,) = graphs.glob("*.onnx")
    monkeypatch.setattr(runtime, "_CACHE_LIMIT_BYTES", first.stat().st_size)
    compiled(key="second")
    assert len(list(graphs.glob("*.onnx"))) == 1
    assert not first.exists()


def test_a_cache_that_cannot_be_written_names_the_remedy(graphs):
    graphs.write_text("a file is in the way")
    with pytest.raises(BladerayError, match="XDG_CACHE_HOME"):
        compiled()


def test_devices(monkeypatch):
    monkeypatch.setattr(runtime, "_has_cuda", lambda: True)
    assert [resolve_device(each) for each in ("auto", "cpu", "cuda")] == ["cuda", "cpu", "cuda"]
    monkeypatch.setattr(runtime, "_has_cuda", lambda: False)
    assert resolve_device("auto") == "cpu"
    with pytest.raises(BladerayError, match="no CUDA GPU"):
        resolve_device("cuda")
    with pytest.raises(UsageError, match="'gpu'"):
        resolve_device("gpu")
