import pytest

from bladeray.experiments.model_size import model_size
from bladeray.models.backbone import DINOV2, reference_to
from bladeray.models.card import ModelCard, View


def test_a_stock_model_has_the_size_that_ultralytics_publishes():
    classes, view = tuple(map(str, range(80))), View(input_px=320)
    card = ModelCard(
        name="stock", kind="yolo", classes=classes, view=view, architecture={"variant": "yolo11n"}
    )
    size = model_size(card)
    assert size.parameters == 2_624_080
    assert 4 * size.gflops == pytest.approx(6.5, abs=0.1)


def test_the_frozen_backbone_and_its_attention_are_counted_apart():
    card = ModelCard(
        name="blade",
        kind="bladeyolo",
        classes=("crack",),
        view=View(input_px=64),
        backbone=reference_to(DINOV2),
    )
    size = model_size(card)
    assert size.parameters - size.trained_parameters == pytest.approx(22.06e6, rel=0.001)
    tokens, width, blocks = 17, 384, 12
    attention = 4 * blocks * tokens**2 * width / 1e9
    assert size.gflops_with_attention - size.gflops == pytest.approx(attention, rel=0.05)
    assert size.gflops > 24 * blocks * tokens * width**2 / 1e9
