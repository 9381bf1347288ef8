import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladeray.report.outlines import area_px, length_and_width_px, standing_off

COORDINATES = st.integers(0, 40_000).map(lambda eighths: eighths / 8)
POINTS = st.tuples(COORDINATES, COORDINATES)
POLYGONS = st.lists(POINTS, min_size=1, max_size=64).map(tuple)
TURNS = st.floats(0, 2 * np.pi)


def moved(points, turn, shift=(0, 0), scale=1):
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    return tuple(map(tuple, (np.array(points) @ rotation * scale + shift).tolist()))


@given(st.floats(5, 3000), st.floats(0.01, 1), TURNS, POINTS)
def test_an_ellipse_measures_its_axes_at_any_slant(length, aspect, turn, centre):
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    ellipse = np.stack([np.cos(angles), aspect * np.sin(angles)], axis=1) * length / 2
    measured = length_and_width_px(moved(ellipse, turn, centre))
    assert measured == pytest.approx((length, aspect * length), rel=0.01)


@given(st.floats(100, 3000), st.floats(0.5, 8), TURNS, POINTS)
def test_a_hairline_keeps_its_width_at_any_slant(length, width, turn, start):
    line = moved([(0, 0), (length, 0), (length, width), (0, width)], turn, start)
    assert length_and_width_px(line) == pytest.approx((length, width), rel=0.01)
    assert area_px(line) == pytest.approx(length * width)


def test_a_bent_crack_is_not_as_wide_as_its_bend():
    bent = ((0, 0), (100, 60), (200, 0), (200, 3), (100, 63), (0, 3))
    length, width = length_and_width_px(bent)
    assert length == pytest.approx(200, abs=0.1) and 2.5 < width < 4


@given(POLYGONS, TURNS, POINTS, st.floats(0.1, 4), st.integers(0, 63))
def test_size_follows_scale_and_not_place_slant_or_order(polygon, turn, shift, scale, start):
    length, width = length_and_width_px(polygon)
    box = np.ptp(polygon, axis=0)
    assert 0 <= width <= box.min() + 1e-6 and box.max() <= length <= np.hypot(*box) + 1e-6
    other = moved((polygon[start:] + polygon[:start])[::-1], turn, shift, scale)
    assert length_and_width_px(other) == pytest.approx((scale * length, scale * width), abs=0.01)


@given(POLYGONS, st.floats(1, 60))
def test_the_line_that_is_drawn_encloses_the_outline_closely(polygon, gap):
    drawn = np.array(standing_off(polygon, gap), np.float32)
    assert min(cv2.pointPolygonTest(drawn, point, True) for point in polygon) > 0
    slack = 2 * gap + np.ptp(polygon, axis=0).max() / 100
    assert np.abs(drawn.min(axis=0) - np.min(polygon, axis=0)).max() <= slack
    assert np.abs(drawn.max(axis=0) - np.max(polygon, axis=0)).max() <= slack
