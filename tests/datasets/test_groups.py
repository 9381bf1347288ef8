from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladeray.datasets.groups import assign_folds, set_aside, with_groups
from bladeray.datasets.labels import LabelledPhoto
from bladeray.errors import BladerayError

several_groups = st.lists(st.sampled_from("abcdefgh"), max_size=60).filter(lambda x: len({*x}) > 1)


def groups_of(paths, root):
    return [photo.group for photo in with_groups([LabelledPhoto(x, ()) for x in paths], root)]


@given(several_groups, st.floats(0.01, 0.99), st.integers(0, 9))
def test_no_group_is_on_both_sides_and_neither_side_is_empty(groups, share, seed):
    aside = set_aside(groups, share, seed)
    assert len({*zip(groups, aside, strict=True)}) == len({*groups})
    assert {*aside} == {True, False}


@given(several_groups, st.integers(2, 5))
def test_folds_hold_whole_groups(groups, fold_count):
    folds = assign_folds(groups, fold_count)
    assert len({*zip(groups, folds, strict=True)}) == len({*groups})
    assert len({*folds}) == min(fold_count, len({*groups}))


def test_augmented_copies_share_a_group(tmp_path):
    paths = [Path("T1_jpg.rf.0af3.jpg"), Path("T1_jpg.rf.77b2.jpg"), Path("T10.jpg")]
    assert groups_of(paths, tmp_path) == ["T1", "T1", "T10"]


@pytest.mark.parametrize(
    "text",
    [
        "file,group\nx/a.jpg,01\nx/b.jpg,1\n",
        "file,group\nx/a.jpg,01\nX/B.JPG,1\n",
        '\ufeffTurbines\r\n\r\n"Group";"File"\r\n01;x\\a.jpg\r\n;\r\n1; b.jpg\r\n',
    ],
)
def test_groups_file_as_people_save_it(tmp_path, text):
    (tmp_path / "groups.csv").write_text(text, encoding="utf-8")
    assert groups_of([tmp_path / "x/a.jpg", tmp_path / "x/b.jpg"], tmp_path) == ["01", "1"]


def test_a_groups_file_that_fits_no_photo_is_refused(tmp_path):
    (tmp_path / "groups.csv").write_text("file,group\nelsewhere/a.jpg,1\n")
    with pytest.raises(BladerayError, match="names none of the photos"):
        groups_of([tmp_path / "x/a.jpg"], tmp_path)
