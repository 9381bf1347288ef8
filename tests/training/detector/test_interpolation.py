import pytest
import torch

from bladeray.training.detector.interpolation import Interpolation


@pytest.mark.parametrize(("photo_count", "expected"), [(8, 6), (100, 6), (250, 7), (5000, 8)])
def test_more_photos_keep_less_of_the_pretrained_weights(photo_count, expected):
    interpolation = Interpolation.towards({"neck": torch.zeros(1).half()}, photo_count)
    assert interpolation.applied({"neck": torch.tensor([8.0])})["neck"].item() == expected


def test_counters_and_new_modules_are_copied_as_they_are():
    pretrained = {"count": torch.tensor(0), "wider": torch.zeros(2)}
    weights = {"count": torch.tensor(8), "wider": torch.ones(3), "new": torch.ones(1)}
    result = Interpolation.towards(pretrained, 8).applied(weights)
    torch.testing.assert_close(result, weights)
    assert all(result[name].data_ptr() != weights[name].data_ptr() for name in weights)
