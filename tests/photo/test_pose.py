import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladeray.photo.pose import Pose, offset_m


def pose(yaw_deg=0, pitch_deg=0, roll_deg=0):
    return Pose(np.zeros(3), yaw_deg, pitch_deg, roll_deg, 1000, 800, 600)


@pytest.mark.parametrize(
    ("angles", "east_north_up_m", "expected_px"),
    [
        ((0, 0, 0), (1, 10, 2), (500, 100)),
        ((90, 0, 0), (10, 1, 0), (300, 300)),
        ((0, -90, 0), (1, 2, -10), (500, 100)),
        ((0, 0, 90), (0, 10, -1), (500, 300)),
    ],
    ids=["facing north", "facing east", "looking down", "right side down"],
)
def test_angles_are_a_dji_gimbals(angles, east_north_up_m, expected_px):
    assert pose(*angles).project(east_north_up_m)[0] == pytest.approx(expected_px)


@given(st.tuples(*[st.floats(-180, 180)] * 3), st.floats(0, 800), st.floats(1, 100))
def test_a_point_on_a_pixels_ray_appears_at_that_pixel(angles, x_px, depth_m):
    camera = pose(*angles)
    seen_px, seen_m = camera.project(camera.rays((x_px, 50)) * depth_m)
    assert (*seen_px, seen_m) == pytest.approx((x_px, 50, depth_m), abs=1e-6)


def test_offsets_are_in_metres_even_across_the_date_line():
    assert offset_m(45.001, -179.9995, (45, 179.9995)) == pytest.approx((78.85, 111.13), abs=0.01)
