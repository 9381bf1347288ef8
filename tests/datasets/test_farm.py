import numpy as np
import pytest

from bladeray.datasets.farm import draw_farm
from bladeray.photo.decode import open_photo

SMALL = {"turbines": 1, "blades": "A", "sides": ["PS", "SS"], "wear": 4, "stations": 3}


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    return draw_farm(tmp_path_factory.mktemp("farm"), width_px=640, **SMALL)


def test_photos_carry_a_drones_metadata(farm):
    camera = open_photo((farm.source / farm.photos[0].path).read_bytes()).camera
    assert camera.latitude == pytest.approx(farm.registry[0].latitude, abs=3e-4)
    assert camera.longitude == pytest.approx(farm.registry[0].longitude, abs=3e-4)
    assert camera.focal_length_px == 512
    assert 10 < camera.range_m < 20
    assert camera.rtk_fixed
    assert camera.taken_at.year == 2025


def test_oil_is_drawn_where_the_truth_says(farm):
    oil = {each.id for each in farm.defects if each.label == "oil_leakage"}
    boxes = [(p, box) for p in farm.photos for name, box in p.defects_px.items() if name in oil]
    assert boxes
    for photo, box in boxes:
        x0, y0, x1, y1 = map(round, box)
        pixels = open_photo((farm.source / photo.path).read_bytes()).pixels()
        assert np.mean(pixels[y0:y1, x0:x1].max(axis=2) < 50) > 0.1


def test_a_seed_gives_the_same_files_whatever_else_is_drawn(farm, tmp_path):
    larger = draw_farm(tmp_path, width_px=640, **SMALL | {"blades": "AB"}, not_flown=["WTG-01/B"])
    assert larger.photos == farm.photos
    path = farm.photos[-1].path
    assert (larger.source / path).read_bytes() == (farm.source / path).read_bytes()


def test_defects_keep_their_ids_as_they_grow_appear_and_go(tmp_path):
    before, after = (
        draw_farm(tmp_path, year=year, wear=4, turbines=1, not_flown=["WTG-01"]) for year in (0, 1)
    )
    old, new = ({each.id: each.length_m for each in f.defects} for f in (before, after))
    assert old.keys() - new.keys() and new.keys() - old.keys()
    assert {round(new[name] / old[name], 2) for name in old.keys() & new.keys()} == {1, 1.6}
