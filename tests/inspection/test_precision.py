import numpy as np
import pytest
import torch
from torch import nn

from bladeray.errors import UsageError
from bladeray.inspection.runtime import processor
from bladeray.inspection.runtime.backend import compile_network, describe_runtime
from bladeray.inspection.runtime.onnx import cache, openvino_graph
from bladeray.inspection.runtime.onnx.network import on_one_core
from bladeray.inspection.runtime.processor import PRECISION_VARIABLE, cpu_precision, in_float32
from bladeray.models.bladeyolo.cross_mamba import CrossSS2D
from bladeray.models.embedder import FromPixels
from bladeray.models.inference_head import InferenceHead
from bladeray.models.stock import StockYolo

SQUARES = np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8)
SQUARES[:, 0, 0] = 0


@pytest.fixture(autouse=True)
def graphs(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path)
    return tmp_path / "graphs"


@pytest.fixture(params=["bfloat16", "int8"])
def precision(request, monkeypatch):
    if request.param not in processor.usable_precisions():
        pytest.skip(f"this CPU cannot compute in {request.param}")
    monkeypatch.setenv(PRECISION_VARIABLE, request.param)
    return request.param


class WithOutliers(nn.Module):
    """As in a ViT, one channel is far larger than the rest. A black pixel's token is all zeros."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.wide = nn.Linear(3, 256, bias=False), nn.Linear(256, 256)
        self.scan = CrossSS2D(256, 64, 4)
        self.embed.weight.data[7] *= 40
        self.wide.weight.data[:, 7] /= 40

    def forward(self, pixels):
        tokens = self.wide(self.embed(pixels / 255))
        return tokens, self.scan(tokens, tokens)


def compiled(threads=1):
    return compile_network(WithOutliers, 8, "cpu", threads, "with outliers")


@pytest.mark.parametrize(
    ("features", "best"),
    [
        ((), "float32"),
        (("AVX2",), "float32"),
        (("VNNI",), "int8"),
        (("VNNI", "bfloat16"), "bfloat16"),
    ],
)
def test_the_best_format_is_chosen_unless_the_user_chose(monkeypatch, features, best):
    monkeypatch.setattr(processor, "cpu_features", lambda: features)
    monkeypatch.delenv(PRECISION_VARIABLE)
    assert cpu_precision() == best
    assert (best in describe_runtime("cpu", 1)) == (best != "float32")
    with in_float32():
        assert cpu_precision() == "float32"
    monkeypatch.setenv(PRECISION_VARIABLE, "float32")
    assert cpu_precision() == "float32"


@pytest.mark.parametrize("chosen", ["bfloat16", "fp32"])
def test_a_format_that_the_cpu_lacks_is_refused(monkeypatch, chosen):
    monkeypatch.setattr(processor, "cpu_features", lambda: ("AVX2", "VNNI"))
    monkeypatch.setenv(PRECISION_VARIABLE, chosen)
    with pytest.raises(UsageError, match=rf"{PRECISION_VARIABLE} is '{chosen}'.*int8 or float32"):
        cpu_precision()


def test_answers_are_rounded_only_a_little(precision):
    exact = WithOutliers()(torch.from_numpy(SQUARES))
    for found, wanted in zip(compiled()(SQUARES), exact, strict=True):
        error = np.linalg.norm(found - wanted.detach().numpy()) / wanted.norm().item()
        assert found.dtype == np.float32
        assert 1e-4 < error < 0.04


def test_an_answer_is_the_same_in_any_batch_on_any_cores(precision):
    alone, shared = compiled(threads=1)(SQUARES[2:]), compiled(threads=2)
    with on_one_core():
        in_a_crowd = shared(SQUARES)
    for outputs in (shared(SQUARES), shared(SQUARES[1:]), in_a_crowd):
        assert all(np.array_equal(a[0], b[-1]) for a, b in zip(alone, outputs, strict=True))


@pytest.mark.parametrize("precision", ["bfloat16"], indirect=True)
def test_boxes_are_decoded_in_float32(precision):
    torch.manual_seed(0)
    detector = StockYolo("yolov8n", 2).eval()
    pixels = torch.randint(256, (1, 320, 320, 3), dtype=torch.uint8)
    wanted = FromPixels(detector)(pixels).detach().numpy()
    detector.head = InferenceHead(detector.head, 320, 0.0)
    (found,) = compile_network(lambda: FromPixels(detector), 320, "cpu", 1, "yolo")(pixels.numpy())
    np.testing.assert_allclose(found[:, :4], wanted[:, :4], atol=0.2)  # bfloat16's steps are 2 px.


@pytest.mark.parametrize("precision", ["bfloat16"], indirect=True)
def test_a_graph_is_compiled_again_if_cut_short_or_for_another_cpu(precision, graphs, monkeypatch):
    wanted = compiled()(SQUARES)[0]
    file = next(graphs.glob("*/0.graph"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert np.array_equal(compiled()(SQUARES)[0], wanted)
    monkeypatch.setattr(openvino_graph, "describe_cpu", lambda: "another")
    compiled()
    assert len([*graphs.glob("*/")]) == 2
