import csv
import io
import json
import shutil
import time

import numpy as np
import pytest
from PIL import Image

from bladeray.cli.main import main
from bladeray.datasets.labelled import read_dataset
from bladeray.errors import BladerayError, UsageError
from bladeray.review.labels import export_labels
from bladeray.storage.location import open_store
from bladeray.training.detector.plan import plan_training
from bladeray.training.settings import TrainSettings
from tests.review.scripted import BOX, ELSEWHERE, OUTLINE, Mark, plain_photo

COCO = "annotations/instances_train.json"


def resaved(kind, turned=False):
    def draw(width_px):
        image, file, exif = (
            Image.open(io.BytesIO(plain_photo(width_px))),
            io.BytesIO(),
            Image.Exif(),
        )
        if turned:
            image, exif[0x0112] = image.transpose(Image.Transpose.ROTATE_90), 6
        image.save(file, kind, exif=exif)
        return file.getvalue()

    return draw


def test_each_verdict_means_the_right_thing_to_a_trainer(farm, tmp_path, capsys):
    farm.put("01/DJI_1.JPG", Mark(), Mark("dirt", ELSEWHERE))
    farm.put("1/DJI_1.JPG", Mark())
    farm.put("1/unreviewed.jpg", Mark("oil_leakage"))
    farm.put("1/in doubt.jpg", Mark(), Mark("dirt", ELSEWHERE))
    farm.put("1/nothing found.jpg")
    farm.survey()
    farm.judge("01/DJI_1.JPG", "confirmed", "unusual", label="Riß: no")
    farm.judge("1/DJI_1.JPG", "rejected")
    out = tmp_path / "labels"
    with pytest.raises(SystemExit, match="0"):
        main(["export", "labels", str(farm.out), "--out", str(out)])
    assert "unusual spots are reviewed: 1 photo" in capsys.readouterr().out

    for dataset in (read_dataset(out), read_dataset(out / COCO)):
        assert dataset.classes == ("dirt", "oil_leakage", "pin_hole", "riß:_no")
        boxes = {p.path.name.rpartition("_")[0]: [x.name for x in p.labels] for p in dataset.photos}
        assert boxes == {
            "01_DJI_1": ["riß:_no", "dirt"],
            "1_DJI_1": [],
            "1_unreviewed": ["oil_leakage"],
        }
        assert np.allclose(dataset.photos[0].boxes_px(320, 240), [BOX, ELSEWHERE], atol=0.01)
    origins = ["confirmed", "model-labelled", "model-labelled"]
    annotations = json.loads((out / COCO).read_text())["annotations"]
    assert [each["attributes"]["origin"] for each in annotations] == origins
    assert all(each["segmentation"] == [] for each in annotations)  # CVAT needs the field.
    with (out / "boxes.csv").open(encoding="utf-8-sig") as file:
        assert [row["origin"] for row in csv.DictReader(file)] == origins
    assert [p.group for p in read_dataset(out).photos] == ["turbine 01", "turbine 1", "turbine 1"]
    settings = TrainSettings(kind="yolo", data=(str(out),), out=str(tmp_path / "m"), hold_out=0)
    assert len(plan_training(settings).learnt) == 3

    with pytest.raises(UsageError, match="--overwrite"):
        export_labels(farm.out, out)
    export_labels(farm.out, out, reviewed_only=True, overwrite=True)
    assert len(read_dataset(out).photos) == len([*(out / "labels/train").iterdir()]) == 2


