import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st

from bladeray.inspection.result import Finding, Inspection
from bladeray.photo.decode import open_photo
from bladeray.report.appearance import Appearance
from bladeray.report.evidence import collect, unpack
from bladeray.sources.assignment.placement import Placement
from testkit.report_truth import record_of


@pytest.mark.parametrize(("left_px", "leeway_px"), [(2400, 4), (300, 16)])
def test_a_crop_from_a_reduced_decode_shows_its_finding(left_px, leeway_px):
    pixels = np.full((2000, 3000, 3), 200, np.uint8)
    pixels[1000:1100, left_px:2520] = (200, 0, 0)
    photo = open_photo(simplejpeg.encode_jpeg(pixels))
    photo.pixels(1000)
    finding = Finding("rust", 0.9, left_px, 1000, 2520, 1100, "m")
    inspection = Inspection("inspected", 3000, 2000, photo.camera, (finding,))
    (close_up,) = unpack(collect(photo, inspection)).close_ups
    crop = simplejpeg.decode_jpeg(close_up.jpeg)
    x0, y0, x1, _ = close_up.window_px
    red_px = np.argwhere(crop[..., 1] < 100) * (x1 - x0) / crop.shape[1] + (y0, x0)
    assert np.allclose(
        [red_px.min(axis=0), red_px.max(axis=0)], [(1000, left_px), (1100, 2520)], atol=leeway_px
    )


@given(st.integers(1, 200), st.integers(1, 200), st.tuples(*[st.floats(0, 1)] * 4))
def test_any_box_has_a_crop_that_holds_it(width, height, shares):
    pixels = np.random.default_rng(0).integers(0, 255, (height, width, 3), np.uint8)
    (x0, x1), (y0, y1) = np.sort(np.reshape(shares, (2, 2))) * [[width], [height]]
    boxes, frame = [("a", (x0, y0, x1, y1))], (0, 0, width, height)
    made = record_of("a", simplejpeg.encode_jpeg(pixels), boxes, frame, Placement())
    (close_up,) = unpack(made.evidence).close_ups
    left, top, right, bottom = close_up.window_px
    assert min(x0 - left, y0 - top, right - x1, bottom - y1) >= -1
    assert abs(close_up.slant) <= 1
    look = Appearance(close_up.patch)
    assert not look.telling or look.similarity(look) > 0.99
