"""Each tool's folders: which photos, in which splits, and what is said of the rest."""

import base64

import pytest
from PIL import Image

from bladeray.datasets.formats.writing import write_dataset
from bladeray.datasets.labelled import read_any, read_dataset, read_leniently
from bladeray.datasets.leaks.fingerprints import silently
from bladeray.errors import BladerayError
from bladeray.storage.location import open_store
from tests.datasets.formats.exports import (
    BOX,
    PHOTO,
    ROW,
    coco,
    createml,
    cvat,
    jpeg,
    label_studio,
    labelme,
    lay_out,
    read,
    region,
    summary,
    voc,
    vott,
)

CRACK = [("crack", BOX)]
BRIEF_REGION = region()["value"] | {"original_width": 100, "original_height": 50}
EXPORTS = {
    "LabelImg": ("yolo", "a.jpg", {"a.txt": ROW, "classes.txt": "crack\n"}),
    "Label Studio YOLO": (
        "yolo",
        "images/my a.jpg",
        {
            "labels/0a1b2c3d-my_a.txt": "5" + ROW[1:],
            "classes.txt": "crack\n",
            "notes.json": {"categories": [{"id": 5, "name": "crack"}]},
        },
    ),
    "Label Studio YOLO of local files on Windows": (
        "yolo",
        "images/a.jpg",
        {"labels/0a1b2c3d__photos%5Ca.txt": ROW, "classes.txt": "crack"},
    ),
    "YOLO 1.1": (
        "yolo",
        "obj_train_data/a.jpg",
        {
            "obj_train_data/a.txt": ROW,
            "obj.names": "crack",
            "obj.data": "classes = 1\ntrain = data/train.txt\nnames = data/obj.names",
            "train.txt": "data/obj_train_data/a.jpg",
        },
    ),
    "Darknet": ("yolo", "train/a.jpg", {"train/a.txt": ROW, "train/_darknet.labels": "crack"}),
    "YAML of photos": (
        "yolo",
        "images/a.jpg",
        {"labels/a.txt": ROW, "data.yaml": "train: [images/a.jpg]\nnames: [crack]"},
    ),
    "YOLO in capitals": (
        "yolo",
        "Images/Train/a.JPG",
        {"Labels/Train/A.TXT": ROW, "DATA.YAML": "Train: images/train\nNames: [crack]"},
    ),
    "COCO in capitals": ("coco", "images/A.JPG", {"Annotations/RESULT.JSON": coco()}),
    "VOC": ("voc", "JPEGImages/a.jpg", {"Annotations/a.XML": voc()}),
    "VOC in the plural": ("voc", "a.jpg", {"a.xml": voc().replace("annotation>", "annotations>")}),
    "CVAT": ("cvat", "images/default/a.jpg", {"annotations.xml": cvat()}),
    "CVAT video": (
        "cvat",
        "images/frame_000003.PNG",
        {
            "annotations.xml": '<annotations><track id="0" label="crack">'
            '<box frame="3" outside="0" xtl="20" ytl="10" xbr="60" ybr="30"/>'
            '<box frame="4" outside="1" xtl="20" ytl="10" xbr="60" ybr="30"/></track>'
            "<meta><original_size><width>100</width><height>50</height></original_size></meta>"
            "</annotations>"
        },
    ),
    "labelme": ("labelme", "a.jpg", {"a.json": labelme()}),
    "Label Studio": ("label-studio", "a.jpg", {"project-1.json": label_studio()}),
    "Label Studio's local files": (
        "label-studio",
        "Süd 1/a.jpg",
        {"x.json": label_studio(image="/data/local-files/?d=S%C3%BCd%201/a.jpg")},
    ),
    "JSON-MIN": (
        "label-studio",
        "a.jpg",
        {"x.json": [{"image": "s3://b/a.jpg", "annotation_id": 4, "label": [BRIEF_REGION]}]},
    ),
    "VoTT": ("vott", "a.jpg", {"farm-export.json": vott()}),
    "CreateML": ("createml", "a.jpg", {"a.json": createml()}),
}


@pytest.mark.parametrize("below", ["", "YOLO/"])
@pytest.mark.parametrize(("form", "photo", "files"), EXPORTS.values(), ids=EXPORTS)
def test_every_export_gives_the_same_box(tmp_path, form, photo, files, below):
    lay_out(tmp_path / below, {photo: PHOTO, **files})
    dataset = read_dataset(tmp_path)
    assert (dataset.format, dataset.classes, dataset.doubts) == (form, ("crack",), [])
    assert summary(dataset) == [(below + photo, "train", CRACK)]


