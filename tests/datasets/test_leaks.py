from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance

from bladeray.datasets.labelled import read_any
from bladeray.datasets.labels import LabelledPhoto
from bladeray.datasets.leaks import fingerprints
from bladeray.datasets.leaks.across_splits import leaks
from bladeray.datasets.leaks.flight_order import frame_of_piece, neighbours
from bladeray.datasets.leaks.links import REASONS, Link, most_alike
from bladeray.datasets.leaks.overlap import SIDE_PX, overlap, texture_of
from bladeray.datasets.leaks.related import merged, regrouped
from bladeray.datasets.splitting.split import split_photos
from tests.fixtures.scenes import save, scene

NOON = datetime(2024, 5, 1, 12)


def texture(image):
    return texture_of(np.asarray(image.convert("L").resize((SIDE_PX, SIDE_PX))))


def plain_photos(splits):
    return [LabelledPhoto(Path(f"{n}.jpg"), (), split, str(n)) for n, split in enumerate(splits)]


def flight(count):
    """Looks that drift from each frame to the next."""
    steps = np.random.default_rng(0).standard_normal((count + 9, 64), np.float32)
    embeddings = np.stack([steps[start : start + 10].sum(axis=0) for start in range(count)])
    return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)


@pytest.mark.parametrize("flip", Image.Transpose)
def test_a_copy_is_known_when_flipped_turned_cropped_and_darkened(flip):
    changed = scene(0).transpose(flip).rotate(17, Image.Resampling.BILINEAR).crop((30, 9, 240, 230))
    darker = ImageEnhance.Brightness(changed).enhance(0.6)
    assert overlap(texture(scene(0)), texture(darker)) == "copy"
    assert overlap(texture(scene(1)), texture(darker)) is None


def test_a_shared_logo_or_a_blank_frame_is_no_overlap():
    logo = Image.fromarray(np.random.default_rng(0).integers(0, 2, (12, 12), np.uint8) * 255)
    stamped = [ImageEnhance.Contrast(scene(seed)).enhance(0.3) for seed in (0, 1)]
    for image in stamped:
        image.paste(logo.resize((64, 64)), (8, 8))
    blank = texture(Image.new("L", (9, 9)))
    assert overlap(*map(texture, stamped)) is None
    assert overlap(blank, blank) is None


def test_candidates_are_found_across_blocks_of_rows():
    embeddings = np.random.default_rng(0).standard_normal((300, 16), np.float32)
    pairs = most_alike(np.vstack([embeddings, embeddings + 0.001]), count=1)
    assert pairs.tolist() == [[row, row + 300] for row in range(300)]


def test_numbers_count_only_where_they_follow_a_flight():
    embeddings, names, times = flight(60), [f"img_{n}" for n in range(60)], [None] * 60
    pairs = {*neighbours(names, times, embeddings)}
    assert {second - first for first, second in pairs} == {1, 2}
    assert len(pairs) > 100
    assert not [*neighbours(names, times, np.random.default_rng(0).permutation(embeddings))]


@pytest.mark.parametrize(
    ("names", "gap_s", "linked"),
    [
        (["DJI_0007", "DJI_0008"], None, True),
        (["DJI_0007", "DJI_0008"], 86400, False),
        (["DJI_0007", "DJI_0017"], None, False),
        (["tip", "root"], 4, True),
        (["tip", "root"], 40, False),
    ],
)
def test_neighbours_by_camera_name_and_clock(names, gap_s, linked):
    times = [NOON, NOON + timedelta(seconds=gap_s)] if gap_s else [None, None]
    assert bool([*neighbours(names, times, flight(2))]) == linked


def test_tiles_name_their_frame():
    assert frame_of_piece("DJI_0005_02_04", None) == frame_of_piece("DJI_0005_crop3", None)
    assert frame_of_piece("DJI_0005_1", None) != frame_of_piece("DJI_0005_1", NOON)
    assert {frame_of_piece(x, None) for x in ("DJI_0005", "DJI_0005 (2)", "DJI_0005_W")} == {None}


def test_copies_leak_through_one_another_and_neighbours_do_not():
    photos = plain_photos(["train", "train", "val", "train", "train", "train"])
    links = [Link(0, 1, "copy"), Link(1, 2, "copy"), Link(3, 5, "identical")]
    links += [Link(2, 3, "neighbouring frame"), Link(3, 4, "neighbouring frame")]
    assert leaks(photos, links) == {
        0: (2, "copy of a copy"),
        1: (2, "copy"),
        2: (1, "copy"),
        3: (2, "neighbouring frame"),
        5: (2, "neighbouring frame"),
    }


@pytest.mark.parametrize("reason", ["copy", "overlapping view"])
def test_one_long_chain_is_cut_rather_than_swallowing_the_set(reason):
    photos, chain = plain_photos(["train"] * 400), [Link(n, n + 1, reason) for n in range(399)]
    assert len({photo.group for photo in merged(photos, chain, 100)}) == 4
    placed = split_photos(photos, chain, {"train": 0.8, "val": 0.2}, seed=0)
    assert 48 <= sum(photo.split == "val" for photo in placed) <= 208
    assert sum(why == reason for _, why in leaks(placed, chain).values()) <= 4


@given(st.lists(st.builds(Link, st.integers(0, 9), st.integers(0, 9), st.sampled_from(REASONS))))
def test_merging_keeps_given_groups_whole_and_leaves_two(links):
    photos = [replace(x, group=str(n // 2)) for n, x in enumerate(plain_photos(["train"] * 10))]
    groups = [photo.group for photo in merged(photos, links, 4)]
    assert groups[::2] == groups[1::2]
    assert len({*groups}) > 1


def test_a_copy_joins_even_a_large_group():
    photos = plain_photos(["train"] * 200)
    photos[:150] = [replace(photo, group="big") for photo in photos[:150]]
    links = [Link(0, 198, "overlapping view"), Link(0, 199, "copy")]
    assert [photo.group for photo in merged(photos, links, 50)[-2:]] == ["198", "big"]


def test_a_name_shared_across_splits_is_not_a_group():
    photos = [replace(photo, group="1") for photo in plain_photos(["train", "val"])]
    assert len({photo.group for photo in merged(photos, [], 2)}) == 2


def test_training_groups_renamed_copies_and_embeds_each_photo_once(tmp_path, monkeypatch):
    for name, image in zip("abcd", [*map(scene, range(3)), scene(0).rotate(180)], strict=True):
        save(image, tmp_path / f"crack/{name}.jpg")
    assert [photo.group for photo in regrouped(read_any(tmp_path).photos)] == [*"abca"]
    monkeypatch.delattr(fingerprints, "CropEmbedder")
    (tmp_path / "crack/d.jpg").rename(tmp_path / "crack/e.jpg")
    assert [photo.group for photo in regrouped(read_any(tmp_path).photos)] == [*"abca"]


def test_a_complete_groups_file_is_believed_without_looking():
    photos = [replace(photo, group_is_listed=True) for photo in plain_photos(["train"] * 3)]
    assert regrouped(photos) == photos
