import os

import pytest
import torch

from bladeray.models.loading import build_detector
from bladeray.storage.location import open_store
from bladeray.training.detector import loop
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


@pytest.mark.filterwarnings("ignore:.*pin_memory", "ignore:.*multi-threaded")
def test_a_gpus_loaders_and_their_caches_last_for_the_whole_run(boxes_data, tmp_path, monkeypatch):
    class ByProcess:
        steps_per_epoch, places = 2, range(1)

        def __getitem__(self, step):
            return step, os.getpid()

    settings = train_settings("yolo", data=[str(boxes_data)], out="", input_px=64, epochs=3)
    trainer, seen = Trainer(build_detector(plan_training(settings).card), settings), []
    monkeypatch.setattr(loop, "usable_cores", lambda: 1)
    trainer.on_gpu = True
    trainer.step = lambda batch, rate: (seen.append(batch), torch.zeros(3))[1]
    trainer._is_over = lambda history: len(history) == 3
    trainer.run(ByProcess(), None, open_store(tmp_path), print)
    steps, processes = zip(*seen, strict=True)
    assert steps == tuple(range(6))
    assert len({*processes} - {os.getpid()}) == 1