@pytest.mark.parametrize("name", [name for name in EXPORTS if name != "CreateML"])
def test_labels_can_be_read_without_their_photos(tmp_path, name):
    lay_out(tmp_path, EXPORTS[name][2])
    ((_, _, labels),) = summary(read_dataset(tmp_path, photos_needed=False))
    assert labels == CRACK
    with pytest.raises(BladerayError, match=r"no photo|cannot find"):
        read_dataset(tmp_path)


def test_a_tools_own_format_is_split_into_coco(tmp_path):
    dataset = read(tmp_path / "in", {"a.jpg": PHOTO, "a.json": labelme(description="deep")})
    write_dataset(dataset, open_store(tmp_path / "out"), silently)
    copy = read_dataset(tmp_path / "out")
    assert (copy.format, summary(copy)) == ("coco", [("train/a.jpg", "train", CRACK)])
    assert copy.photos[0].labels[0].attributes == {"description": "deep"}


def test_a_photo_inside_its_labelme_file_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    content = labelme() | {"imageData": base64.b64encode(jpeg()).decode()}
    (photo,) = read(tmp_path / "set", {"a.json": content}).photos
    assert (photo.path.read_bytes(), len(photo.labels)) == (jpeg(), 1)


def test_two_coco_photos_with_one_id_are_a_problem(tmp_path):
    content = coco()
    content["images"] += [content["images"][0] | {"file_name": "b.jpg"}]
    with pytest.raises(BladerayError, match=r"a\.jpg and b\.jpg share the image id 7"):
        read(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "x.json": content})


def test_cocos_files_for_other_tasks_count_no_photo_twice(tmp_path):
    caption = {"id": 1, "image_id": 7, "caption": "a blade"}
    files = {
        "instances": coco(),
        "person_keypoints": coco(keypoints=[30, 20, 2]),
        "captions": coco() | {"annotations": [caption]},
        **{task: coco() | {"annotations": []} for task in ("image_info", "labels", "stuff")},
    }
    files = {f"annotations/{task}_val.json": content for task, content in files.items()}
    dataset = read(tmp_path, {"images/val/a.jpg": PHOTO, "images/train/a.jpg": PHOTO, **files})
    assert summary(dataset) == [("images/val/a.jpg", "val", CRACK)]
    assert dataset.problems == [] and "1 tag(s) or caption(s)" in dataset.doubts[0]


@pytest.mark.parametrize(
    "lists",
    [
        {"ImageSets/Main/crack_train.txt": "a.jpg 1", "ImageSets/Main/crack_val.txt": "b 1.jpg -1"},
        {"ImageSets/Main/Validation.txt": "b 1\r\n", "ImageSets/Main/trainval.txt": "a\nb 1"},
        {"train_val_test_split.txt": "\ufeffImageID,Subset\na.jpg,train\nb 1.jpg,val"},
        {"splits.csv": "file;split\nJPEGImages\\B 1.JPG;Valid"},
        {"autosplit_train.txt": "./JPEGImages/a.jpg", "autosplit_val.txt": "./JPEGImages/b 1.jpg"},
        {"val.csv": "filename\nb 1.jpg"},
        {"val.txt": "/content/set/JPEGImages/b 1.jpg"},
    ],
)
def test_listed_splits_are_used(tmp_path, lists):
    files = {f"JPEGImages/{x}.jpg": PHOTO for x in ("a", "b 1")}
    files |= {f"Annotations/{x}.xml": voc() for x in ("a", "b 1")}
    dataset = read(tmp_path, files | lists)
    assert [photo.split for photo in dataset.photos] == ["train", "val"]
    assert dataset.problems + dataset.doubts == []


def test_a_coco_files_folder_outranks_its_name(tmp_path):
    files = {"val/images/Train/a.jpg": PHOTO, "val/annotations/instances_Train.json": coco()}
    assert read(tmp_path, files | {"train/b.jpg": PHOTO}).splits == ["val"]


def coco_in(folder, name="a.jpg", file="_annotations.coco.json"):
    return {f"{folder}/{name}": PHOTO, f"{folder}/{file}": coco(name)}


@pytest.mark.parametrize(
    "files",
    [
        coco_in("Training data/train") | coco_in("Training data/valid"),
        coco_in("test 1/train") | coco_in("test 1/valid"),
        coco_in("train/train") | coco_in("train/val") | {"preview.jpg": PHOTO},
        coco_in("TrainSet") | coco_in("valset"),
        coco_in("train", "a.jpg", "train.json") | coco_in("train", "b.jpg", "bladeVal.json"),
        {"Training/train/rust/a.jpg": PHOTO, "Training/val/rust/b.jpg": PHOTO},
    ],
)
def test_val_never_joins_train_for_the_name_of_a_folder_above(tmp_path, files):
    dataset = read(tmp_path, files)
    assert (dataset.splits, dataset.doubts) == (["train", "val"], [])
    assert len(dataset.classes) == 1


def test_one_split_alone_is_named_by_its_folder(tmp_path):
    assert read(tmp_path, coco_in("export/valid")).splits == ["val"]


