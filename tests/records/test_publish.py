"""What writing a report reads and rewrites."""

import pytest

from bladeray.records.shards import FileResult, FileStatus, read_bodies, write_shard
from bladeray.review.session import ReviewSession
from bladeray.storage.local import LocalStore


@pytest.fixture
def traffic(monkeypatch):
    """The size of each read, and the key of each write."""
    read, write, sizes, keys = LocalStore.read, LocalStore.write, [], []

    def counted_read(*arguments):
        sizes.append(len(content := read(*arguments)))
        return content

    monkeypatch.setattr(LocalStore, "read", counted_read)
    monkeypatch.setattr(LocalStore, "write", lambda *args: keys.append(args[1]) or write(*args))
    return sizes, keys


def test_turbines_whose_photos_interleave_read_each_record_once(tmp_path, traffic):
    store, (sizes, _) = LocalStore(str(tmp_path)), traffic
    results = [
        FileResult(FileStatus(str(n), "", "inspected"), bytes([n]) * 500) for n in range(200)
    ]
    places = [place for _, place in write_shard(store, "work", results)]
    for turbine in range(20):
        bodies = read_bodies(store, places[turbine::20])
        assert [*bodies.values()] == [each.body for each in results[turbine::20]]
    assert sum(sizes) == 200 * 500
    read_bodies(store, places[:50])
    assert sizes[200:] == [50 * 500]


@pytest.mark.usefixtures("without_ray")
def test_a_verdict_rewrites_only_its_turbine_and_the_farms_files(small_farm, tmp_path, traffic):
    small_farm.put("T1/a.jpg", look="stained")
    (tmp_path / "farm.csv").write_text("turbine\nT1\nT2\nT3\n")
    small_farm.survey(turbines=tmp_path / "farm.csv")
    session, (_, keys) = ReviewSession(small_farm.out, "ana"), traffic
    keys.clear()
    session.judge([session.queue.items[0].spot.id], "rejected")
    session.keep_up()
    assert {"turbines/T1.html", "index.html"} <= {*keys}
    assert [key for key in keys if "/T2" in key or "/T3" in key] == []
    assert len(small_farm.rows("turbines.parquet")) == 3
