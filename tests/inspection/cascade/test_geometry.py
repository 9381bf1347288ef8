import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladeray.inspection.cascade import outlines, pyramid, spots
from bladeray.inspection.cascade.crops import window_px
from bladeray.inspection.cascade.judging import Judged
from bladeray.inspection.cascade.regions import HeatMap, Region, regions_in
from bladeray.inspection.tiling import place_tiles

sizes = st.tuples(st.integers(1, 12000), st.integers(1, 12000))


def rectangle(x0, y0, x1, y1):
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], np.float32)


@given(sizes, st.sampled_from([None, 0, 128, 700]))
def test_levels_double_and_never_pass_the_photo(size_px, finest_px):
    sides = pyramid.tile_sides_px(size_px, finest_px)
    assert sides == [sides[0] * 2**n for n in range(len(sides))]
    assert 0 < sides[-1] <= max(size_px)
    if finest_px is None:
        assert max(size_px) * 256 / sides[0] <= 3000


@given(st.tuples(st.integers(300, 2500), st.integers(40, 2500)), st.sampled_from([256, 300]))
def test_stitched_tiles_put_each_cell_where_it_was_seen(size_px, side_px):
    tiles = place_tiles(np.ones((8, 8), bool), size_px, side_px)
    cell_px = side_px / 64
    centres = (np.arange(64) + 0.5) * cell_px
    outputs = [np.stack(np.meshgrid(x0 + centres, y0 + centres)) for x0, y0, _, _ in tiles]
    x, y = pyramid.stitched(outputs, tiles, side_px, size_px).probabilities[:, :-1, :-1]
    rows, columns = (np.indices(x.shape) + 0.5) * cell_px
    assert max(np.abs(x - columns).max(), np.abs(y - rows).max()) <= cell_px


@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 25), st.integers(1, 25))
def test_a_region_is_outlined_where_it_is(x, y, width, height):
    plane = np.zeros((60, 60), np.float32)
    plane[y : y + height, x : x + width] = 1
    (region,) = regions_in(HeatMap(np.stack([1 - plane, plane]), np.float32([8, 4])), [1])
    wanted = np.array([x, y, x + width, y + height]) * (8, 4, 8, 4)
    assert (np.abs(region.box_px - wanted) <= (4, 2, 4, 2)).all()
    assert region.probabilities == pytest.approx([0, 1])


def test_no_region_leaves_the_blade():
    plane, blade = np.ones((20, 20), np.float32), np.zeros((20, 20), bool)
    blade[:, 5:10] = True
    (region,) = regions_in(HeatMap(np.stack([1 - plane, plane]), np.float32([1, 1])), [1], blade)
    assert region.box_px == pytest.approx([5, 0, 10, 20], abs=0.5)


@given(sizes, st.lists(st.floats(0, 1), min_size=4, max_size=4), st.floats(1, 16))
def test_a_crop_stays_in_the_photo_and_shows_the_worst_part(size_px, shares, pixel_px):
    start, end = np.sort(np.reshape(shares, (2, 2)), axis=0) * size_px
    region = Region(rectangle(*start, *end), np.float32([0, 1]), np.float32(end), pixel_px, 1)
    window = window_px(region, size_px)
    assert (window[:2] >= 0).all()
    assert (window[2:] <= np.add(size_px, 0.01)).all()
    assert (window[:2] - 0.01 <= end).all()
    assert (end <= window[2:] + 0.01).all()


@given(st.integers(0, 10_000))
def test_a_union_holds_its_pieces_in_few_points(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 500, (rng.integers(1, 9), 2))
    pieces = [rectangle(*each, *(each + rng.uniform(3, 200, 2))) for each in corners]
    whole = outlines.union(pieces)
    assert 3 <= len(whole) <= outlines.MOST_POINTS
    assert min(cv2.pointPolygonTest(whole, x, True) for x in np.vstack(pieces).tolist()) > -10


def test_gaps_and_shares():
    left = rectangle(0, 0, 10, 10)
    assert outlines.gap_px(left, rectangle(13, 14, 20, 20)) == pytest.approx(5)
    assert outlines.gap_px(left, rectangle(2, 2, 4, 4)) == 0
    assert outlines.share_inside(left, rectangle(5, -5, 30, 30)) == pytest.approx(0.5)


def test_a_pin_hole_is_measured_by_its_own_pixels():
    crop = np.full((112, 112, 3), 200, np.uint8)
    cv2.circle(crop, (60, 50), 5, (30, 30, 30), -1)
    spot = spots.dark_spot(crop, rectangle(40, 30, 80, 70))
    assert outlines.length_px(spot) == pytest.approx(11, abs=2)
    assert spot.mean(axis=0) == pytest.approx([60.5, 50.5], abs=1)


@pytest.mark.parametrize("radius_px", [2.3, 4.6, 9.1])
def test_a_spot_keeps_its_size_wherever_it_lies_between_pixels(radius_px):
    ys, xs = (np.mgrid[:448, :448] + 0.5) / 4
    for x, y in np.random.default_rng(0).uniform(55, 56, (8, 2)):
        fine = np.where(np.hypot(xs - x, ys - y) < radius_px, 30, 200).astype(np.uint8)
        crop = cv2.resize(np.dstack([fine] * 3), (112, 112), interpolation=cv2.INTER_AREA)
        spot = spots.dark_spot(crop, rectangle(40, 40, 72, 72))
        assert np.ptp(spot, axis=0) == pytest.approx([2 * radius_px] * 2, abs=0.4)
        assert (spot.min(axis=0) + spot.max(axis=0)) / 2 == pytest.approx([x, y], abs=0.15)


@pytest.mark.parametrize(("side_px", "is_traced"), [(24, True), (4, False)])
def test_a_small_leak_is_traced_but_not_a_speck_in_it(side_px, is_traced):
    crop = np.full((112, 112, 3), 200, np.uint8)
    crop[44 : 44 + side_px, 44 : 44 + side_px] = 30
    region = Region(rectangle(30, 30, 82, 82), np.ones(7), np.zeros(2), 2, 9)
    judged = Judged(region, 0.9, np.ones(6), np.ones(4))
    leak = spots.traced(judged, "oil_leakage", crop, np.array([0, 0, 112, 112], np.float32))
    assert (leak.is_traced, leak.confidence) == (is_traced, 0.9)
    length_px = outlines.length_px(leak.region.outline_px)
    assert length_px == pytest.approx(side_px if is_traced else 52, abs=0.1)
