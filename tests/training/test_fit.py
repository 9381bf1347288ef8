import json
import shutil
from dataclasses import replace

import pytest
import torch
from timm.models.vision_transformer import VisionTransformer

from bladeray.errors import BladerayError, UsageError
from bladeray.evaluation.detector import evaluate_detector
from bladeray.models.card import BackboneReference
from bladeray.models.folder import PRETRAINED_FOLDER, read_model
from bladeray.models.loading import build_detector
from bladeray.storage.location import open_store
from bladeray.training.detector.checkpoint import Checkpoint
from bladeray.training.detector.fine_tuning import inherit_weights
from bladeray.training.detector.loss import DetectionLoss
from bladeray.training.detector.optimizers import learning_rate
from bladeray.training.detector.plan import plan_training
from bladeray.training.detector.samples.batches import Batch
from bladeray.training.detector.samples.views import Views
from bladeray.training.fit import train_detector
from bladeray.training.settings import Augmentation, train_settings
from tests.fixtures.labelled import draw_boxes


def quick(data, out, kind="yolo", **chosen):
    defaults = {"input_px": 64, "epochs": 2, "batch": 4, "device": "cpu", "name": "quick"}
    defaults["mask"] = "none"
    defaults["pretrained"] = False
    return train_settings(kind, data=[str(data)], out=str(out), **defaults | chosen)


@pytest.fixture
def thin_vit(monkeypatch, tmp_path):
    """DINOv2's layout at a twelfth of its width, so that training takes seconds."""

    def build(*_, **options):
        torch.manual_seed(0)
        return VisionTransformer(56, 14, embed_dim=32, num_heads=1, init_values=1, **options)

    reference = BackboneReference(name="thin", sha256="0")
    monkeypatch.setattr("bladeray.models.loading.load_backbone", build)
    monkeypatch.setattr("bladeray.training.detector.plan.reference_to", lambda _: reference)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_the_whole_bladeyolo_overfits_eight_photos(thin_vit, boxes_data, tmp_path, monkeypatch):
    monkeypatch.delenv("BLADERAY_CPU_PRECISION")  # In bfloat16, where the CPU has it.
    settings = quick(
        boxes_data,
        tmp_path / "model",
        "bladeyolo",
        architecture={"style_injector": True},
        augmentation=Augmentation.none(),
        hold_out=0,
        epochs=40,
        patience=40,
        learning_rate=0.008,
    )
    saved = train_detector(settings)
    assert saved.card.scores["learnt"]["map50"] > 0.95
    assert saved.card.training["classes_never_found"] == []
    assert not any(name.startswith("vit.") for name in saved.tensors())


def test_a_model_holds_the_mask_that_it_was_given(boxes_data, tmp_path):
    replace(read_model("blade-mask"), weights=b"own").write(tmp_path / "mask")
    train_detector(quick(boxes_data, tmp_path / "model", mask=str(tmp_path / "mask"), epochs=1))
    shutil.rmtree(tmp_path / "mask")
    moved = (tmp_path / "model").rename(tmp_path / "moved")
    assert read_model(moved).mask.weights == b"own"
    tuning = quick(boxes_data, tmp_path / "tuned", start_from=str(moved), mask=None)
    assert [part.weights for part in plan_training(tuning).parts.values()] == [b"own"]
    shutil.rmtree(moved / "parts")
    with pytest.raises(BladerayError, match="lacks the parts/mask"):
        read_model(moved)


def test_a_bladeyolo_holds_the_bank(boxes_data, tmp_path):
    plan = plan_training(quick(boxes_data, tmp_path / "model", "bladeyolo"))
    assert plan.parts[plan.card.bank_in_use] == read_model("blade-bank")


def test_cached_features_are_computed_once(thin_vit, boxes_data, tmp_path, monkeypatch):
    options = {"kind": "bladeyolo", "close_up_classes": ["chip"], "cached_views": 1}
    first = train_detector(quick(boxes_data, tmp_path / "first", **options))
    monkeypatch.setattr(VisionTransformer, "forward_intermediates", None)
    assert train_detector(quick(boxes_data, tmp_path / "again", **options)).weights == first.weights


def test_a_new_bladeyolo_starts_from_drawn_damage(boxes_data, tmp_path):
    chosen = {"pretrained": True, "epochs": 1, "hold_out": 0, "learning_rate": 1e-9}
    saved = train_detector(quick(boxes_data, tmp_path / "model", "bladeyolo", **chosen))
    start, name = read_model(PRETRAINED_FOLDER), "neck.shrink_p3.conv.weight"
    torch.testing.assert_close(saved.tensors()[name], start.tensors()[name])
    assert saved.card.credit == start.card.credit != ()
    assert saved.card.training["started_from"].endswith("drawn damage")


def test_few_photos_leave_a_quarter_of_the_pretrained_weights(boxes_data, tmp_path):
    chosen = {"pretrained": True, "epochs": 2, "hold_out": 0}
    settings, learnt = quick(boxes_data, tmp_path / "model", "bladeyolo", **chosen), {}

    def keep_average(line):
        if line.startswith("Epoch 2"):
            learnt.update(Checkpoint.read(open_store(settings.out)).averaged)

    # The second call must still know the pretrained weights, which no checkpoint holds.
    with pytest.raises(KeyboardInterrupt):
        train_detector(settings, stop_after_an_epoch)
    saved = train_detector(settings, keep_average).tensors()
    start = read_model(PRETRAINED_FOLDER).tensors()
    for name, share in {"neck.shrink_p3.conv.weight": 0.25, "head.cv3.0.1.1.bn.bias": 0}.items():
        moved = learnt[name] - start[name]
        kept = (saved[name] - start[name]).norm() / moved.norm()
        assert kept == pytest.approx(1 - share, abs=0.03)