@pytest.mark.parametrize(
    ("files", "doubt"),
    [
        (coco_in("train") | coco_in("eval"), "eval/a.jpg: 1 photo(s) are in no split"),
        (coco_in("blade_train") | coco_in("blade_val"), "2 photo(s) are in no split"),
        (coco_in("set") | {"split.json": {"val": ["a.jpg"]}}, "Its splits are not used"),
    ],
)
def test_splits_that_are_not_understood_are_listed(tmp_path, files, doubt):
    (said,) = read(tmp_path, files).doubts
    assert doubt in said


@pytest.mark.parametrize(
    ("more", "doubt"),
    [
        ({}, "no photo of val has a label file"),
        ({"val/b.txt": ROW, "val/classes.txt": "rust\ncrack"}, "classes in another order"),
    ],
)
def test_what_a_yaml_gets_wrong_is_listed(tmp_path, more, doubt):
    files = {"train/a.jpg": PHOTO, "train/a.txt": ROW, "val/b.jpg": PHOTO} | more
    config = "train: train\nval: val\nnames: [crack, rust]"
    (said,) = read(tmp_path, files | {"data.yaml": config}).doubts
    assert doubt in said


@pytest.mark.parametrize(
    ("name", "labels"),
    [("x.json", coco()), ("a.json", labelme()), ("x.xml", cvat()), ("x.json", label_studio())],
)
def test_labels_drawn_on_a_sideways_photo_are_a_problem(tmp_path, name, labels):
    (sideways := Image.Exif())[0x0112] = 6
    with pytest.raises(BladerayError, match="for 100x50 pixels, but the upright photo has 50x100"):
        read(tmp_path, {"a.jpg": jpeg(exif=sideways), name: labels})


def test_two_boxes_in_one_voc_object_are_a_problem(tmp_path):
    (problem,) = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc("<bndbox/>")}).problems
    assert "object 1: it has several boxes" in problem


def test_regions_on_two_photos_of_one_task_are_a_problem(tmp_path):
    task = label_studio(region(), region() | {"id": "r2", "to_name": "right"})
    with pytest.raises(BladerayError, match="regions on several photos"):
        read(tmp_path, {"a.jpg": PHOTO, "x.json": task})


def test_a_cvat_file_for_each_split(tmp_path):
    assert read(tmp_path, {"images/a.jpg": PHOTO, "val.xml": cvat()}).splits == ["val"]


def test_a_photo_in_two_lists_stays_out_of_train(tmp_path):
    lists = {f"ImageSets/Main/{x}.txt": "a.jpg 1" for x in ("crack_train", "rust_val")}
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(), **lists})
    assert dataset.splits == ["val"] and "several splits" in dataset.doubts[0]


@pytest.mark.parametrize(
    "files",
    [
        {
            "data.yaml": "flight2: flight2.txt\nnames: {0: crack}\npath: .",
            "flight2.txt": "data/images/flight2/a.jpg",
            "labels/flight2/a.txt": ROW,
        },
        {"annotations/instances_flight2.json": coco()},
        {"annotations.xml": cvat(image='name="a.jpg" subset="flight2"')},
    ],
)
def test_a_subset_of_another_name_is_learnt_with_a_warning(tmp_path, files, caplog):
    lay_out(tmp_path, {"images/flight2/a.jpg": PHOTO, "images/other/a.jpg": PHOTO, **files})
    assert summary(read_dataset(tmp_path)) == [("images/flight2/a.jpg", "train", CRACK)]
    assert "1 photo(s) of the subset 'flight2' count as train" in caplog.text


@pytest.mark.parametrize(
    "labels",
    [
        {"Annotations/1/DJI.xml": voc(), "Annotations/2/DJI.xml": voc(name="rust")},
        {
            "Annotations/DJI.xml": voc(head="<folder>1</folder><filename>DJI.JPG</filename>"),
            "Annotations/DJI (2).xml": voc(name="rust", head="<path>D:\\2\\DJI.JPG</path>"),
        },
        {
            "JPEGImages/1/DJI.txt": ROW,
            "JPEGImages/1/classes.txt": "crack\nrust",
            "JPEGImages/2/DJI.txt": ROW,
            "JPEGImages/2/classes.txt": "rust\ncrack",
        },
        {"JPEGImages/1/DJI.json": labelme(), "JPEGImages/2/DJI.xml": voc(name="rust")},
    ],
)
def test_one_name_in_two_folders(tmp_path, labels):
    photos = {"JPEGImages/1/DJI.JPG": PHOTO, "JPEGImages/2/DJI.JPG": jpeg() + b"\0"}
    dataset = read(tmp_path, photos | labels)
    assert [x[2] for x in summary(dataset)] == [CRACK, [("rust", BOX)]]
    assert dataset.problems + dataset.doubts == []


