import json
import subprocess
import sys
import threading

import pytest

from bladeray.errors import BladerayError
from bladeray.records import lease
from bladeray.records.lease import Lease
from bladeray.storage.location import open_store


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "POLL_S", 0.05)
    monkeypatch.setattr(lease, "SILENCE_S", 3600)
    return open_store(
        tmp_path if request.param == "folder" else request.getfixturevalue("s3_bucket")
    )


def test_a_second_job_is_refused_until_the_first_ends(store):
    with Lease(store), pytest.raises(BladerayError, match="Another job is writing"), Lease(store):
        pass
    with Lease(store) as second:
        second.verify()
    assert len(list(store.list())) == 1


def test_a_dead_job_on_this_machine_is_not_waited_for(store):
    finished = subprocess.Popen([sys.executable, "-S", "-c", ""])
    finished.wait()
    store.write(lease._key(7), json.dumps({"host": lease._host(), "pid": finished.pid}).encode())
    with Lease(store):
        assert [file.key for file in store.list()] == [lease._key(8)]


def test_a_silent_job_is_replaced_and_finds_out_before_it_writes(store, monkeypatch):
    monkeypatch.setattr(lease, "SILENCE_S", 0.1)
    monkeypatch.setattr(Lease, "_respond", lambda _: None)
    with Lease(store) as paused, Lease(store) as successor:
        successor.verify()
        with pytest.raises(BladerayError, match="taken over"):
            paused.verify()


def test_a_holder_writes_nothing_while_nobody_asks(store, monkeypatch):
    polls, listing = threading.Semaphore(0), store.list
    with Lease(store):
        before = store.read(lease._key(1))
        monkeypatch.setattr(store, "list", lambda folder: polls.release() or listing(folder))
        assert all(polls.acquire(timeout=60) for _ in range(3))
        assert store.read(lease._key(1)) == before