@pytest.mark.parametrize(
    "chosen",
    [
        {"paper": True},
        {"start_from": "bladeyolo"},
        {"backbone": "other"},
        {"architecture": {"size": "s"}},
        {"architecture": {"detail_branch": False}},
    ],
)
def test_other_networks_do_not_start_from_drawn_damage(chosen):
    settings = train_settings("bladeyolo", data=["photos"], out="model", **chosen)
    assert "drawn" not in settings.first_weights


def test_a_model_that_finds_nothing_says_so(boxes_data, tmp_path):
    lines = []
    train_detector(quick(boxes_data, tmp_path / "model", epochs=1, hold_out=0), lines.append)
    assert "found no labelled rust, chip" in lines[-1]


def stop_after_an_epoch(line):
    if line.startswith("Epoch"):
        raise KeyboardInterrupt


@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
def test_an_interrupted_run_ends_with_the_same_weights(boxes_data, tmp_path, optimizer):
    options = {"optimizer": optimizer, "architecture": {"variant": "yolov5n"}}
    straight = train_detector(quick(boxes_data, tmp_path / "straight", **options))
    settings, lines = quick(boxes_data, tmp_path / "resumed", **options), []
    with pytest.raises(KeyboardInterrupt):
        train_detector(settings, stop_after_an_epoch)
    with pytest.raises(UsageError, match="differs in epochs"):
        train_detector(settings.model_copy(update={"epochs": 3}))
    assert train_detector(settings, lines.append).weights == straight.weights
    assert [line[:9] for line in lines[1:2]] == ["Epoch 2/2"]
    with pytest.raises(UsageError, match="holds a model"):
        train_detector(settings)


def test_a_run_in_a_bucket_stops_early_and_leaves_a_model(boxes_data, s3_bucket):
    out = f"{s3_bucket}/models/first"
    scores = iter([0.2, 0.5, 0.4, 0.3, 0.9])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "bladeray.training.detector.loop.mean_over_classes",
            lambda _: torch.full([2], next(scores)),
        )
        card = train_detector(quick(boxes_data, out, epochs=5, patience=2, batch=8)).card
    assert (card.training["epochs"], card.training["best_epoch"]) == (4, 2)
    assert sorted(file.key for file in open_store(out).list()) == [
        "model.json",
        "training/curves.png",
        "training/history.json",
        "training/predictions.jpg",
        "weights.safetensors",
    ]
    scored = evaluate_detector(read_model(out), boxes_data, device="cpu")
    assert json.loads(json.dumps(scored))["classes"]["rust"]["boxes"] == 4


def test_fine_tuning_matches_classes_by_name(boxes_data, tmp_path):
    parent = train_detector(quick(boxes_data, tmp_path / "parent", epochs=1))
    new_data = draw_boxes(tmp_path / "new", ["chip", "moss", "rust"])
    child = quick(new_data, tmp_path / "child", start_from=str(tmp_path / "parent"))
    card = plan_training(child).card
    inherit_weights(network := build_detector(card), card, parent)
    ours, theirs = network.own_tensors(), parent.tensors()
    assert ours["head.cv3.0.2.weight"][[2, 0]].equal(theirs["head.cv3.0.2.weight"])
    assert ours["layers.0.conv.weight"].equal(theirs["layers.0.conv.weight"])


@pytest.mark.parametrize("variant", ["yolov8n", "yolo12n"])
def test_a_class_that_was_not_labelled_is_not_taught_as_absent(boxes_data, tmp_path, variant):
    moss = draw_boxes(tmp_path / "moss", ["moss"])
    settings = quick(boxes_data, "unused", architecture={"variant": variant})
    plan = plan_training(settings.model_copy(update={"data": (str(boxes_data), str(moss))}))
    views = Views(plan.learnt, plan.card, Augmentation.none())
    batch, network = (
        Batch.of([views.plain_frame(0), views.plain_frame(1)]),
        build_detector(plan.card),
    )
    DetectionLoss(network.head)(network(batch.images("cpu")), batch).sum().backward()
    assert (network.head.cv3[0][2].bias.grad != 0).tolist() == [True, True, False]


def test_the_epoch_is_chosen_on_train_groups_and_never_on_val(tmp_path):
    data = draw_boxes(tmp_path / "set", train=12, val=2)
    rows = "".join(f"images/train/train{index}.png,T{index // 3}\n" for index in range(12))
    (data / "groups.csv").write_text(f"file,group\n{rows}")
    plan = plan_training(quick(data, "unused", hold_out=0.25))
    assert {photo.split for photo in plan.learnt + plan.held_out} == {"train"}
    assert (len(plan.held_out), len({photo.group for photo in plan.held_out})) == (3, 1)


def test_the_papers_schedule_warms_up_for_three_epochs_then_follows_a_cosine():
    settings = train_settings("bladeyolo", paper=True, data=["any"], out="any")
    rates = [learning_rate(settings, epoch) for epoch in (1.5, 3, 151.5, 300)]
    assert rates == pytest.approx([0.00505, 0.01, 0.00505, 0.0001])


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"input_px": 100}, "input_px.*multiple of 32"),
        ({"workers": 9}, "cannot be shared"),
        ({"architecture": {"variant": "resnet"}}, "unknown variant"),
        ({"classes": ["ice"]}, "no class ice"),
        ({"kind": "localizer"}, "No class is named blade"),
    ],
)
def test_wrong_settings_are_refused_before_any_work(boxes_data, tmp_path, chosen, message):
    with pytest.raises(BladerayError, match=message):
        train_detector(quick(boxes_data, tmp_path / "model", **chosen))
    assert not (tmp_path / "model").exists()
