"""The survey's bookkeeping. Its worker runs in this process; test_executor.py runs it on Ray."""

import errno
import json
import os
import shutil
import zipfile

import pytest

from bladeray.datasets.farm import draw_farm
from bladeray.errors import BladerayError, UsageError
from bladeray.models.folder import SavedModel
from bladeray.records.publish import republish
from bladeray.report.rules import rules_for
from bladeray.storage import s3
from bladeray.storage.local import LocalStore
from bladeray.storage.location import open_store
from bladeray.storage.store import StoreError
from testkit.s3_server import FaultyProxy
from testkit.tables import read_tables
from testkit.trivial_model import CARD, TrivialInspector, tiny_photo

pytestmark = pytest.mark.usefixtures("without_ray")

OTHER_MODEL = SavedModel(CARD, b"other weights")


@pytest.fixture
def farm(small_farm):
    small_farm.put("T1/Blade A/LE/a.jpg", look="stained")
    small_farm.put("T1/Blade A/LE/b.jpg")
    small_farm.put("T2/c.jpg")
    return small_farm


def stop_after(photos):
    def on_progress(done, total):
        if done == photos:
            raise KeyboardInterrupt

    return on_progress


def test_every_file_has_one_row_and_no_input_changes(farm):
    farm.put("T1/Blade A/LE/a (1).jpg", (farm.source / "T1/Blade A/LE/a.jpg").read_bytes())
    farm.put("T2/cut.jpg", tiny_photo("cut")[:-10])
    farm.put("T2/empty.JPG", b"")
    farm.put("T2/sky.jpg", look="sky")
    farm.put("T2/clip.MP4", b"video")
    farm.put("T2/0f3a")
    farm.put("README", b"words")
    farm.put("loose.jpg")
    with zipfile.ZipFile(farm.source / "T3.zip", "w") as archive, pytest.warns(UserWarning):
        archive.writestr("d.jpg", tiny_photo(1))
        archive.writestr("d.jpg", tiny_photo(2))
    before = list(open_store(farm.source).list())

    summary = farm.survey()

    assert farm.column("status") == {
        "T1/Blade A/LE/a.jpg": "inspected",
        "T1/Blade A/LE/a (1).jpg": "duplicate",
        "T1/Blade A/LE/b.jpg": "inspected",
        "T2/c.jpg": "inspected",
        "T2/cut.jpg": "unreadable",
        "T2/empty.JPG": "unreadable",
        "T2/sky.jpg": "no_blade",
        "T2/clip.MP4": "skipped",
        "T2/0f3a": "inspected",
        "T3.zip/d.jpg": "inspected",
        "T3.zip/d.jpg (2)": "inspected",
        "README": "skipped",
        "loose.jpg": "inspected",
    }
    assert all(row["reason"] for row in farm.rows() if row["status"] != "inspected")
    assert farm.column("turbine")["loose.jpg"] is None
    assert [row["path"] for row in farm.rows("findings")] == ["T1/Blade A/LE/a.jpg"]
    assert json.loads((farm.out / "survey.json").read_text())["counts"] == summary.counts
    assert (summary.counts["files"], summary.counts["turbines"]) == (13, 3)
    assert list(open_store(farm.source).list()) == before


def test_a_rerun_reads_only_what_is_new_and_reflects_changes(farm, without_ray):
    farm.survey()
    first = read_tables(farm.out)
    farm.survey()
    assert read_tables(farm.out) == first

    farm.put("T1/Blade A/LE/a.jpg", tiny_photo("retaken"))
    farm.put("T3/new.jpg", look="stained")
    shutil.rmtree(farm.source / "T2")
    farm.survey(forget_missing=True)

    assert without_ray == [3, 2]
    assert set(farm.column("turbine").values()) == {"T1", "T3"}
    assert [row["path"] for row in farm.rows("findings")] == ["T3/new.jpg"]
    assert not list(farm.out.rglob("T2*"))


def test_a_copy_takes_the_place_of_a_deleted_original(farm, without_ray):
    original = farm.source / "T1/Blade A/LE/a.jpg"
    farm.put("T1/Blade A/LE/a - Copy.jpg", original.read_bytes())
    farm.survey()
    original.unlink()
    farm.survey()
    assert [row["path"] for row in farm.rows("findings")] == ["T1/Blade A/LE/a - Copy.jpg"]
    assert without_ray == [4]


