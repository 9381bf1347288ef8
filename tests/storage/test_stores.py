import errno
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from bladeray.errors import UsageError
from bladeray.storage import s3
from bladeray.storage.location import key_below, open_store, read_file
from bladeray.storage.store import StoreError
from testkit.s3_server import FaultyProxy, free_port

AWKWARD_KEYS = ["Farm A; east/WTG #7/a.JPG", "Süd/지단.jpg", "100%/a+b?c=d&e.jpg", "_x/.y"]


@pytest.fixture(params=["folder", "s3"])
def root(request, tmp_path):
    return str(tmp_path) if request.param == "folder" else request.getfixturevalue("s3_bucket")


@pytest.fixture
def proxy(s3_bucket, s3_endpoint, monkeypatch):
    with FaultyProxy(s3_endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", proxy.endpoint)
        yield proxy


def test_keys_are_opaque_text(root):
    store = open_store(f"{root}/a #1; b")
    for key in AWKWARD_KEYS:
        store.write(key, key.encode())
    assert sorted(file.key for file in store.list()) == sorted(AWKWARD_KEYS)
    assert [store.read(key).decode() for key in AWKWARD_KEYS] == AWKWARD_KEYS


def test_ranges_versions_and_missing_files(root):
    store = open_store(root)
    store.write("a", b"0123456789")
    assert [store.read("a", *span) for span in [(2, 3), (7,), (8, 5), (20, 5), (1, 0)]] == [
        b"234", b"789", b"89", b"", b"",
    ]  # fmt: skip
    assert store.find("a").size_bytes == 10
    store.delete("a")
    store.delete("a")
    store.write("ab", b"")
    assert store.find("a") is None
    with pytest.raises(FileNotFoundError):
        store.read("a")
    with pytest.raises(UsageError, match=r"Cannot read .*/a"):
        read_file(f"{root}/a")


def test_one_of_many_creators_wins(root):
    store = open_store(root)
    is_moto = root.startswith("s3://") and not shutil.which("minio")  # Its check is not atomic.
    with ThreadPoolExecutor(1 if is_moto else 6) as pool:
        won = list(pool.map(lambda number: store.create("lock", bytes([number])), range(6)))
    assert won.count(True) == 1
    assert store.read("lock") == bytes([won.index(True)])


def test_a_listing_passes_one_page_and_stops_at_the_folder(s3_bucket, monkeypatch):
    monkeypatch.setattr(s3, "_KEYS_PER_PAGE", 4)
    store = open_store(s3_bucket)
    keys = [f"T1/{number}" for number in range(9)] + ["T10/a", "T1.jpg"]
    for key in keys:
        store.write(key, b"x")
    store.write("T1/folder/", b"")
    assert len(list(open_store(f"{s3_bucket}/T1").list())) == 9


def test_failing_and_cut_replies_are_retried(s3_bucket, proxy):
    proxy.fault_rate = 0.3
    store = open_store(s3_bucket)
    for number in range(8):
        assert store.create(str(number), bytes([number]) * 5000)
        assert store.read(str(number)) == bytes([number]) * 5000
    assert len(proxy.faults) >= 3


def test_a_missing_file_is_still_missing_when_the_refusal_breaks_off(s3_bucket, proxy):
    faults = iter(["cut body", "cut body"])
    proxy.next_fault = lambda _: next(faults, None)
    with pytest.raises(FileNotFoundError):
        open_store(s3_bucket).read("absent")


def test_a_store_that_stays_down_is_named(s3_bucket, proxy, monkeypatch):
    monkeypatch.setenv(s3.PATIENCE_VARIABLE, "0.2")
    proxy.down_for = "/"
    with pytest.raises(StoreError, match=r"stays down.*SlowDown"):
        open_store(s3_bucket).read("a")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(StoreError, match=r"stays down.*127\.0\.0\.1"):
        open_store(s3_bucket).read("a")


def test_a_missing_bucket_is_named(s3_bucket):
    with pytest.raises(StoreError, match="NoSuchBucket"):
        list(open_store("s3://no-such-bucket").list())


@pytest.mark.skipif(not shutil.which("minio"), reason="moto accepts any credentials")
def test_wrong_credentials_are_named(s3_bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StoreError, match="credentials were rejected"):
        open_store(s3_bucket).read("a")


def test_the_endpoint_travels_to_a_worker_with_other_settings(s3_bucket, monkeypatch):
    store = open_store(s3_bucket)
    store.write("a", b"1")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{free_port()}")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert pickle.loads(pickle.dumps(store)).read("a") == b"1"


def test_a_full_disk_is_named_and_keeps_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = open_store(tmp_path)
    store.write("table", b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(StoreError, match="the disk is full"):
        store.write("table", b"new")
    assert [(file.key, store.read(file.key)) for file in store.list()] == [("table", b"old")]


@pytest.mark.parametrize("key", ["../a", "/a", "b/../../a"])
def test_no_key_writes_outside_a_folder(tmp_path, key):
    with pytest.raises(ValueError, match="not a key below"):
        open_store(tmp_path / "root").write(key, b"")


def test_links_are_followed_once_and_oddities_are_listed(tmp_path):
    (tmp_path / "T1").mkdir()
    (tmp_path / "T1/a.jpg").write_bytes(b"a")
    (tmp_path / "T1/up").symlink_to(tmp_path)
    (tmp_path / "T2").symlink_to(tmp_path / "T1")
    (tmp_path / "broken.jpg").symlink_to(tmp_path / "gone")
    os.mkfifo(tmp_path / "pipe.jpg")
    listed = {file.key: bool(file.problem) for file in open_store(tmp_path).list()}
    assert listed == {"T1/a.jpg": False, "T2/a.jpg": False, "broken.jpg": True, "pipe.jpg": True}


def test_locations():
    assert [key_below("/a/b", each) for each in ("/a/b/c/d", "/a/b", "/a/bc")] == ["c/d", "", None]
    with pytest.raises(UsageError, match="s3://"):
        open_store("gs://bucket")
