import json
import shutil

import numpy as np
import pytest

from bladeray.cli.main import main
from bladeray.errors import BladerayError, UsageError
from bladeray.report.verdicts import Shape
from bladeray.review import corrections
from bladeray.review.baselines import ExportedBox
from bladeray.review.box_changes import ReturnedBox, box_changes
from bladeray.review.importing import import_labels
from bladeray.review.labels import export_labels
from tests.review.scripted import BOX, ELSEWHERE, OUTLINE, Mark

COCO = "annotations/instances_train.json"


@pytest.fixture
def out(farm, tmp_path):
    farm.put("T1/a.jpg", Mark("oil_leakage", outline=OUTLINE), Mark("pin_hole", ELSEWHERE))
    farm.put("T1/b.jpg", Mark("dirt"), Mark("pin_hole", ELSEWHERE))
    farm.put("T1/c.jpg", Mark("dirt"), Mark("pin_hole", ELSEWHERE))
    farm.put("T1/clean.jpg")
    farm.survey()
    session = farm.session()
    *_, pieces, clean = session.queue.survey.photos
    session.save(
        corrections.merged(session, session.items_in(pieces)), [corrections.checked(session, clean)]
    )
    session.keep_up()
    export_labels(farm.out, tmp_path / "labels")
    return tmp_path / "labels"


def returned(out, edit):
    """A COCO file alone, without the photos, as CVAT gives it."""
    content = json.loads((out / COCO).read_text())
    edit(content)
    (file := out.parent / "returned/result.json").parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(content))
    return file.parent


def correct(content):
    oil, hole, dirt, other_hole, merged = content["annotations"]
    oil["category_id"], hole["bbox"], merged["bbox"] = (
        dirt["category_id"],
        [205, 150, 40, 40],
        [90, 80, 140, 110],
    )
    content["categories"].append({"id": 9, "name": "Crack"})
    crack = {"id": 9, "image_id": 4, "category_id": 9, "bbox": [10, 20, 30, 40]}
    content["annotations"] = [oil, hole, other_hole, merged, crack]


def findings(farm):
    farm.session()
    rows = farm.rows("findings", "path", "label", "x0_px", "confirmed")
    return {(path[3:], label, round(x0_px), confirmed) for path, label, x0_px, confirmed in rows}


def test_boxes_that_come_back_as_they_went_change_nothing(farm, out):
    farm.judge("T1/b.jpg", "rejected", "dirt")
    for data in (out, out / "data.yaml", out / COCO, returned(out, len)):
        result = import_labels(farm.session(), data)
        assert (dict(result.counts), result.key) == ({"photos": 4}, None)


def test_corrections_become_verdicts_once_and_can_be_undone(farm, out, capsys):
    before, data = findings(farm), returned(out, correct)
    assert import_labels(farm.session(), data, dry_run=True).key is None
    with pytest.raises(SystemExit, match="0"):
        main(["import", "labels", str(data), "--into", str(farm.out), "--reviewer", "ben"])
    said = capsys.readouterr().out
    assert "1 added, 2 reshaped, 1 relabelled, 1 deleted" in said
    after = {
        ("a.jpg", "dirt", 100, True),
        ("a.jpg", "pin_hole", 205, True),
        ("b.jpg", "pin_hole", 200, False),
        ("c.jpg", "pin_hole", 90, True),
        ("clean.jpg", "crack", 10, True),
    }
    assert findings(farm) == after
    assert import_labels(farm.session(), data).key is None

    max((farm.out / "review").iterdir()).unlink()
    assert findings(farm) == before
    import_labels(farm.session(), data)
    assert findings(farm) == after

    def move_the_crack(content):
        correct(content)
        content["annotations"][-1]["bbox"][0] = 15

    result = import_labels(farm.session(), returned(out, move_the_crack), checked=True)
    assert +result.counts == {"photos": 4, "reshaped": 1, "confirmed": 1}
    assert len(farm.session().log.review.checks) == 4


def test_what_was_reviewed_since_the_export_stands(farm, out, tmp_path):
    farm.judge("T1/a.jpg", "confirmed", "pin_hole", label="lightning")
    farm.judge("T1/b.jpg", "confirmed", "dirt")
    session = farm.session()
    session.save(
        [
            corrections.drawn(
                session, session.queue.survey.photos[0], Shape(box_px=(5, 5, 9, 9)), "dirt"
            )
        ]
    )
    export_labels(farm.out, tmp_path / "later")
    assert import_labels(farm.session(), returned(out, correct)).conflicts == [
        "T1/a.jpg",
        "T1/b.jpg",
    ]
    kept = {
        ("a.jpg", "lightning", 200, True),
        ("a.jpg", "dirt", 5, True),
        ("b.jpg", "dirt", 100, True),
    }
    assert kept < findings(farm)


def test_either_copy_in_an_export_can_be_edited_but_not_both(farm, out):
    shutil.copy(returned(out, correct) / "result.json", out / COCO)
    assert import_labels(farm.session(), out, dry_run=True).counts["added"] == 1
    next((out / "labels/train").glob("T1_b_*")).write_text("")
    with pytest.raises(UsageError, match="name the one"):
        import_labels(farm.session(), out)
    assert import_labels(farm.session(), out / "data.yaml").counts["deleted"] == 2


def test_other_photos_and_absent_classes_delete_nothing(farm, out):
    def only_holes(content):
        content["categories"] = [each for each in content["categories"] if each["id"] == 3]
        content["annotations"] = [x for x in content["annotations"] if x["category_id"] == 3]
        content["images"][0]["file_name"] = "holiday.jpg"

    result = import_labels(farm.session(), returned(out, only_holes))
    assert (result.key, result.strangers) == (None, ["holiday.jpg"])
    assert result.missing == ["T1/b.jpg"]

    def renamed(content):
        for image in content["images"]:
            image["file_name"] = f"{image['id']}.jpg"

    with pytest.raises(BladerayError, match="Keep the names"):
        import_labels(farm.session(), returned(out, renamed))


def test_rounding_order_and_an_outlines_twin_are_no_change():
    random = np.random.default_rng(0)
    for _ in range(50):
        exported, back = [], []
        for points in random.uniform(0, 300, (4, 5, 2)):
            box = (*points.min(axis=0), *points.max(axis=0))
            shape = Shape(box_px=box, outline_px=points.tolist())
            exported.append(ExportedBox(label="crack", shape=shape, versions={}))
            back.append(Shape(box_px=np.round(box).tolist()))
            back.append(Shape(box_px=box, outline_px=np.roll(points, 2, axis=0).round().tolist()))
        back = [ReturnedBox("crack", back[at]) for at in random.permutation(len(back))]
        assert box_changes(exported, back) == []


def test_an_outline_can_be_edited_beside_its_untouched_box():
    before = ExportedBox(label="crack", shape=Shape(box_px=BOX, outline_px=OUTLINE), versions={})
    edited = ReturnedBox("crack", Shape(box_px=BOX, outline_px=(*OUTLINE, (110, 100))))
    assert box_changes([before], [ReturnedBox("crack", Shape(box_px=BOX)), edited]) == [
        (before, edited)
    ]