def test_new_names_need_no_model_but_a_new_tile_size_does(farm, without_ray):
    farm.survey()
    farm.survey(pattern="{turbine}.jpg")
    assert set(farm.column("turbine").values()) == {"a", "b", "c"}
    farm.survey(tile_px=640)
    assert without_ray == [3, 3]


def test_an_interrupted_survey_is_recognisable_and_continues(farm, without_ray):
    with pytest.raises(KeyboardInterrupt):
        farm.survey(on_progress=stop_after(2))
    assert not (farm.out / "survey.json").exists()
    with pytest.raises(BladerayError, match="unfinished"):
        republish(farm.out, rules=rules_for(open_store(farm.out), None))
    farm.survey()
    assert without_ray == [3, 1]
    assert set(farm.column("status").values()) == {"inspected"}


def test_a_cut_shard_is_inspected_again(farm, without_ray):
    farm.survey()
    first = read_tables(farm.out)
    for shard in (farm.out / "_records/shards").glob("*/*"):
        shard.write_bytes(shard.read_bytes()[:20])
    farm.survey()
    assert without_ray == [3, 3]
    assert read_tables(farm.out) == first


def test_another_model_or_source_needs_overwrite_which_spares_the_users_files(farm):
    farm.survey()
    theirs = [farm.out / "notes.txt", farm.out / "photos/_mine.parquet"]
    for file in theirs:
        file.write_text("mine")
    with pytest.raises(BladerayError, match=r"made with the model.*--overwrite"):
        farm.survey(model=OTHER_MODEL)
    farm.source = farm.source / "T2"
    with pytest.raises(BladerayError, match=r"holds a survey of .*--overwrite"):
        farm.survey()
    assert (farm.out / "survey.json").exists()

    farm.survey(model=OTHER_MODEL, overwrite=True)

    assert list(farm.column("status")) == ["c.jpg"]
    assert [file.read_text() for file in theirs] == ["mine", "mine"]


def test_a_job_that_cannot_start_leaves_the_old_report_even_with_overwrite(farm):
    def fail(*_, **__):
        raise BladerayError("no weights")

    farm.survey()
    with pytest.raises(BladerayError, match="no weights"):
        farm.survey(load_inspector=fail, overwrite=True)
    assert (farm.out / "survey.json").exists()
    assert len(farm.rows()) == 3


def test_dest_may_lie_in_source_but_may_not_replace_the_users_files(farm):
    farm.out = farm.source / "report"
    farm.survey()
    assert farm.survey().counts["files"] == 3
    farm.out = farm.source
    with pytest.raises(UsageError, match="among the photos"):
        farm.survey()
    farm.out = farm.put("site/index.html", b"mine").parent
    with pytest.raises(BladerayError, match=r"index\.html"):
        farm.survey(overwrite=True)


def test_dest_may_not_be_in_a_jobs_temporary_working_directory(farm, tmp_path):
    farm.out = tmp_path / "runtime_resources/working_dir_files/_ray_pkg_0/report"
    with pytest.raises(UsageError, match="which Ray deletes"):
        farm.survey()


def test_no_id_or_member_name_escapes_dest_or_merges_with_another(small_farm, tmp_path):
    ids = ["../../up", "/etc", "01", "1", "t1", "T1", "_hidden", ".", "a=b", "x" * 300, "지단"]
    small_farm.source.mkdir()
    with zipfile.ZipFile(small_farm.source / "all.zip", "w") as archive:
        for number in range(len(ids)):
            archive.writestr(f"../../{number}.jpg", tiny_photo(number))
    manifest = tmp_path / "manifest.csv"
    rows = [f"{number}.jpg,{turbine}" for number, turbine in enumerate(ids)]
    manifest.write_text("\n".join(["path,turbine", *rows]), encoding="utf-8")
    small_farm.survey(manifest=manifest)
    assert sorted(small_farm.column("turbine").values()) == sorted(ids)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["manifest.csv", "out", "source"]


