from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.runtime import backend
from bladeray.inspection.runtime.backend import compile_network, resolve_device
from bladeray.inspection.runtime.onnx import cache
from bladeray.inspection.runtime.square_network import compile_saved
from bladeray.models.bladeyolo.cross_mamba import CrossSS2D
from bladeray.models.bladeyolo.style import style_image
from bladeray.models.embedder import FromPixels
from bladeray.models.folder import SavedModel
from bladeray.models.inference_head import InferenceHead
from bladeray.models.loading import load_detector
from bladeray.models.stock import StockYolo
from testkit.untrained import PAPER_SIZE, untrained

SQUARES = np.random.default_rng(0).integers(0, 256, (5, 8, 8, 3), np.uint8)


class TwoWays(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.linspace(-1, 1, 12).reshape(3, 4))

    def forward(self, pixels):
        return pixels / 255 @ self.weight, pixels.float().mean(1)


@pytest.fixture(autouse=True)
def graphs(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path)
    return tmp_path / "graphs"


def compiled(build=TwoWays, key="two-ways", threads=1):
    return compile_network(build, 8, "cpu", threads, key)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_agrees_with_pytorch(threads):
    expected = TwoWays()(torch.from_numpy(SQUARES))
    for found, wanted in zip(compiled(threads=threads)(SQUARES), expected, strict=True):
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, wanted.detach(), atol=1e-5)


def test_an_answer_is_the_same_in_any_batch():
    network = compiled(threads=2)
    assert np.array_equal(network(SQUARES)[0][3:4], network(SQUARES[3:4])[0])


def test_boxes_are_left_out_only_where_no_score_reaches_the_lowest():
    torch.manual_seed(0)
    detector = StockYolo("yolov8n", 2).eval()
    pixels = torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8)
    wanted = FromPixels(detector)(pixels).detach().numpy()
    # A new head's scores rise fourfold from level to level, and the last level has four cells.
    detector.head = InferenceHead(detector.head, 64, float(wanted[0, 4:, -4:].min()) * 0.9)
    (found,) = compile_network(lambda: FromPixels(detector), 64, "cpu", 1, "yolo")(pixels.numpy())
    np.testing.assert_allclose(found[:, 4:], wanted[:, 4:], atol=1e-6)
    np.testing.assert_allclose(found[:, :4, -4:], wanted[:, :4, -4:], atol=1e-3)
    assert not found[:, :4, :-4].any()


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


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_text("x")])
def test_a_graph_that_is_lost_from_the_cache_is_built_again(graphs, damage):
    network = compiled()
    damage(next(graphs.glob("*/0.graph")))
    assert np.array_equal(compiled()(SQUARES)[0], network(SQUARES)[0])


def test_the_cache_is_bounded(graphs, monkeypatch):
    compiled(key="first")
    (first,) = graphs.glob("*/")
    monkeypatch.setattr(cache, "_CACHE_LIMIT_BYTES", (first / "0.graph").stat().st_size)
    compiled(key="second")
    assert len(list(graphs.glob("*/"))) == 1
    assert not first.exists()


def test_a_cache_that_cannot_be_written_names_the_remedy(graphs):
    graphs.write_text("a file is in the way")
    with pytest.raises(BladerayError, match="XDG_CACHE_HOME"):
        compiled()


def test_devices(monkeypatch):
    monkeypatch.setattr(backend, "_has_cuda", lambda: True)
    assert [resolve_device(each) for each in ("auto", "cpu", "cuda")] == ["cuda", "cpu", "cuda"]
    monkeypatch.setattr(backend, "_has_cuda", lambda: False)
    assert resolve_device("auto") == "cpu"
    with pytest.raises(BladerayError, match="no CUDA GPU"):
        resolve_device("cuda")
    with pytest.raises(UsageError, match="'gpu'"):
        resolve_device("gpu")


@pytest.mark.parametrize(
    ("kind", "architecture"),
    [("bladeyolo", PAPER_SIZE), ("yolo", {"variant": "yolov8n"}), ("yolo", {"variant": "yolo12n"})],
)
def test_a_detector_runs_as_it_was_trained(kind, architecture):
    torch.manual_seed(0)
    saved = untrained(kind, architecture, input_px=64)
    squares = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)
    # With its first statistics a network's signal dies out, and any graph gives the head's biases.
    network = load_detector(saved)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train().momentum = 1
    with torch.no_grad():
        FromPixels(network)(torch.from_numpy(squares))
        wanted = FromPixels(network.eval())(torch.from_numpy(squares))
    assert (wanted[0] - wanted[1]).abs().max() > 1

    saved = SavedModel.from_tensors(saved.card, network.own_tensors())
    (found,) = compile_saved(saved, "cpu", 2, 0.0)(squares)

    np.testing.assert_allclose(found[:, :4], wanted[:, :4], atol=0.1)
    np.testing.assert_allclose(found[:, 4:], wanted[:, 4:], rtol=0.01)


class WithCustomOps(nn.Module):
    """Its first output is made before the custom ops, and its weights are used on both sides."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.widen, self.scan = nn.Conv2d(3, 16, 1), CrossSS2D(16, 128, 4)
        nn.init.uniform_(self.scan.step_bias, -20, 20)
        nn.init.zeros_(self.scan.D)

    def forward(self, images):
        plain = self.widen(images).permute(0, 2, 3, 1)
        styled = self.widen(style_image(images)).permute(0, 2, 3, 1)
        return plain, styled, self.scan(plain, styled)


@pytest.mark.parametrize("threads", [1, 2])
def test_custom_op_kernels_give_what_pytorch_gives(graphs, threads):
    found = compiled(lambda: FromPixels(WithCustomOps()), threads=threads)(SQUARES)
    wanted = FromPixels(WithCustomOps())(torch.from_numpy(SQUARES))
    for each, truth in zip(found, wanted, strict=True):
        np.testing.assert_allclose(each, truth.detach(), atol=1e-5)
    assert len([*graphs.glob("*/*.graph")]) == 3
