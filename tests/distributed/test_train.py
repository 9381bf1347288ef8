import json

import psutil
import pytest
import torch

from bladeray.distributed.train import train
from bladeray.models.loading import build_detector
from bladeray.training.detector.loop import Trainer
from bladeray.training.detector.plan import plan_training
from bladeray.training.detector.samples.batches import Batches
from bladeray.training.detector.samples.views import Views
from bladeray.training.settings import train_settings


def one_update(settings, rank, world_size):
    """What a step changes, with normalisation statistics held still."""
    torch.manual_seed(0)
    plan = plan_training(settings)
    network = build_detector(plan.card)
    views = Views(plan.learnt, plan.card, settings.augmentation)
    norms = [x for x in network.modules() if isinstance(x, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1
    network(Batches(views, settings, 0, 1)[1].images("cpu"))
    for norm in norms:
        norm.eval()
    before = torch.cat([weight.detach().flatten() for weight in network.parameters()])
    Trainer(network, settings).step(Batches(views, settings, rank, world_size)[0], 1.0)
    return torch.cat([weight.detach().flatten() for weight in network.parameters()]) - before


def test_two_workers_make_the_update_of_one_on_the_joined_batch(shared_ray, boxes_data, tmp_path):
    import ray

    options = {
        "input_px": 96,
        "batch": 8,
        "optimizer": "sgd",
        "architecture": {"variant": "yolov8n"},
    }
    settings = train_settings("yolo", data=[str(boxes_data)], out="unused", **options)

    @ray.remote
    def worker(rank):
        rendezvous = f"file://{tmp_path}/rendezvous"
        torch.distributed.init_process_group("gloo", rendezvous, rank=rank, world_size=2)
        try:
            return one_update(settings, rank, 2)
        finally:
            torch.distributed.destroy_process_group()

    first, second = ray.get([worker.remote(rank) for rank in (0, 1)])
    alone = one_update(settings, 0, 1)
    assert first.equal(second)
    assert (first - alone).norm() < 0.01 * alone.norm()


@pytest.mark.cluster
def test_a_run_whose_worker_is_killed_resumes_and_finishes(shared_ray, boxes_data, tmp_path):
    epochs_seen, killed = [], []

    def kill_once(line):
        if line.startswith("Epoch"):
            epochs_seen.append(int(line.split()[1].partition("/")[0]))
            if not killed:
                ours = psutil.Process().children(recursive=True)
                killed.append(next(x for x in ours if "RayTrainWorker" in " ".join(x.cmdline())))
                killed[0].kill()

    options = {"input_px": 64, "batch": 4, "epochs": 12, "workers": 2, "device": "cpu"}
    settings = train_settings("yolo", data=[str(boxes_data)], out=str(tmp_path / "m"), **options)
    assert train(settings, kill_once).card.training["epochs"] == 12
    assert killed
    assert epochs_seen == sorted({*epochs_seen})
    history = json.loads((tmp_path / "m/training/history.json").read_text())
    assert [row["epoch"] for row in history] == list(range(1, 13))
