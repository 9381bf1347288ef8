import numpy as np
import pytest
import simplejpeg
import torch

from bladeray.inspection.imaging import Imaging
from bladeray.inspection.runtime.backend import compile_network, imaging_for
from bladeray.photo.decode import open_photo
from testkit.simulated_gpu.device import SimulatedGpu
from testkit.stand_in_gpu import standing_in


class Means(torch.nn.Module):
    def forward(self, pixels):
        return pixels.float().mean((1, 2))


def test_the_simulated_gpu_replays_the_cpus_outputs_and_counts_its_own_time():
    pixels = np.random.default_rng(0).integers(0, 256, (600, 700, 3), np.uint8)
    file, window = simplejpeg.encode_jpeg(pixels), (560.0, 500.0, 600.0, 540.0)
    wanted = Imaging().crop(open_photo(file).pixels(), window, 8).mean((0, 1))
    with (gpu := SimulatedGpu({})).installed(), standing_in(gpu):
        network, imaging = compile_network(Means, 8, "cuda", 1, ""), imaging_for("cuda")
        (found,) = network([imaging.crop(imaging.image(open_photo(file), None), window, 8)])
    assert found[0] == pytest.approx(wanted, abs=0.1)
    assert min(gpu.clock.spent_s[name] for name in ("gpu", "lock", "decoding")) > 0
