import torch

from bladeray.models.loading import build_detector
from bladeray.training.detector.loop import Trainer
from bladeray.training.detector.plan import plan_training
from bladeray.training.detector.samples.batches import Batches
from bladeray.training.detector.samples.views import Views
from bladeray.training.settings import train_settings


def test_an_overflow_in_one_optimizer_skips_the_whole_step(boxes_data):
    options = {"input_px": 64, "batch": 2, "architecture": {"variant": "yolov8n"}}
    settings = train_settings("yolo", data=[str(boxes_data)], out="unused", **options)
    plan = plan_training(settings)
    views = Views(plan.learnt, plan.card, settings.augmentation)
    batch, network = Batches(views, settings, 0, 1)[0], build_detector(plan.card)
    trainer = Trainer(network, settings)
    trainer.scaler = torch.GradScaler("cpu", init_scale=4)
    muon, _ = trainer.optimizers

    def weights():
        return torch.nn.utils.parameters_to_vector(network.parameters())

    before = weights()
    with muon.param_groups[0]["params"][0].register_hook(lambda gradient: gradient * torch.inf):
        trainer.step(batch, 1e-3)
    assert torch.equal(weights(), before)
    assert trainer.scaler.get_scale() == 2

    trainer.step(batch, 1e-3)
    assert weights().isfinite().all()
    assert not torch.equal(weights(), before)
