"""Limits, and files that are damaged in any way."""

import copy
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bladeray.datasets.formats.parsing import LARGEST_MB
from bladeray.datasets.labelled import read_dataset
from bladeray.errors import BladerayError
from tests.datasets.formats import exports
from tests.datasets.formats.exports import PHOTO, ROW, lay_out, read

ANCHORS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)
CONFIG = "train: .\nnames: [crack]\nkpt_shape: [1, 3]\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.yaml", f"{ANCHORS}names: *a12", "limit of 200,000 values"),
        ("data.yaml", "names: " + "[" * 10**5, "limit of 64 levels"),
        ("data.yaml", "names: &a [*a]", "not valid YAML"),
        ("data.yaml", "names:\n  0: crack\n  0: rust", "`0` twice"),
        ("annotations.json", '{"images":' * 10**5, "limit of 64 levels"),
        ("a.json", "[" * 10**5, "limit of 64 levels"),
        ("a.xml", "<annotation>" * 10**5, "limit of 64 levels"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "not valid XML"),
    ],
    ids=range(8),
)
def test_a_file_past_a_limit_is_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(BladerayError, match=f"{name}.*{message}"):
        read(tmp_path, {"a.jpg": PHOTO, name: content})


@pytest.mark.parametrize(
    ("name", "kind"),
    [("data.yaml", "YAML"), ("a.txt", "text"), ("coco.json", "JSON"), ("a.xml", "XML")],
)
def test_a_huge_file_is_refused(tmp_path, monkeypatch, name, kind):
    monkeypatch.setitem(LARGEST_MB, kind, 1)
    lay_out(tmp_path, {"a.jpg": PHOTO, "classes.txt": "crack", name: ""})
    os.truncate(tmp_path / name, 5 * 2**30)
    with pytest.raises(BladerayError, match=f"{name} is above the limit of 1 MB"):
        read_dataset(tmp_path)


def test_brackets_in_text_are_not_nesting(tmp_path):
    content = exports.labelme(description='\\"' + "[" * 500)
    assert len(read(tmp_path, {"a.jpg": PHOTO, "a.json": content}).photos[0].labels) == 1


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def assert_sound_or_refused(root, files):
    try:
        dataset = read(root, {"a.jpg": PHOTO, **files})
    except BladerayError as error:
        assert str(root) in str(error)
    else:
        boxes = [label.box for photo in dataset.photos for label in photo.labels]
        assert all(0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1 for x0, y0, x1, y1 in boxes)


DOCUMENTS = [
    exports.coco(segmentation={"size": [50, 100], "counts": [1010, 20, 3970]}, attributes={}),
    exports.coco(segmentation=[[20, 10, 60, 15, 50, 30]]),
    exports.labelme("linestrip", exports.TRIANGLE),
    exports.label_studio(),
    exports.vott(),
    exports.createml(),
]
ODD_VALUES = [None, True, "", "x", "\0", -1, 1e400, 10**30, [], [[]], [None], {}, {"x": 1}]


@settings(max_examples=150)
@given(st.sampled_from(DOCUMENTS), st.sampled_from(ODD_VALUES), st.data())
def test_any_value_anywhere_in_json(tmp_path_factory, document, value, data):
    holder = damaged = [copy.deepcopy(document)]
    *way, last = data.draw(st.sampled_from([*places(document, (0,))]))
    for key in way:
        holder = holder[key]
    holder[last] = value
    assert_sound_or_refused(tmp_path_factory.mktemp("json"), {"a.json": json.dumps(damaged[0])})


@settings(max_examples=150)
@given(
    st.sampled_from(
        [("a.xml", exports.voc()), ("a.xml", exports.cvat()), ("a.txt", ROW), ("data.yaml", CONFIG)]
    ),
    st.text(' \n"-.,09eax[]{}:&*', max_size=4),
    st.data(),
)
def test_any_slip_in_text(tmp_path_factory, file, typed, data):
    name, text = file
    start = data.draw(st.integers(0, len(text)))
    files = {} if name == "a.xml" else {"a.txt": ROW, "data.yaml": CONFIG}
    files[name] = text[:start] + typed + text[start + data.draw(st.integers(0, 3)) :]
    assert_sound_or_refused(tmp_path_factory.mktemp("text"), files)
