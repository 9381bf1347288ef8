import pytest

from bladeray.comparison.job import compare
from bladeray.errors import UsageError
from bladeray.storage.local import LocalStore
from bladeray.storage.location import open_store
from bladeray.storage.store import StoreError
from tests.comparison.scenes import Shot, changes, crack, reflown, surveyed
from tests.report.records import record, report


def test_a_survey_is_never_written_over(tmp_path):
    dest = report(tmp_path / "survey", [crack("a")])
    with pytest.raises(UsageError, match="another --out"):
        compare([dest, dest], dest)


def test_a_second_comparison_leaves_no_page_of_the_first(tmp_path):
    other = report(tmp_path / "other", [record("b", "T2", labels=["crack"])])
    compare([other, other], tmp_path / "out")
    (row,) = changes(tmp_path, [crack("a")], [crack("a")])
    assert {file.stem for file in tmp_path.glob("out/*/*")} == {"T1", row["track_id"]}


def test_an_edited_history_is_never_replaced(tmp_path):
    (row,) = changes(tmp_path, [crack("a")], [crack("a")])
    (tmp_path / f"out/tracks/{row['track_id']}.html").write_text("repaired in May")
    with pytest.raises(UsageError, match=f"{row['track_id']}.* never replaced"):
        changes(tmp_path, [crack("a")], [crack("a")])


@pytest.mark.parametrize("left", [b"", bytes(4096)])
def test_a_page_that_a_power_cut_left_blank_is_written_again(tmp_path, left):
    changes(tmp_path, [crack("a")], [crack("a")])
    written = contents(tmp_path / "out")
    for page in tmp_path.glob("out/**/*.html"):
        page.write_bytes(left)
    compare([tmp_path / "0", tmp_path / "1"], tmp_path / "out")
    assert contents(tmp_path / "out") == written


def test_a_comparison_in_a_bucket_is_that_in_a_folder(tmp_path, s3_bucket):
    bucket, shots = open_store(s3_bucket), [Shot(1), Shot(2)]
    dests = [surveyed(tmp_path, 0, shots), surveyed(tmp_path, 1, [*map(reflown, shots)])]
    for file in LocalStore(tmp_path).list():
        bucket.write(file.key, (tmp_path / file.key).read_bytes())
    compare(dests, tmp_path / "out")
    for earlier in ("1", "0"):
        compare([f"{s3_bucket}/{earlier}", f"{s3_bucket}/1"], f"{s3_bucket}/out")
    keys = [file.key for file in bucket.list("out")]
    assert sorted(keys) == sorted(file.key for file in LocalStore(tmp_path).list("out"))
    pages = [key for key in keys if key.endswith(".html")]
    assert len(pages) == 4
    assert all(bucket.read(key) == (tmp_path / key).read_bytes() for key in pages)
    bucket.write("out/changes.csv", b"my notes")
    with pytest.raises(UsageError, match=r"out/changes\.csv.* never replaced"):
        compare(dests, f"{s3_bucket}/out")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_only_a_comparisons_own_pages_are_removed(tmp_path):
    both = [crack("a"), record("b", "T2"), record("c", "T3")]
    changes(tmp_path / "first", both, both)
    pages = (tmp_path / "first/out").rename(tmp_path / "out") / "turbines"
    (pages / "notes.html").write_text("mine")
    (pages / "sent.html").write_bytes((pages / "T2.html").read_bytes())
    (pages / "T3.html").write_bytes((pages / "T3.html").read_bytes().replace(b"T3", b"T3, sold"))
    changes(tmp_path, [crack("a")], [crack("a")])
    assert {file.stem for file in pages.iterdir()} == {"T1", "T3", "notes", "sent"}


@pytest.mark.parametrize("compared_before", [False, True])
@pytest.mark.parametrize(
    "key", ["index.html", "turbines/T1.html", "changes.csv", "changes.parquet"]
)
def test_a_users_file_is_never_replaced(tmp_path, key, compared_before):
    dest, out = report(tmp_path / "survey", [crack("a")]), tmp_path / "out"
    if compared_before:
        compare([dest, dest], out)
    (out / key).parent.mkdir(parents=True, exist_ok=True)
    with (out / key).open("ab") as file:
        file.write(b"my notes")
    before = contents(out)
    with pytest.raises(UsageError, match=f"{key}.* never replaced"):
        compare([dest, dest], out)
    assert contents(out) == before


def test_a_comparison_that_broke_off_can_be_run_again(tmp_path, monkeypatch):
    changes(tmp_path, [crack("a")], [crack("a")])
    write = LocalStore.write

    def full_disk(store, key, content):
        if key == "changes.csv":
            raise StoreError("the disk is full")
        write(store, key, content)

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(LocalStore, "write", full_disk)
        changes(tmp_path, [crack("a")], [crack("b", 80)])
    compare([tmp_path / "0", tmp_path / "1"], tmp_path / "out")
    assert "grown" in (tmp_path / "out/changes.csv").read_text("utf-8")
