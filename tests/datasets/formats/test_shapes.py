"""Each tool's shapes, as outlines."""

import base64
import io
import itertools

import numpy as np
import pytest
from faster_coco_eval.core import mask as coco_mask
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from bladeray.datasets.formats import shapes
from bladeray.datasets.formats.coco import _segmentation
from bladeray.datasets.formats.label_studio import _brush_outline
from tests.datasets.formats.exports import (
    BOX,
    PHOTO,
    TRIANGLE,
    coco,
    cvat,
    label_studio,
    labelme,
    read,
    region,
    voc,
)

TURNED = [30, 0, 50, 40]
FLAT = [20, 10, 60, 15, 50, 30]
masks = arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9))).filter(np.any)


def runs_of(values):
    runs = [len([*run]) for _, run in itertools.groupby(values)]
    return [0, *runs] if values[0] else runs


def box_mask():
    mask = np.zeros((50, 100), bool)
    mask[10:30, 20:60] = True
    return mask


def png(mask):
    Image.fromarray(mask.astype(np.uint8)).save(content := io.BytesIO(), "PNG")
    return base64.b64encode(content.getvalue()).decode()


def brush(mask):
    bits = f"{mask.size * 4:032b}{7:05b}" + "1111" * 4
    for value, run in itertools.groupby(mask.ravel().repeat(4)):
        length, byte = len([*run]), f"{255 * value:08b}"
        bits += f"100{length - 1:016b}{byte}" if length > 4 else f"000{3:016b}{byte * 4}"
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


def label_in(root, content):
    name = "a.xml" if isinstance(content, str) else "a.json"
    dataset = read(root, {"a.jpg": PHOTO, name: content})
    assert (dataset.problems, dataset.doubts, dataset.classes) == ([], [], ("crack",))
    ((label,),) = (photo.labels for photo in dataset.photos)
    return label


def yolo(root, row, more=""):
    config = f"train: images\nnames: [crack]\n{more}"
    return read(root, {"images/a.jpg": PHOTO, "labels/a.txt": row, "data.yaml": config})


def attribute(name, value):
    return f"<attribute><name>{name}</name><value>{value}</value></attribute>"


BOXES = {
    "coco turned": (coco(attributes={"rotation": 90.0}), TURNED),
    "coco ids as text": (coco(image_id="7", category_id="1"), BOX),
    "coco keypoints": (coco(keypoints=[30, 20, 2], segmentation=[[]]), BOX),
    "coco runs": (
        coco(bbox=[], segmentation={"size": [50, 100], "counts": runs_of(box_mask().T.ravel())}),
        BOX,
    ),
    "voc turned": (voc(f"<attributes>{attribute('rotation', 90)}</attributes>"), TURNED),
    "voc for LabelMe, turned": (
        voc(
            "<polygon><x>20</x><y>10</y><x>60</x><y>10</y><x>60</x><y>30</y><x>20</x><y>30</y>"
            "</polygon><attributes>depth=2, rotation=90.0</attributes>"
        ),
        TURNED,
    ),
    "voc robndbox": (
        voc("<robndbox><cx>40</cx><cy>20</cy><w>40</w><h>20</h><angle>1.5708</angle></robndbox>"),
        TURNED,
    ),
    "voc capitals": (voc().replace("object", "Object").replace("xmin", "XMin"), BOX),
    "cvat turned": (
        cvat('<box label="crack" xtl="20" ytl="10" xbr="60" ybr="30" rotation="270"/>'),
        TURNED,
    ),
    "cvat ellipse": (
        cvat('<ellipse label="crack" cx="40" cy="20" rx="20" ry="10" rotation="90"/>'),
        TURNED,
    ),
    "cvat polyline": (cvat('<polyline label="crack" points="20,10;35,30;60,12"/>'), BOX),
    "cvat mask": (
        cvat('<mask label="crack" rle="0, 800" left="20" top="10" width="40" height="20"/>'),
        BOX,
    ),
    "labelme circle": (labelme("circle", [[40, 20], [46, 28]]), [30, 10, 50, 30]),
    "labelme level line": (labelme("line", [[20, 20], [60, 20]]), [20, 18, 60, 22]),
    "labelme four corners": (labelme(points=[[20, 10], [60, 10], [60, 30], [20, 30]]), BOX),
    "labelme mask": (labelme("mask", [[20, 10], [59, 29]], mask=png(np.ones((20, 40)))), BOX),
    "label studio turned": (
        label_studio(region(x=50, y=0, width=40, height=40, rotation=90, labels=["crack"])),
        TURNED,
    ),
    "label studio ellipse": (
        label_studio(region(x=40, y=40, radiusX=20, radiusY=20, ellipselabels=["crack"])),
        BOX,
    ),
    "label studio brush": (label_studio(region(rle=brush(box_mask()), brushlabels=["crack"])), BOX),
}


@pytest.mark.parametrize(("content", "box"), BOXES.values(), ids=BOXES)
def test_a_shape_has_the_box_that_its_tool_shows(tmp_path, content, box):
    np.testing.assert_allclose(label_in(tmp_path, content).box * [100, 50, 100, 50], box, atol=1e-3)


@pytest.mark.parametrize(
    "content",
    [
        coco(segmentation=[FLAT]),
        coco(segmentation=FLAT, bbox=None),
        voc(
            "<polygon><x1>20</x1><y1>10</y1><x2>60</x2><y2>15</y2><x3>50</x3><y3>30</y3></polygon>"
        ),
        cvat('<polygon label="crack" points="20,10;60,15;50,30"/>'),
        labelme("polygon", TRIANGLE),
        label_studio(region(points=[[20, 20], [60, 30], [50, 60]], polygonlabels=["crack"])),
    ],
)
def test_a_polygon_stays_an_outline(tmp_path, content):
    np.testing.assert_allclose(label_in(tmp_path, content).outline * [100, 50], TRIANGLE, atol=1e-4)


