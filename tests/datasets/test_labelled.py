import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bladeray.datasets.formats.yolo import write_yolo
from bladeray.datasets.labelled import joined, read_dataset, read_leniently
from bladeray.datasets.labels import Label
from bladeray.errors import BladerayError
from bladeray.storage.location import open_store
from tests.fixtures.labelled import draw_boxes

BOX = [20, 10, 60, 30]


def photo_at(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (100, 50)).save(path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def yolo(root, rows="0 0.4 0.4 0.4 0.4", config="train: train/images\nnames: [crack]"):
    photo_at(root / "train/images/a.JPG")
    write(root / "train/labels/a.txt", rows)
    write(root / "data.yaml", config)
    return root


def coco(root, **annotation):
    photo_at(root / "train/a.jpg")
    content = {
        "images": [{"id": 7, "file_name": "C:\\export\\a.jpg", "width": 100, "height": 50}],
        "categories": [
            {"id": 0, "name": "defects", "supercategory": "none"},
            {"id": 1, "name": "crack", "supercategory": "defects"},
        ],
        "annotations": [
            {"id": 3, "image_id": 7, "category_id": 1, "bbox": [20, 10, 40, 20]} | annotation
        ],
    }
    write(root / "train/_annotations.coco.json", json.dumps(content))
    return root


def voc(root, xmax="60", width=100):
    photo_at(root / "JPEGImages/a.jpg")
    write(
        root / "Annotations/a.xml",
        f"<annotation><filename>old.jpg</filename><size><width>{width}</width><height>50</height>"
        "</size><object><name>crack</name><bndbox><xmin>20</xmin><ymin>10</ymin>"
        f"<xmax>{xmax}</xmax><ymax>30</ymax></bndbox></object></annotation>",
    )
    return root


def assert_one_crack(root):
    dataset = read_dataset(root)
    (photo,) = dataset.photos
    assert (dataset.classes, photo.split) == (("crack",), "train")
    np.testing.assert_allclose(photo.boxes_px(100, 50), [BOX], atol=1e-4)


@pytest.mark.parametrize("make", [yolo, coco, voc])
def test_every_format_gives_the_same_box(tmp_path, make):
    assert_one_crack(make(tmp_path))


@pytest.mark.parametrize(
    "config",
    [
        "train: ../train/images\ntest: ../test/images\nnames: ['crack']",
        "train: C:\\Users\\pilot\\set\\train\\images\nnames:\n  0: crack",
        "path: /content/datasets/set\ntrain: train/images\ntest:\nnames: [crack]",
        "\ufefftrain: [list.txt]\r\nnames: [crack]\r\n",
    ],
)
def test_paths_from_other_machines_resolve(tmp_path, config):
    write(tmp_path / "list.txt", "./train/images/a.JPG\n\n")
    assert_one_crack(yolo(tmp_path, config=config))


@pytest.mark.parametrize("rows", ["0 .2 .2 .6 .3 .5 .6", "\ufeff\r\n0.0\t0.4 0.4  0.4 4e-1 \r\n"])
def test_polygons_and_untidy_rows(tmp_path, rows):
    assert_one_crack(yolo(tmp_path, rows))


def test_class_names_that_look_alike_are_one(tmp_path):
    config = "train: train/images\nnames: [bord usé, 'bord\xa0use\u0301 ']"
    assert read_dataset(yolo(tmp_path, config=config)).classes == ("bord usé",)


def test_one_coco_file_finds_the_photos_beside_its_folder(tmp_path):
    (coco(tmp_path) / "annotations").mkdir()
    written = tmp_path / "train/_annotations.coco.json"
    assert_one_crack(written.rename(tmp_path / "annotations/instances_train.json"))


def test_an_emptied_coco_file_is_not_a_missing_split(tmp_path):
    write(coco(tmp_path) / "valid/_annotations.coco.json", "")
    with pytest.raises(BladerayError, match="not valid JSON"):
        read_dataset(tmp_path)


def test_empty_and_absent_label_files_mean_nothing_there(tmp_path):
    photo_at(yolo(tmp_path, rows="") / "train/images/b.png")
    write(tmp_path / "train/images/._a.JPG", "litter")
    assert [photo.labels for photo in read_dataset(tmp_path).photos] == [(), ()]


@pytest.mark.parametrize("edge", [1.0004, 1.0371])
def test_a_box_just_over_the_edge_is_clipped(tmp_path, edge):
    (photo,) = read_dataset(yolo(tmp_path, f"0 0.5 0.5 {edge} 0.2")).photos
    np.testing.assert_allclose(photo.labels[0].box, [0, 0.4, 1, 0.6])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3 .5 .5 .1 .1", "class 3"),
        ("0 .5 .5 .1", "4 values"),
        ("0 50 25 10 10", "outside"),
        ("0 nan .5 .1 .1", "not a number"),
        ("0 .5 .5 0 .1", "no area"),
        ("0 .5 .5 -.1 .1", "negative"),
        ("0 0,5 0,5 0,1 0,1", "expected numbers"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, row, cause):
    yolo(tmp_path, f"0 0.4 0.4 0.4 0.4\n{row}")
    with pytest.raises(BladerayError, match=rf"a\.txt:2: .*{cause}"):
        read_dataset(tmp_path)
    lenient = read_dataset(tmp_path, skip_bad_labels=True)
    assert (len(lenient.photos[0].labels), len(lenient.problems)) == (1, 1)


@pytest.mark.parametrize(
    ("make", "fault", "message"),
    [
        (coco, {"category_id": 9}, r"coco\.json: annotation 3: category 9"),
        (coco, {"bbox": [1, 2]}, r"coco\.json: annotation 3"),
        (voc, {"xmax": ""}, r"a\.xml: object 1: bndbox/xmax is missing"),
        (voc, {"xmax": "<"}, r"a\.xml: .*line 1"),
        (voc, {"width": 50}, "upright photo has 100x50"),
        (yolo, {"config": "train: gone\nnames: [a]"}, "cannot find train: gone"),
        (yolo, {"config": "names: ["}, "not valid YAML"),
        (yolo, {"config": ""}, "must list the classes"),
        (yolo, {"config": "names: [a, '']"}, "'' is not a name"),
        (coco, {"bbox": [1, None, 3, 4]}, "must be four numbers"),
    ],
)
def test_other_faults_are_named(tmp_path, make, fault, message):
    with pytest.raises(BladerayError, match=message):
        read_dataset(make(tmp_path, **fault))


def test_a_photo_that_was_never_matched_to_labels_is_not_taken_as_clean(tmp_path):
    shutil.rmtree(yolo(tmp_path) / "train/labels")
    with pytest.raises(BladerayError, match="No label files"):
        read_dataset(tmp_path)


def test_masks_give_a_box_for_each_blade_of_useful_size(tmp_path):
    photo_at(tmp_path / "images/a.jpg")
    mask = np.zeros((50, 100), np.uint8)
    mask[10:30, 20:60], mask[40:, :10], mask[0:2, 90:92] = 1, 2, 1
    (tmp_path / "masks").mkdir()
    Image.fromarray(mask).save(tmp_path / "masks/a.png")
    (photo,) = read_dataset(tmp_path).photos
    np.testing.assert_allclose(photo.boxes_px(100, 50), [BOX], atol=1)


def test_joined_sets_say_nothing_of_each_others_classes(tmp_path):
    both = joined([read_dataset(yolo(tmp_path / "a")), read_dataset(draw_boxes(tmp_path / "b"))])
    assert both.classes == ("crack", "rust", "chip")
    assert [sorted(x.checked_classes) for x in both.photos[:2]] == [["crack"], ["chip", "rust"]]


def test_written_labels_read_back(boxes_data, tmp_path):
    first = read_dataset(boxes_data)
    write_yolo(first.classes, first.photos, tmp_path / "copy")
    for old, new in zip(first.photos, read_dataset(tmp_path / "copy").photos, strict=True):
        assert (old.group, old.labels[0].name) == (new.group, new.labels[0].name)
        np.testing.assert_allclose(old.labels[0].box, new.labels[0].box, atol=1e-6)


def test_a_bucket_is_mirrored_once_and_follows_its_changes(s3_bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    local, remote = open_store(yolo(tmp_path / "set")), open_store(f"{s3_bucket}/set")
    for file in local.list():
        remote.write(file.key, local.read(file.key))
    assert_one_crack(remote.location)

    (kept,) = (tmp_path / "cache").rglob("a.JPG")
    fetched_at = kept.stat().st_mtime_ns
    remote.write("train/labels/a.txt", b"0 0.5 0.5 0.2 0.2\n0 0.1 0.1 0.1 0.1")
    remote.write("train/images/b.jpg", local.read("train/images/a.JPG"))
    assert [len(photo.labels) for photo in read_dataset(remote.location).photos] == [2, 0]
    remote.delete("train/images/b.jpg")
    assert [photo.path for photo in read_dataset(remote.location).photos] == [kept]
    assert [*(tmp_path / "cache").rglob("a.JPG")] == [kept]
    assert kept.stat().st_mtime_ns == fetched_at


@given(st.lists(st.floats(width=32), min_size=4, max_size=4))
def test_any_numbers_give_a_proper_box_or_a_fault(corners):
    try:
        x0, y0, x1, y1 = Label.checked("crack", corners).box
    except ValueError as fault:
        assert str(fault).startswith("the box")
    else:
        assert 0 <= x0 < x1 <= 1
        assert 0 <= y0 < y1 <= 1


@pytest.mark.parametrize(
    ("name", "photos"), [("fleet", 847), ("iliad", 473), ("nordtank", 28), ("wtbd", 24)]
)
def test_published_sets_read_whole(real_data, name, photos):
    assert len(read_leniently(real_data / name).photos) == photos
