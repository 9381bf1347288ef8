"""What writing a report reads, rewrites and leaves alone."""

import pytest

from bladeray.errors import UsageError
from bladeray.records.shards import FileResult, FileStatus, read_bodies, write_shard
from bladeray.review.session import ReviewSession
from bladeray.storage.local import LocalStore


@pytest.fixture
def traffic(monkeypatch):
    """The size of each read, and the key of each write."""
    read, write, sizes, keys = LocalStore.read, LocalStore.write, [], []

    def counted_read(*arguments, **options):
        sizes.append(len(content := read(*arguments, **options)))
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


@pytest.mark.usefixtures("without_ray")
def test_a_file_of_the_users_is_not_replaced_by_a_new_turbines(small_farm):
    small_farm.put("T1/a.jpg")
    small_farm.survey()
    (mine := small_farm.out / "turbines/T2.html").write_text("mine")
    small_farm.put("T2/a.jpg")
    with pytest.raises(UsageError, match=r"T2\.html was not written by this command"):
        small_farm.survey(overwrite=True)
    assert mine.read_text() == "mine"
    mine.unlink()
    assert small_farm.survey().counts["read_in_this_run"] == 0


@pytest.mark.usefixtures("without_ray")
def test_an_annotated_sheet_is_set_aside(small_farm):
    small_farm.put("T1/a.jpg", look="stained")
    for _ in range(2):
        small_farm.survey()
    (small_farm.out / "defects.csv").write_text("repaired in June")
    for _ in range(2):
        small_farm.survey()
    assert [each.read_text() for each in small_farm.out.glob("*edited*")] == ["repaired in June"]