def test_labels_never_pass_to_a_namesake_in_another_folder(tmp_path):
    files = {"images/1/a.jpg": PHOTO, "images/2/b.jpg": PHOTO, "labels/2/b.xml": voc()}
    dataset = read(tmp_path, files | {"labels/2/a.xml": voc()})
    assert len(dataset.photos) == 1 and "no photo matches a" in dataset.problems[0]


@pytest.mark.parametrize("damaged", [b"no photo", jpeg()[:-40]])
@pytest.mark.parametrize(("suffix", "labels"), [("xml", voc()), ("txt", ROW)])
def test_a_damaged_photo_can_be_skipped(tmp_path, suffix, labels, damaged):
    files = {"a.jpg": PHOTO, "b.jpg": damaged, f"a.{suffix}": labels, f"b.{suffix}": labels}
    dataset = read_dataset(
        lay_out(tmp_path, files | {"classes.txt": "crack"}), skip_bad_labels=True
    )
    (problem,) = dataset.problems
    assert summary(dataset) == [("a.jpg", "train", CRACK)] and "b.jpg" in problem


def test_labelimg_set_to_another_format_halfway(tmp_path):
    files = {"a.jpg": PHOTO, "a.xml": voc(), "b.jpg": PHOTO, "b.txt": ROW, "classes.txt": "crack"}
    dataset = read(tmp_path, files | {"a.txt": "0 .8 .8 .1 .1", "lost.txt": ROW})
    assert [x[2] for x in summary(dataset)] == [CRACK, CRACK]
    assert "a.txt: 1 photo(s) have yolo labels that are not used" in dataset.doubts[0]
    assert "lost.txt: no photo has this name" in dataset.doubts[1]


def test_labels_that_a_yaml_does_not_lead_to_are_listed(tmp_path):
    files = {f"{x}/images/a.jpg": PHOTO for x in ("train", "valid")}
    files |= {f"{x}/labels/a.txt": ROW for x in ("train", "valid")}
    dataset = read(tmp_path, files | {"data.yaml": "train: train/images\nnames: [crack]"})
    assert "valid/labels/a.txt: 1 label file(s) are not read" in dataset.doubts[0]


def test_a_yaml_may_lead_out_of_its_folder(tmp_path):
    files = {"set/images/a.jpg": PHOTO, "set/labels/a.txt": ROW, "set/labels/b.txt": ROW}
    lay_out(tmp_path, files | {"config/data.yaml": "path: ../set\ntrain: images\nnames: [crack]"})
    dataset = read_leniently(tmp_path / "config/data.yaml")
    assert len(dataset.photos[0].labels) == 1 and "b.txt: 1 label file(s)" in dataset.doubts[0]


def test_label_studio_tasks_that_nobody_finished_are_not_clean_photos(tmp_path):
    (first,), (skipped,) = label_studio(), label_studio(image="b.jpg")
    skipped["annotations"][0]["was_cancelled"] = True
    first["annotations"].insert(0, {"result": [], "updated_at": ""})
    dataset = read(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "x.json": [first, skipped]})
    assert summary(dataset) == [("a.jpg", "train", CRACK)]
    assert "several annotations" in dataset.doubts[0] and "skipped" in dataset.doubts[1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", ROW, "add a classes.txt"),
        (
            "default.json",
            {"dm_format_version": "1.0", "items": []},
            "Datumaro.*export them as COCO",
        ),
        ("via.json", {"a.jpg1": {"regions": [{"shape_attributes": {}}]}}, "VGG Image Annotator"),
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax", "table of boxes"),
        ("a.json", {"things": [{"bbox": [1, 2, 3, 4]}]}, "unknown format"),
        ("a.json", {"labels": {"a": [{"bounding_box": [0, 0, 1, 1]}]}}, "unknown format"),
        ("set.ndjson", '{"file": "a.jpg", "annotations": {"boxes": []}}', "unknown format"),
        ("_annotations.txt", "a.jpg 20,10,60,30,0", "unknown format"),
        ("_classes.csv", "filename, crack\na.jpg, 1", "unknown format"),
        ("SegmentationClass/a.png", PHOTO, "masks by class"),
        ("a.json", '{"shapes": [', "not valid JSON"),
    ],
)
def test_label_files_never_make_class_folders(tmp_path, name, content, message):
    with pytest.raises(BladerayError, match=message):
        read_any(lay_out(tmp_path, {"export/a.jpg": PHOTO, f"export/{name}": content}))


def test_other_files_leave_class_folders_alone(tmp_path):
    others = {"README.txt": "Taken in 2024", "about.json": {"by": "us"}, "rust/a.xml": "<camera/>"}
    assert read_leniently(lay_out(tmp_path, {"rust/a.jpg": PHOTO, **others})).format == "folders"
