import cv2
import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.report_blur import cases, is_blurred, shaken
from bladeray.photo.decode import open_photo
from bladeray.photo.quality import assess

BLADE_PX = (300, 0, 500, 600)


def scene(paint=200):
    """A blade with a few marks, against a plain sky."""
    pixels = np.full((600, 800, 3), (120, 160, 215), np.uint8)
    outline = np.array([(300, 0), (480, 0), (500, 600), (360, 600)])
    cv2.fillPoly(pixels, [outline], (paint,) * 3, cv2.LINE_AA)
    for y in range(50, 600, 90):
        cv2.circle(pixels, (410, y), 9, (paint // 2,) * 3, -1)
    return pixels


def fault(pixels, at_least_px=None):
    photo = open_photo(simplejpeg.encode_jpeg(pixels, 92))
    photo.pixels(at_least_px)
    return assess(photo, BLADE_PX).fault


@pytest.mark.parametrize("at_least_px", [None, 300, 150, 75])
def test_shake_is_noticed_at_whatever_scale_the_model_decoded(at_least_px):
    assert fault(scene(), at_least_px) is None
    assert fault(shaken(scene(), 0), at_least_px) == "blurred"


@pytest.mark.parametrize("angle_deg", [30, 60, 90, 135])
def test_shake_is_noticed_in_any_direction(angle_deg):
    assert fault(shaken(scene(), np.radians(angle_deg))) == "blurred"


def test_a_sharp_background_does_not_excuse_a_blade_out_of_focus():
    pixels = cv2.GaussianBlur(scene(), (0, 0), 3).astype(int)
    pixels[300:, :325] += np.random.default_rng(0).integers(-15, 15, (300, 325, 1))
    assert fault(pixels.astype(np.uint8)) == "blurred"


def test_exposure_is_judged_on_the_blade():
    assert fault(scene(paint=255)) == "overexposed"
    assert fault(scene() // 8) == "underexposed"
    white_sky = scene()
    white_sky[white_sky[..., 2] > 210] = 255
    assert fault(white_sky) is None


@given(st.integers(1, 90), st.integers(1, 90), st.tuples(*[st.floats(-20, 120)] * 4))
def test_any_box_on_any_photo_gets_an_answer(width, height, corners_px):
    (x0, x1), (y0, y1) = np.sort(np.reshape(corners_px, (2, 2)))
    photo = open_photo(simplejpeg.encode_jpeg(np.full((height, width, 3), 128, np.uint8)))
    assert assess(photo, (x0, y0, x1, y1)).fault is None


def test_real_blades_against_a_plain_sky(real_data):
    random, right = np.random.default_rng(1), []
    for name, pixels, box_px in cases(real_data, development=True):
        if name == "masks":
            break
        if "sky" in name:
            versions = (pixels, shaken(pixels, random.uniform(0, np.pi)))
            sharp, blurred = (simplejpeg.encode_jpeg(each, 92) for each in versions)
            right.append((not is_blurred(sharp, box_px, None), is_blurred(blurred, box_px, None)))
    assert len(right) >= 20
    assert np.mean(right, axis=0).min() >= 0.95