def test_a_box_turns_clockwise_in_pixels_and_a_quarter_turn_is_a_box_again(tmp_path):
    first_corner = label_in(tmp_path, coco(attributes={"rotation": 30})).outline[0] * [100, 50]
    np.testing.assert_allclose(first_corner, [27.68, 1.34], atol=0.01)
    assert label_in(tmp_path, coco(attributes={"rotation": 90})).is_box


def test_an_outline_that_contradicts_its_box_gives_way_and_is_listed(tmp_path):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.json": coco(segmentation=[[1, 1, 9, 1, 5, 5]])})
    assert dataset.photos[0].labels[0].is_box and "do not fit their bbox" in dataset.doubts[0]


def test_ids_and_attributes_are_kept(tmp_path):
    label = label_in(tmp_path / "1", coco(score=0.5, attributes={"checked": True, "by": "Å"}))
    assert (label.shape_id, label.attributes) == (
        "3",
        {"score": "0.5", "checked": "true", "by": "Å"},
    )
    box = (
        '<box label="crack" xtl="2" ytl="1" xbr="6" ybr="3"><attribute name="s">4</attribute></box>'
    )
    assert label_in(tmp_path / "2", cvat(box)).attributes == {"s": "4"}
    shape, answer = region(x=2, y=2, width=4, height=4), region(choices=["deep"])
    results = shape, region(labels=["crack"]), answer | {"from_name": "depth"}
    label = label_in(tmp_path / "3", label_studio(*results))
    assert (label.shape_id, label.attributes) == ("r1", {"depth": "deep"})


@pytest.mark.parametrize(
    ("row", "config"),
    [
        ("0 .4 .4 .4 .4 0.87", ""),
        ("0 .4 .4 .4 .4 12", ""),
        ("0 .4 .4 .4 .4 .9 .9 .8 .8", "kpt_shape: [2, 2]"),
        ("0 .4 .4 .4 .4 .9 .9 1 0 0 0 0.87", "kpt_shape: [2, 3]"),
        ("0 .4 .4 .4 .4 .9 .9 2 0 0 0", ""),
        ("0 .2 .3 .5 .2 .6 .5 .3 .6", ""),
        ("0 .2 .3 .5 .2 .6 .5 .3 .6 0.87", ""),
    ],
)
def test_yolo_rows_with_more_than_a_box(tmp_path, row, config):
    dataset = yolo(tmp_path, row, config)
    assert dataset.problems == []
    np.testing.assert_allclose(dataset.photos[0].boxes_px(100, 50), [BOX], atol=1e-4)


@pytest.mark.parametrize("row", ["0 .2 .2 .6 .2 .4 1.0", "0 .2 .2 .6 .2 .5 1 .4 1"])
def test_a_yolo_polygon_may_end_on_the_lower_edge(tmp_path, row):
    boxes_px = yolo(tmp_path, row, "").photos[0].boxes_px(100, 50)
    np.testing.assert_allclose(boxes_px, [[20, 10, 60, 50]], atol=1e-4)


@pytest.mark.parametrize(
    ("row", "config", "cause"),
    [
        ("0 .4 .4 .4 .4 .9 .9", "kpt_shape: [2, 3]", "expected 11 values"),
        ("0 .4 .4 .4 .4 0.87 1", "", "a confidence and a track's id"),
        ("0 .2 .3 .5 .2 .6 .5 0.87 12", "", "a confidence and a track's id"),
        ("0 .4 .4 .4 .4 -0.7", "", "neither a confidence"),
    ],
)
def test_yolo_rows_that_fit_no_form(tmp_path, row, config, cause):
    assert cause in yolo(tmp_path, row, config).problems[0]


@pytest.mark.parametrize(
    "content",
    [
        cvat('<points label="crack" points="20,10"/>'),
        labelme("point", [[20, 10]]),
        label_studio(region(x=20, y=20, width=0.3, keypointlabels=["crack"])),
    ],
)
def test_a_point_is_a_problem(tmp_path, content):
    name = "a.xml" if isinstance(content, str) else "a.json"
    assert "marks no area" in read(tmp_path, {"a.jpg": PHOTO, name: content}).problems[0]


@settings(max_examples=60)
@given(masks)
def test_every_kind_of_mask_is_traced_along_its_pixels(mask):
    height, width = mask.shape
    rows, columns = np.nonzero(mask)
    packed = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    for outline in (
        shapes.traced_runs(runs_of(mask.ravel()), width, height),
        _segmentation(packed | {"counts": packed["counts"].decode()}),
        _brush_outline(bytes(brush(mask)), width, height),
    ):
        assert outline.min(axis=0).tolist() == [columns.min(), rows.min()]
        assert outline.max(axis=0).tolist() == [columns.max() + 1, rows.max() + 1]


def test_the_links_between_an_objects_pieces_enclose_nothing():
    pieces = [shapes.rectangle(x, y, 4, 5) for x, y in [(0, 0), (30, 2), (9, 40), (50, 50)]]
    x, y = shapes.joined_parts(pieces).T
    assert (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 == 4 * 20


@settings(max_examples=50)
@given(arrays(float, st.tuples(st.integers(2, 6), st.just(2)), elements=st.integers(0, 99)))
def test_a_stroke_stays_by_its_line(line):
    band = shapes.stroke(line)
    assert (abs(band.min(axis=0) - line.min(axis=0)) <= shapes.LINE_WIDTH_PX / 2).all()
    assert (abs(band.max(axis=0) - line.max(axis=0)) <= shapes.LINE_WIDTH_PX / 2).all()