def test_boxes_land_on_their_marks_whatever_the_file_was(farm, tmp_path):
    oil = Mark("oil_leakage")
    plain = farm.put("T1/Blade A/DJI_1.JPG", oil).read_bytes()
    farm.put("T1/Blade B/DJI_1.JPG", oil, draw=resaved("JPEG", turned=True))
    farm.put("T1/Blade B/DJI_1.tif", oil, draw=resaved("TIFF"))
    farm.put("Süd #2/지단.jpg", oil)
    shutil.make_archive(farm.source / "T2", "zip", farm.source / "Süd #2")
    shutil.rmtree(farm.source / "Süd #2")
    farm.survey()
    export_labels(farm.out, tmp_path / "labels")

    photos = read_dataset(tmp_path / "labels").photos
    assert len(photos) == 4 and plain in [photo.path.read_bytes() for photo in photos]
    for photo in photos:
        image = Image.open(photo.path)
        ((x0, y0, x1, y1),) = photo.boxes_px(*image.size)
        red, green, _ = image.getpixel(((x0 + x1) // 2, (y0 + y1) // 2))
        assert red > green + 100 and image.getexif().get(0x0112, 1) == 1
        assert photo.path.name.isascii()


def test_photos_that_have_changed_or_moved_are_noticed(farm, tmp_path):
    for name in "ab":
        farm.put(f"T1/{name}.jpg", Mark("dirt"))
    farm.survey()
    farm.put("T1/b.jpg")
    moved = farm.source.rename(tmp_path / "moved")
    with pytest.raises(BladerayError, match="--source"):
        export_labels(farm.out, tmp_path / "labels")
    counts = export_labels(farm.out, tmp_path / "labels", source=moved)
    assert (counts["photos"], counts["left_out_gone"]) == (1, 1)


def test_no_other_files_are_touched(farm):
    farm.put("T1/a.jpg", Mark("dirt"))
    farm.survey()
    for out in (farm.out, farm.source / "labels"):
        with pytest.raises(UsageError, match="--out"):
            export_labels(farm.out, out, overwrite=True)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def put(file, text="the user's own"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def assert_refused(farm, out, message):
    before = contents(out)
    for overwrite in (False, True):
        with pytest.raises(UsageError, match=message):
            export_labels(farm.out, out, overwrite=overwrite)
    assert contents(out) == before


def export_one_photo_and_stop(farm, out):
    def track(photos):
        yield photos[0]
        while not [*out.glob("labels/train/*")]:
            time.sleep(0.01)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_labels(farm.out, out, track=track, overwrite=True)


def as_version_1(out, finished=True):
    shutil.rmtree(out / ".bladeray")
    about = json.loads((out / "export.json").read_text()) if finished else {"survey": "/report"}
    about.pop("export_id", None)
    put(out / "export.json", json.dumps(about | {"format_version": 1}))


@pytest.fixture
def surveyed(farm):
    for name in "ab":
        farm.put(f"T1/{name}.jpg", Mark("dirt"))
    farm.survey()
    return farm


@pytest.mark.parametrize(
    "about",
    [
        "",
        "[1]",
        '{"tool": "other"}',
        '{"format_version": 1}',
        '{"format_version": 1, "survey": "x"}',
    ],
)
def test_an_export_json_does_not_make_a_folder_ours(surveyed, tmp_path, about):
    mine = tmp_path / "mine"
    for key in ("images/train/a_0123456789ab.jpg", "labels/train/a_0123456789ab.txt"):
        put(mine / key)
    put(mine / "export.json", about)
    assert_refused(surveyed, mine, "--out")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("finished", [True, False])
def test_files_added_to_an_export_are_kept(surveyed, tmp_path, finished, version):
    out = tmp_path / "labels"
    export_labels(surveyed.out, out) if finished else export_one_photo_and_stop(surveyed, out)
    if version == 1:
        as_version_1(out, finished)
    added = ["images/train/mine_0123456789ab.jpg", "labels/train/more/mine.txt"]
    for key in added if finished else [*added, "data.yaml", "groups.csv", COCO]:
        put(out / key)
        assert_refused(surveyed, out, key)
        (out / key).unlink()

    kept = [out / key for key in ("notes.txt", "images/val/a.jpg", "images/train/.DS_Store")]
    for file in kept:
        put(file)
    assert export_labels(surveyed.out, out, overwrite=finished)["photos"] == 2
    assert {file.read_text() for file in kept} == {"the user's own"}
    assert len([*out.glob(".bladeray/exported/*")]) == 1


def test_own_groups_in_a_version_1_export_are_kept(surveyed, tmp_path):
    export_labels(surveyed.out, out := tmp_path / "labels")
    as_version_1(out)
    put(out / "groups.csv", "file,group\nimages/train/a.jpg,north\n")
    assert_refused(surveyed, out, "groups.csv")


@pytest.mark.parametrize("pattern", ["labels/train/*", "images/train/*", "data.yaml", COCO])
def test_edits_to_an_export_are_kept(surveyed, tmp_path, pattern):
    out = tmp_path / "labels"
    export_labels(surveyed.out, out)
    put(edited := next(out.glob(pattern)))
    assert_refused(surveyed, out, edited.name)


def test_from_a_bucket_to_a_bucket(farm, s3_bucket):
    photo = farm.put("T1/a.jpg", Mark("dirt")).read_bytes()
    farm.source, farm.out = f"{s3_bucket}/photos", f"{s3_bucket}/report"
    open_store(farm.source).write("T1/a.jpg", photo)
    farm.survey()
    export_labels(farm.out, f"{s3_bucket}/labels")
    store = open_store(f"{s3_bucket}/labels")
    assert [store.read(file.key) for file in store.list("images")] == [photo]


def test_an_outline_is_the_coco_segmentation_and_yolo_keeps_the_box(farm, tmp_path):
    farm.put("T1/a.jpg", Mark("crack", outline=OUTLINE))
    farm.survey()
    export_labels(farm.out, tmp_path / "labels")
    (annotation,) = json.loads((tmp_path / "labels" / COCO).read_text())["annotations"]
    assert annotation["segmentation"] == [[100, 80, 104, 80, 140, 110, 136, 110]]
    assert (annotation["bbox"], annotation["area"]) == ([100, 80, 40, 30], 120)
    (photo,) = read_dataset(tmp_path / "labels").photos
    assert np.allclose(photo.boxes_px(320, 240), [BOX], atol=0.01)
