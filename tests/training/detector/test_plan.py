"""What a new model keeps of the one that it starts from, and the tiles that it is surveyed in."""

from dataclasses import replace

import pytest

from bladeray.cli.train import warn_of_classes_without_a_rule
from bladeray.inspection.tiling import tile_side_px
from bladeray.models.folder import SavedModel, read_model
from bladeray.models.loading import build_detector
from bladeray.training.detector.plan import plan_training
from bladeray.training.detector.samples.batches import Batches
from bladeray.training.detector.samples.views import Views
from bladeray.training.fit import train_detector
from bladeray.training.settings import train_settings
from tests.fixtures.labelled import draw_boxes


def settings_for(data, kind="yolo", **chosen):
    defaults = {"out": str(data.parent / "model"), "hold_out": 0, "mask": "none", "device": "cpu"}
    return train_settings(kind, data=[str(data)], **defaults | chosen)


def test_fine_tuning_the_starter_keeps_classes_credit_and_tiles(tmp_path):
    data, starter = draw_boxes(tmp_path / "data", train=2), read_model("bladeyolo").card
    (data / "data.yaml").write_text("train: images/train\nnames: [rust, Oil leakage]")
    plan = plan_training(settings_for(data, "bladeyolo", start_from="bladeyolo", credit=["Us"]))
    assert plan.card.classes == (*starter.classes, "rust")
    assert starter.credit and plan.card.credit == (*starter.credit, "Us")
    assert plan.card.view == starter.view.model_copy(update={"mask": None})
    assert plan.learnt[0].checked_classes == {"rust", "oil_leakage"}
    assert "does not label dirt, pin_hole, damage" in plan.warnings[0]
    halved = settings_for(data, "bladeyolo", start_from="bladeyolo", input_px=320)
    assert halved.tile_px == starter.view.tile_px / 2


def test_a_class_that_the_new_data_lacks_keeps_its_threshold(tmp_path):
    card = plan_training(settings_for(draw_boxes(tmp_path / "old", train=2), input_px=64)).card
    parent = SavedModel.from_tensors(card, build_detector(card).own_tensors())
    card = card.model_copy(update={"thresholds": {"rust": 0.123, "chip": 0.123}})
    replace(parent, card=card).write(tmp_path / "parent")
    data = draw_boxes(tmp_path / "new", ["moss", "chip"], train=2)
    settings = settings_for(data, start_from=str(tmp_path / "parent"), epochs=1, batch=2)
    thresholds = train_detector(settings, lambda _: None).card.thresholds
    assert [*thresholds] == ["rust", "chip", "moss"]
    assert thresholds["rust"] == 0.123 != thresholds["chip"]


@pytest.mark.parametrize("tile_px", [None, 0, 128])
def test_surveys_cut_the_tiles_that_were_learnt_when_no_class_is_small(tmp_path, tile_px):
    data = draw_boxes(tmp_path / "data", train=2, size=(400, 300), sides=(80, 90))
    settings = settings_for(data, input_px=64, tile_px=tile_px)
    plan = plan_training(settings)
    views = Views(plan.learnt, plan.card, settings.augmentation)
    learns_tiles = Batches(views, settings, 0, 1).close_up_share > 0
    assert learns_tiles == bool(tile_px)
    assert tile_side_px((400, 300), plan.card.view, None) == (tile_px or None)


def test_a_class_with_no_severity_rule_is_named(capsys):
    warn_of_classes_without_a_rule(["Cracks", "dirt"])
    assert not capsys.readouterr().err
    warn_of_classes_without_a_rule(["crack", "bird_nest"])
    assert "no severity rule names bird_nest," in capsys.readouterr().err
