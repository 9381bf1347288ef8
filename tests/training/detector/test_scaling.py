import copy

import pytest
import torch

from bladeray.errors import UsageError
from bladeray.models.loading import build_detector
from bladeray.storage.location import open_store
from bladeray.training.detector.progress import CHECKPOINT_FILE, claim_folder
from bladeray.training.detector.scaling import with_grown_batch, with_sound_statistics
from bladeray.training.settings import train_settings
from testkit.untrained import untrained


def grown(out, photos=5000, on_gpus=True, **chosen):
    settings = train_settings("yolo", data=["unused"], out=str(out), **chosen)
    return with_grown_batch(settings, photos, open_store(out), on_gpus=on_gpus)


@pytest.mark.parametrize(
    ("options", "batch"),
    [
        ({"workers": 1}, 8),
        ({"workers": 4}, 32),
        ({"workers": 4, "photos": 210}, 20),
        ({"workers": 4, "photos": 20}, 8),
        ({"workers": 16, "photos": 20}, 16),
        ({"workers": 4, "batch": 8}, 8),
        ({"workers": 4, "paper": True}, 10),
        ({"workers": 4, "on_gpus": False}, 8),
    ],
)
def test_a_default_batch_grows_with_the_gpus_while_enough_updates_remain(tmp_path, options, batch):
    assert grown(tmp_path, **options).batch == batch


def test_a_run_that_continues_on_other_hardware_keeps_its_batch(tmp_path):
    store, first = open_store(tmp_path), grown(tmp_path, workers=2)
    claim_folder(store, first.resume_key(), overwrite=False)
    store.write(CHECKPOINT_FILE, b"weights")
    assert grown(tmp_path, workers=4).resume_key() == first.resume_key()
    assert grown(tmp_path, workers=4, overwrite=True).batch == 32
    with pytest.raises(UsageError, match="batch of 16 cannot be shared by 17"):
        grown(tmp_path, workers=17)


@pytest.mark.parametrize(
    ("batch", "gpus", "is_shared"), [(10, 4, True), (32, 4, False), (2, 1, False)]
)
def test_small_shares_pool_their_statistics_in_the_same_network(batch, gpus, is_shared):
    plain = build_detector(untrained("yolo", {"variant": "mobilenetv4"}, 64).card).train()
    network = with_sound_statistics(copy.deepcopy(plain), batch, gpus)
    assert any(isinstance(x, torch.nn.SyncBatchNorm) for x in network.modules()) == is_shared
    images = torch.rand(2, 3, 64, 64)
    torch.testing.assert_close(network(images, None)["scores"], plain(images, None)["scores"])
    assert network.own_tensors().keys() == plain.own_tensors().keys()
