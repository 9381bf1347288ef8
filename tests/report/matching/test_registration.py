import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bladeray.inspection.result import Finding, Inspection
from bladeray.photo.camera import Camera
from bladeray.photo.decode import open_photo
from bladeray.report.matching.landmarks import Landmarks
from bladeray.report.matching.registration import Warp, register
from tests.comparison.scenes import Shot, photographed


def landmarks(shot):
    content, inspection = photographed(shot)
    return Landmarks.of(open_photo(content).pixels(), inspection)


@pytest.mark.parametrize(("turn_deg", "zoom"), [(0, 1), (35, 0.7), (180, 1.4)])
def test_a_point_is_carried_to_its_place(turn_deg, zoom):
    later = Shot(1, (), ground=7, turn_deg=turn_deg, zoom=zoom, gain=0.7)
    registration = register(landmarks(Shot(1, ())), landmarks(later))
    warp, error_px = registration.near(130 + 90j)
    expected = complex(*cv2.getRotationMatrix2D((160, 120), turn_deg, zoom) @ (130, 90, 1))
    assert registration.sure and error_px < 3
    assert abs(warp(np.array([130 + 90j]))[0] - expected) < 2


def test_other_blades_before_the_same_ground_do_not_register():
    first, *others = (landmarks(Shot(stretch, ())) for stretch in range(8))
    assert [register(first, each) for each in others] == [None] * 7


@given(st.integers(0, 999), st.booleans())
def test_a_warp_is_recovered_even_from_points_on_a_line(seed, on_a_line):
    random = np.random.default_rng(seed)
    turn, shift = random.uniform(0.5, 2) * np.exp(6j * random.random()), 100 * random.random()
    sources = random.uniform(0, 500, 12) + 1j * random.uniform(0, 500 * (not on_a_line), 12)
    warp = Warp.fitted(sources, turn * sources + shift, random.uniform(0.1, 1, 12))
    assert warp(np.array([300j]))[0] == pytest.approx(turn * 300j + shift, abs=0.1)


@settings(max_examples=25)
@given(st.integers(1, 300), st.integers(1, 300), st.tuples(*[st.floats(0, 1)] * 4))
def test_any_photo_and_box_give_landmarks_within_it(width, height, shares):
    pixels = np.random.default_rng(0).integers(190, 210, (height, width, 3), np.uint8)
    (x0, x1), (y0, y1) = np.sort(np.reshape(shares, (2, 2))) * [[width], [height]]
    finding = Finding("a", 1, x0, y0, x1, y1, "m")
    found = Landmarks.of(pixels, Inspection("inspected", width, height, Camera(), (finding,)))
    assert np.all((found.points_px.real > -2) & (found.points_px.real < width + 2))
    assert np.all((found.points_px.imag > -2) & (found.points_px.imag < height + 2))
