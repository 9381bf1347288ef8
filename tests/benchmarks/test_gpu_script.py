from dataclasses import replace

import cv2
import numpy as np
import pytest
import simplejpeg

from benchmarks.gpu_checks import Agreement
from benchmarks.gpu_kit import pack_photo, pack_weights, unpack_photo, unpack_weights
from bladeray.inspection.result import Finding, Inspection
from bladeray.photo.camera import Camera
from testkit.trivial_model import CARD

STAIN = Finding("oil_leakage", 0.9, 0, 0, 10, 10, "trivial")


def seen(*findings, status="inspected"):
    return Inspection(status, 32, 24, Camera(), findings)


@pytest.mark.parametrize(
    ("on_cpu", "on_gpu", "problem"),
    [
        (seen(STAIN), seen(replace(STAIN, confidence=0.88)), None),
        (seen(), seen(), "there are too few findings to compare"),
        (seen(STAIN), seen(), "findings differ"),
        (seen(STAIN), seen(replace(STAIN, confidence=np.nan)), "findings differ"),
        (seen(), seen(status="no_blade"), "a status differs"),
    ],
)
def test_devices_agree_only_on_enough_of_the_same_findings(on_cpu, on_gpu, problem):
    assert Agreement.of([(on_cpu, on_gpu)] * 6, CARD).problem == problem


def test_packed_weights_take_a_fifth_of_the_room_and_stay_close():
    rng = np.random.default_rng(0)
    shapes = {"matrix": (256, 384), "bias": (384,), "positions": (1, 4, 384)}
    weights = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    unpacked = unpack_weights(packed := pack_weights(weights))
    assert len(packed) < weights["matrix"].nbytes / 5
    assert unpacked.keys() == weights.keys()
    for name, each in weights.items():
        assert unpacked[name].dtype == np.float32
        np.testing.assert_allclose(unpacked[name], each, atol=0.1)  # Half a step is a twelfth.


def test_a_packed_photo_regains_its_size_in_pixels_and_bytes():
    rng = np.random.default_rng(0)
    pixels = cv2.resize(rng.integers(20, 230, (6, 8, 3), np.uint8), (640, 480))
    pixels += rng.integers(0, 8, (480, 640, 1), np.uint8)
    file = simplejpeg.encode_jpeg(pixels, 90, colorsubsampling="420")
    unpacked = unpack_photo(packed := pack_photo(file))
    assert len(packed) < len(file) / 4
    assert len(file) <= len(unpacked) < 1.2 * len(file)
    assert np.abs(np.int16(simplejpeg.decode_jpeg(unpacked)) - pixels).mean() < 4
