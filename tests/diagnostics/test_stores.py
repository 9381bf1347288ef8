import shutil

import pytest

from bladeray.diagnostics.stores import check_destination, check_source, check_source_on_a_worker
from bladeray.storage.local import LocalStore
from bladeray.storage.location import open_store
from testkit.trivial_model import tiny_photo


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    return open_store(
        tmp_path if request.param == "folder" else request.getfixturevalue("s3_bucket")
    )


def test_the_destination_is_left_as_it_was(store, tmp_path):
    store.write("index.html", b"a report")
    before = [*store.list()]
    assert check_destination(store.location).passed
    assert check_destination(f"{store.location}/new/folder").passed
    assert [*store.list()] == before
    assert not (tmp_path / "new").exists()


def test_a_destination_that_fails_says_why(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("in the way")
    assert "Cannot write" in check_destination(f"{tmp_path}/file/out").detail
    monkeypatch.setattr(LocalStore, "read", lambda *_: b"stale")
    assert "does not give back" in check_destination(str(tmp_path)).detail
    assert [each.name for each in tmp_path.iterdir()] == ["file"]


def test_a_source_needs_one_readable_photo(store):
    assert "no files" in check_source(store.location)[0].detail
    store.write("a.jpg", b"junk")
    check, source = check_source(store.location)
    assert (check.passed, "a.jpg" in check.detail, source) == (False, True, None)
    store.write("b.jpg", tiny_photo(0))
    assert check_source(store.location)[0] == ("Source", True, "Read b.jpg, of 32 x 24 pixels")


def test_a_worker_that_lacks_the_folder_is_told_to_share_it(tmp_path):
    open_store(tmp_path).write("photos/a.jpg", tiny_photo(0))
    _, source = check_source(f"{tmp_path}/photos")
    assert check_source_on_a_worker(source).passed
    shutil.rmtree(tmp_path / "photos")
    assert "shared folder" in check_source_on_a_worker(source).detail