def test_gps_assigns_a_card_dump_and_flags_a_misfiled_photo(small_farm, tmp_path):
    drawn = draw_farm(tmp_path / "drawn", turbines=2, width_px=320, blades="A", sides=["PS"])
    truth = {f"DCIM/{number}.JPG": photo for number, photo in enumerate(drawn.photos)}
    misfiled = f"{drawn.photos[0].turbine}/x.JPG"
    truth[misfiled] = truth.pop(f"DCIM/{len(drawn.photos) - 1}.JPG")
    for path, photo in truth.items():
        small_farm.put(path, (drawn.source / photo.path).read_bytes())

    small_farm.survey(turbines=drawn.registry_csv)

    expected = {path: photo.turbine for path, photo in truth.items()}
    assert small_farm.column("turbine") == expected | {misfiled: drawn.photos[0].turbine}
    assert [path for path, flag in small_farm.column("conflict").items() if flag] == [misfiled]


def test_a_report_is_derived_again_without_the_source(farm):
    summary = farm.survey()
    first = read_tables(farm.out)
    shutil.rmtree(farm.source)
    shutil.rmtree(farm.out / "photos")
    assert republish(farm.out, rules=rules_for(open_store(farm.out), None)).counts == summary.counts
    assert read_tables(farm.out) == first


def test_a_source_without_photos_or_a_bad_setting_is_refused(small_farm):
    small_farm.put("T1/clip.mov", b"video")
    with pytest.raises(BladerayError, match="no photos"):
        small_farm.survey()
    with pytest.raises(UsageError, match="workers is 0"):
        small_farm.survey(workers=0)


def deny(monkeypatch, denied):
    read = LocalStore.read

    def guarded(store, key, *span, **named):
        if denied(key):
            raise PermissionError(errno.EACCES, "Permission denied")
        return read(store, key, *span, **named)

    monkeypatch.setattr(LocalStore, "read", guarded)


def test_one_denied_file_is_unreadable_until_it_is_allowed(farm, monkeypatch, without_ray):
    with monkeypatch.context() as patched:
        deny(patched, lambda key: key == "T2/c.jpg")
        farm.survey()
        farm.survey()
        assert "Permission denied" in farm.column("reason")["T2/c.jpg"]
    farm.survey()
    assert farm.column("status")["T2/c.jpg"] == "inspected"
    assert without_ray == [3, 1]


@pytest.mark.parametrize("photos_before_it", [0, 1])
def test_losing_access_to_every_file_is_an_outage(farm, monkeypatch, photos_before_it):
    done = []
    deny(monkeypatch, lambda key: key.endswith(".jpg") and len(done) >= photos_before_it)
    with pytest.raises(StoreError, match=r"annot read the photos.*Permission denied"):
        farm.survey(on_progress=lambda *_: done.append(1))
    assert not (farm.out / "photos").exists()


def test_an_outage_of_a_bucket_is_not_recorded_as_bad_photos(
    small_farm, s3_bucket, s3_endpoint, monkeypatch, without_ray
):
    def go_down(done, total):
        proxy.down_for = "/"

    small_farm.source = s3_bucket
    for name in "abc":
        open_store(s3_bucket).write(f"T1/{name}.jpg", tiny_photo(name))
    with FaultyProxy(s3_endpoint) as proxy, monkeypatch.context() as patched:
        patched.setenv("AWS_ENDPOINT_URL_S3", proxy.endpoint)
        patched.setenv(s3.PATIENCE_VARIABLE, "0.3")
        with pytest.raises(StoreError, match="stays down"):
            small_farm.survey(on_progress=go_down)
    small_farm.survey()
    assert set(small_farm.column("status").values()) == {"inspected"}
    assert without_ray == [3, 2]


@pytest.mark.parametrize("writes_before_it", [1, 2, 3, 4, 6])
def test_a_full_disk_at_any_point_loses_nothing(farm, monkeypatch, writes_before_it):
    room = iter(range(writes_before_it))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", fsync)
        with pytest.raises(StoreError, match="the disk is full"):
            farm.survey()
    assert not (farm.out / "survey.json").exists()
    farm.survey()
    assert list(farm.column("status").values()) == ["inspected"] * 3


def test_the_worker_loads_the_model_with_the_jobs_settings(farm):
    def load(saved, **options):
        seen.update(options)
        return TrivialInspector(saved, **options)

    seen = {}
    summary = farm.survey(load_inspector=load, tile_px=512, device="auto")
    assert seen == {"device": "cpu", "threads": 1, "tile_px": 512}
    assert summary.runtimes == ["cpu, with no network"]
