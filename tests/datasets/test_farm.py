import cv2
import numpy as np
import pytest

from bladeray.datasets.farm import ALL_LABELS, draw_farm
from bladeray.errors import UsageError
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


@pytest.mark.parametrize("label", ["crack", "lightning", "erosion", "paint_off"])
def test_damage_is_as_large_as_the_truth_says_and_where_it_says(label, tmp_path):
    options = SMALL | {"sides": ["LE", "PS"], "seed": 1, "width_px": 800}
    farm = draw_farm(tmp_path / "damaged", labels=[label], **options)
    sound = draw_farm(tmp_path / "sound", labels=[], **options)
    lengths_m = {each.id: each.length_m for each in farm.defects}
    errors = []
    for path, boxes in ((each.path, each.defects_px) for each in farm.photos):
        after, before = (open_photo((f.source / path).read_bytes()) for f in (farm, sound))
        darkened = (before.pixels().mean(axis=2) - after.pixels().mean(axis=2)) > 25
        for name, box in boxes.items():
            x0, y0, x1, y1 = np.add(box, (-10, -10, 10, 10)).round().astype(int)
            if min(x0, y0, after.width_px - x1, after.height_px - y1) < 0:
                continue
            points = np.argwhere(darkened[y0:y1, x0:x1])[:, ::-1] + (x0, y0)
            assert [*points.min(axis=0), *points.max(axis=0) + 1] == pytest.approx(box, abs=4)
            if range_m := after.camera.range_m:
                length_px = 2 * cv2.minEnclosingCircle(points)[1]
                length_m = length_px * range_m / after.camera.focal_length_px
                errors.append(length_m / lengths_m[name] - 1)
    assert errors and np.abs(errors).max() < 0.15


def test_more_classes_leave_the_others_in_place_and_grow_too(tmp_path):
    def defects(**options):
        farm = draw_farm(tmp_path, wear=3, turbines=1, not_flown=["WTG-01"], **options)
        return {each.id: each for each in farm.defects}

    usual, old, new = defects(), defects(labels=ALL_LABELS), defects(labels=ALL_LABELS, year=1)
    assert usual.items() < old.items()
    assert {each.label for each in old.values()} == set(ALL_LABELS)
    added = (old.keys() & new.keys()) - usual.keys()
    assert {round(new[name].length_m / old[name].length_m, 2) for name in added} == {1, 1.6}
    assert "TE" not in {each.side for each in old.values() if each.label == "erosion"}
    with pytest.raises(UsageError, match="Cannot draw rust"):
        defects(labels=["rust"])
