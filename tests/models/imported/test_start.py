import pytest
import timm
import torch
from safetensors.torch import save_file

from bladeray.errors import UsageError
from bladeray.experiments.sweep.plan import plan_sweep
from bladeray.experiments.sweep.results import claim_sweep, read_results
from bladeray.experiments.sweep.run import do_run
from bladeray.experiments.sweep.settings import sweep_settings
from bladeray.models.backbone import FOLDER_VARIABLE, MOBILENET
from bladeray.storage.location import open_store
from bladeray.training.detector.plan import plan_training
from bladeray.training.fit import train_detector
from bladeray.training.settings import train_settings
from tests.fixtures.labelled import draw_boxes, list_groups


def settings(kind, folder, labelled=("rust", "chip"), **chosen):
    data = draw_boxes(folder / "data", labelled, train=4)
    quick = {"epochs": 1, "hold_out": 0, "mask": "none", "device": "cpu", "learning_rate": 1e-9}
    return train_settings(kind, data=[str(data)], out=str(folder / "out"), **quick | chosen)


def test_training_starts_from_the_checkpoints_weights(detector, tmp_path):
    saved = train_detector(settings("yolo", tmp_path, ["chip"], start_from=str(detector)), str)
    assert (saved.card.architecture, saved.card.classes) == (
        {"variant": "yolo11n"},
        ("rust", "chip"),
    )
    assert (saved.card.view.input_px, saved.card.training["started_from"]) == (64, "best.pt")
    ours, theirs = saved.tensors(), torch.load(detector, weights_only=False)["model"].float().model
    torch.testing.assert_close(ours["layers.9.cv1.conv.weight"], theirs[9].cv1.conv.weight)
    torch.testing.assert_close(ours["head.cv3.0.2.weight"], theirs[-1].cv3[0][2].weight)


def test_a_checkpoint_of_other_things_gives_only_its_weights(segmenter, tmp_path):
    plan = plan_training(settings("yolo", tmp_path, ["moss"], start_from=str(segmenter)))
    assert (plan.card.architecture, plan.card.classes) == ({"variant": "yolo26n"}, ("moss",))
    assert not plan.warnings


def test_a_localizer_keeps_its_own_input_and_class(detector, tmp_path):
    chosen = {"start_from": str(detector), "classes": ["rust"]}
    card = plan_training(settings("localizer", tmp_path, **chosen)).card
    assert (card.architecture["variant"], card.view.input_px) == ("yolo11n", 256)
    assert card.classes == ("blade",)


def test_a_start_that_cannot_be_trained_is_refused(detector, end_to_end_onnx, tmp_path):
    with pytest.raises(UsageError, match=r"give the \.pt file"):
        settings("yolo", tmp_path / "a", start_from=str(end_to_end_onnx))
    with pytest.raises(UsageError, match="is a yolo11n"):
        variant = {"variant": "yolo12n"}
        settings("yolo", tmp_path / "b", start_from=str(detector), architecture=variant)


def test_the_mobilenet_baseline_starts_from_timms_file(tmp_path, monkeypatch):
    pretrained = timm.create_model(MOBILENET)
    (tmp_path / MOBILENET).mkdir()
    save_file(pretrained.state_dict(), tmp_path / MOBILENET / "model.safetensors")
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    chosen = settings("yolo", tmp_path, architecture={"variant": "mobilenetv4"}, input_px=64)
    saved = train_detector(chosen, str)
    torch.testing.assert_close(
        saved.tensors()["cnn.stages.conv_stem.weight"], pretrained.conv_stem.weight
    )
    assert saved.card.training["started_from"] == MOBILENET


def test_a_sweep_trains_from_one_file_and_scores_another(detector, end_to_end_onnx, tmp_path):
    data, store = draw_boxes(tmp_path / "data", train=4, val=2), open_store(tmp_path / "out")
    chosen = {"models": [str(end_to_end_onnx)], "starts": [str(detector)], "budgets": [100]}
    chosen |= {"seeds": [0], "input_px": 64, "epochs": 1, "mask": "none", "tile_px": 0}
    plan = plan_sweep(sweep_settings(data=str(list_groups(data)), out=store.location, **chosen))
    claim_sweep(store, plan.resume_key, overwrite=False)
    given, trained = plan.runs
    assert trained.model.name.startswith("yolo11n:from-best-")
    assert trained.detector_settings().first_weights == "best.pt"
    assert trained.detector_settings().resize == "stretch"
    do_run(given, torch.device("cpu"))
    (result,) = read_results(store)
    assert (result.status, result.photos, result.started_from) == ("done", 0, "best.onnx")
    assert [*result.class_scores] == ["rust", "chip"]
