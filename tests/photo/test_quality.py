import cv2
import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.report_blur import cases, is_blurred, shaken
from benchmarks.report_haze import veiled
from bladeray.photo.decode import open_photo
from bladeray.photo.quality import Quality, assess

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


@pytest.mark.parametrize("at_least_px", [300, 150, 75])
def test_blur_is_the_same_from_a_grey_decode_as_from_a_colour_one(at_least_px):
    file = simplejpeg.encode_jpeg(shaken(scene(), 0), 92)
    (reduced := open_photo(file)).pixels(at_least_px)
    wanted = assess(open_photo(file), BLADE_PX).blur
    assert assess(reduced, BLADE_PX).blur == pytest.approx(wanted, rel=0.1)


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


def over_fields():
    pixels = scene()
    fields = np.random.default_rng(0).integers(20, 140, (40, 100, 3), np.uint8)
    ground = cv2.resize(fields, (800, 300), interpolation=cv2.INTER_NEAREST)
    is_sky = pixels[300:, :, 2:] > 210
    pixels[300:] = np.where(is_sky, ground, pixels[300:])
    return pixels


@pytest.mark.parametrize("at_least_px", [None, 150])
def test_haze_is_noticed(at_least_px):
    assert fault(over_fields(), at_least_px) is None
    assert fault(veiled(over_fields(), 0.5), at_least_px) == "hazy"
    assert fault(veiled(over_fields(), 0.6, grey=160), at_least_px) == "hazy"
    assert fault(veiled(scene(), 0.7), at_least_px) == "hazy"


def test_a_white_blade_against_a_grey_sky_is_not_hazy():
    pixels = np.full((600, 800, 3), 150, np.uint8)
    pixels[:, 300:500] = 235
    noise = np.random.default_rng(0).normal(0, 2, (600, 800, 1))
    assert fault((pixels + noise).astype(np.uint8)) is None


def test_a_record_from_before_the_haze_check_is_not_hazy():
    assert Quality(0.8, 200, 0).fault is None


@pytest.mark.parametrize(("contrast", "expected"), [(14, None), (70, "blurred")])
def test_only_faint_edges_beside_a_plain_blade_may_be_soft(contrast, expected):
    bands = np.tile([0] * 39 + [3 / 7] + [1] * 39 + [3 / 7], 7) * contrast
    pixels = (np.full((560, 800, 3), (60, 100, 160)) + bands[:, None, None]).astype(np.uint8)
    pixels[:, 370:430] = 220
    photo = open_photo(cv2.imencode(".png", pixels[..., ::-1])[1].tobytes())
    assert assess(photo, BLADE_PX).fault == expected


@given(st.integers(1, 90), st.integers(1, 90), st.tuples(*[st.floats(-20, 120)] * 4))
def test_any_box_on_any_photo_gets_an_answer(width, height, corners_px):
    (x0, x1), (y0, y1) = np.sort(np.reshape(corners_px, (2, 2)))
    photo = open_photo(simplejpeg.encode_jpeg(np.full((height, width, 3), 128, np.uint8)))
    assert assess(photo, (x0, y0, x1, y1)).fault is None


@pytest.mark.parametrize("size_px", [(65, 4001), (4001, 65), (321, 321)])
def test_a_box_at_the_far_end_of_a_reduced_photo_gets_an_answer(size_px):
    photo = open_photo(simplejpeg.encode_jpeg(np.full((*size_px[::-1], 3), 128, np.uint8)))
    photo.pixels(8)
    assert assess(photo, (*(each // 2 * (each > 400) for each in size_px), *size_px)).blur is None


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
