import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from bladeray.inspection.tiling import place_tiles, tile_side_px
from bladeray.inspection.turbine_map import TurbineMap, without_holes
from bladeray.models.card import View

FRAME = (5280, 2970)


@settings(max_examples=60)
@given(
    size=st.tuples(st.integers(40, 1500), st.integers(40, 1500)),
    side=st.integers(128, 700),
    cells=st.lists(st.tuples(st.integers(0, 39), st.integers(0, 39)), max_size=30),
)
def test_tiles_cover_the_region_and_stay_inside_the_photo(size, side, cells):
    region = np.zeros((40, 40), bool)
    for cell in cells:
        region[cell] = True
    tiles = place_tiles(region, size, side)
    wanted = cv2.resize(region.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    for x0, y0, x1, y1 in tiles:
        assert (x1 - x0, y1 - y0) == (min(side, size[0]), min(side, size[1]))
        assert x0 >= 0 and y0 >= 0 and x1 <= size[0] and y1 <= size[1]
        wanted[y0:y1, x0:x1] = 0
    assert not wanted.any()
    assert len(tiles) <= len(cells) * 9


@pytest.mark.parametrize(
    ("start", "end", "most"),
    [((0, 80), (159, 80), 10), ((80, 0), (80, 159), 6), ((0, 0), (159, 159), 20)],
)
def test_tiles_follow_a_blade_at_any_angle(start, end, most):
    region = cv2.line(np.zeros((160, 160), np.uint8), start, end, 1, 4) > 0
    assert len(place_tiles(region, FRAME, 640)) <= most


@pytest.mark.parametrize(
    ("size", "trained", "requested", "side"),
    [
        (FRAME, None, None, 640),
        (FRAME, 1280, None, 1280),
        (FRAME, 1280, 900, 900),
        (FRAME, 1280, 0, None),
        ((1024, 768), None, None, None),
        ((1024, 768), None, 512, 512),
        ((1600, 900), 1280, None, None),
        ((640, 640), None, 640, None),
    ],
)
def test_which_photos_are_tiled(size, trained, requested, side):
    assert tile_side_px(size, View(input_px=640, tile_px=trained), requested) == side


def map_of(blade, tower=0.0):
    tower = np.zeros_like(blade) + tower
    return TurbineMap.from_probabilities(np.stack([1 - blade - tower, blade, tower]), (1000, 500))


def test_doubt_beside_the_blade_and_holes_in_it_count_but_strays_do_not():
    blade = np.zeros((100, 100))
    blade[40:60, :60] = 0.9
    blade[40:60, 60:80] = 0.3  # A shaded tip.
    blade[45:55, 20:30] = 0.0  # A burn.
    blade[80:, 80:] = 0.3  # A cloud.
    blade[5:8, 5:8] = 0.9  # A turbine on the horizon.
    turbine = map_of(blade)
    assert turbine.blade.sum() == 20 * 80
    assert turbine.blade_boxes_px().tolist() == [[0, 200, 800, 300]]


def test_a_mere_hint_of_a_blade_has_everything_searched():
    blade = np.full((100, 100), 0.05)
    assert not map_of(blade).searched.any()
    blade[40:60, 50] = 0.3
    assert map_of(blade).searched.all()
    blade[:, :10] = 0.9
    assert map_of(blade).searched.sum() == 100 * 10


def test_a_tower_is_turbine_but_not_blade():
    tower = np.zeros((100, 100))
    tower[:, 40:50] = 0.95
    turbine = map_of(np.zeros((100, 100)), tower)
    assert not turbine.blade.any() and not len(turbine.blade_boxes_px())
    assert not turbine.searched.any()
    boxes = np.array([[420, 0, 430, 10], [502, 9, 520, 20], [0, 0, 300, 500]], np.float32)
    assert turbine.touches_turbine(boxes).tolist() == [True, True, False]


@given(st.integers(0, 1000), st.integers(1, 20), st.integers(1, 20))
def test_holes_are_filled_as_by_scipy(seed, rows, columns):
    region = np.random.default_rng(seed).random((rows, columns)) < 0.6
    assert np.array_equal(without_holes(region), ndimage.binary_fill_holes(region))
