import io
import os
import random
import tarfile
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bladeray.errors import BladerayError, UnreadablePhotoError, UsageError
from bladeray.sources.file import MAX_FILE_BYTES
from bladeray.sources.kinds import refusal_of
from bladeray.sources.listing import open_source
from bladeray.storage.location import open_store
from testkit.s3_server import FaultyProxy

MEMBERS = {"top/Blade A/a.jpg": b"first" * 300, "top/Süd/지단.JPG": b"second" * 300}


def zipped(members=MEMBERS, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(members=MEMBERS, mode="w"):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def contents(location):
    """Each file's bytes, or why there are none."""
    source, found = open_source(location), {}
    for file in source.files():
        try:
            found[file.path] = ": ".join(file.refusal) if file.refusal else source.read(file)
        except UnreadablePhotoError as error:
            found[file.path] = f"unreadable: {error}"
    return found


def contents_of(tmp_path, name, archive):
    (tmp_path / name).write_bytes(archive)
    return contents(tmp_path)


@pytest.mark.parametrize(
    ("name", "archive"),
    [
        ("T1.zip", zipped(method=zipfile.ZIP_STORED)),
        ("T1.ZIP", zipped()),
        ("T1.zip", zipped(method=zipfile.ZIP_BZIP2)),
        ("T1.zip", b"a self-extractor" + zipped()),
        ("T1.zip", zipped({name.replace("/", "\\"): data for name, data in MEMBERS.items()})),
        ("T1.tar", tarred()),
    ],
    ids=["stored", "deflated", "bzip2", "prefixed", "backslashes", "tar"],
)
def test_an_archive_reads_as_a_folder(tmp_path, name, archive):
    expected = {f"{name}/{path}": data for path, data in MEMBERS.items()}
    assert contents_of(tmp_path, name, archive) == expected
    assert contents(tmp_path / name) == MEMBERS


def test_zip64(tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(zipfile, "ZIP64_LIMIT", 10)
        archive = zipped()
    assert b"PK\x06\x06" in archive
    assert list(contents_of(tmp_path, "a.zip", archive).values()) == list(MEMBERS.values())


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar", tarred)])
def test_an_archive_in_a_bucket_is_read_by_range(s3_bucket, s3_endpoint, monkeypatch, name, pack):
    members = {f"{number}.jpg": random.Random(number).randbytes(200_000) for number in range(10)}
    open_store(s3_bucket).write(name, pack(members))
    with FaultyProxy(s3_endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", proxy.endpoint)
        source = open_source(f"{s3_bucket}/{name}")
        assert source.read(list(source.files())[4]) == members["4.jpg"]
        assert proxy.bytes_served < 300_000


@pytest.mark.parametrize(
    ("name", "archive", "reason"),
    [
        ("a.zip", zipped()[:-30], "damaged or incomplete"),
        ("a.zip", b"", "damaged or incomplete"),
        ("a.zip", zipped({}), "holds no files"),
        ("a.zip", zipped({"b.zip": zipped()}), "inside an archive"),
        ("a.zip", zipped({"b.jpg": b"1"}, zipfile.ZIP_LZMA), "compressed with lzma"),
        ("a.tar", tarred(mode="w:gz"), "cannot be read in place"),
        ("a.tar.gz", tarred(mode="w:gz"), "cannot be read in place: unpack it"),
        ("a.7z", b"7z", "cannot be read in place"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_that_cannot_be_read_says_what_to_do(tmp_path, name, archive, reason):
    (found,) = contents_of(tmp_path, name, archive).values()
    assert found.startswith("unreadable")
    assert reason in found


def test_a_damaged_member_spoils_only_itself(tmp_path):
    archive = zipped(method=zipfile.ZIP_STORED).replace(b"first", b"burst", 1)
    first, second = contents_of(tmp_path, "a.zip", archive).values()
    assert "checksum" in first
    assert second == b"second" * 300


@pytest.mark.parametrize("kept_bytes", [2048, 2100, 4000])
def test_a_cut_tar_keeps_its_whole_members_and_reports_the_rest(tmp_path, kept_bytes):
    found = contents_of(tmp_path, "a.tar", tarred()[:kept_bytes])
    assert found["a.tar/top/Blade A/a.jpg"] == b"first" * 300
    assert "damaged or incomplete" in found["a.tar"]


def test_a_bomb_is_refused_without_being_unpacked(tmp_path):
    found = contents_of(tmp_path, "a.zip", zipped({"b.tif": bytes(65 * 2**20), "c.jpg": b"1"}))
    assert "above the limit" in found["a.zip/b.tif"]
    assert found["a.zip/c.jpg"] == b"1"


def test_a_member_is_not_unpacked_past_its_stated_size(tmp_path):
    archive = zipped({"b.jpg": bytes(100_000)})
    lying = archive.replace((100_000).to_bytes(4, "little"), (10).to_bytes(4, "little"))
    assert "size or the checksum" in contents_of(tmp_path, "a.zip", lying)["a.zip/b.jpg"]


@settings(max_examples=150, deadline=None)
@given(kind=st.sampled_from(["zip", "tar"]), data=st.data())
def test_no_damage_stops_a_listing_or_goes_unlisted(tmp_path_factory, kind, data):
    members = {"a.jpg": b"a" * 40, "b.jpg": b"b" * 40}
    archive = bytearray(zipped(members) if kind == "zip" else tarred(members)[:2600])
    for _ in range(data.draw(st.integers(1, 4))):
        archive[data.draw(st.integers(0, len(archive) - 1))] = data.draw(st.integers(0, 255))
    folder = tmp_path_factory.getbasetemp() / f"damaged-{kind}"
    folder.mkdir(exist_ok=True)
    try:
        found = contents_of(folder, f"x.{kind}", archive)
    except UsageError as error:
        found = {"a damaged name looks like one in another encoding": str(error)}
    assert found
    if kind == "zip":
        assert all(isinstance(each, str) or each in members.values() for each in found.values())


def test_adding_to_a_zip_keeps_its_members_identity(tmp_path):
    def identities(members):
        (tmp_path / "a.zip").write_bytes(zipped(members))
        return {(file.path, file.identity) for file in open_source(tmp_path).files()}

    assert identities(MEMBERS) < identities({"new.jpg": b"new"} | MEMBERS)


@pytest.mark.parametrize(
    ("path", "status", "reason"),
    [
        ("__MACOSX/T1/._a.JPG", "skipped", "housekeeping"),
        ("a.zip/T1/._a.JPG", "skipped", "housekeeping"),
        ("T1/.DS_Store", "skipped", "housekeeping"),
        ("T1/THUMBS.DB", "skipped", "housekeeping"),
        ("$RECYCLE.BIN/x/a.jpg", "skipped", "housekeeping"),
        ("DJI_20250617112457_0001_T_point12.JPG", "skipped", "thermal"),
        ("T1/DJI_0001_T.JPG", "skipped", "thermal"),
        ("T1/DJI_0001.MP4", "skipped", "video"),
        ("T1/DJI_0001.dng", "skipped", "raw"),
        ("T1/flight.SRT", "skipped", "not a photo"),
        ("T1/IMG_1.HEIC", "unreadable", "save it as JPEG"),
    ],
)
def test_what_is_not_inspected_has_a_reason(path, status, reason):
    refusal = refusal_of(path, 100)
    assert refusal.status == status
    assert reason in refusal.reason


@pytest.mark.parametrize("path", ["a.JpEg", "b.TIF", "_c.webp", "WTG_T.jpg", "v1.2/0f3a", ".a.png"])
def test_photos_are_read(path):
    assert refusal_of(path, 100) is None
    assert "above the limit" in refusal_of(path, MAX_FILE_BYTES + 1).reason


def test_a_name_that_is_not_unicode_is_shown_escaped(tmp_path):
    (tmp_path / os.fsdecode(b"S\xfcd.jpg")).write_bytes(b"1")
    assert contents(tmp_path) == {"S\\xfcd.jpg": b"1"}


def test_an_empty_source_is_an_error(tmp_path, s3_bucket):
    for location in (tmp_path, tmp_path / "absent", s3_bucket, f"{s3_bucket}/absent"):
        with pytest.raises(BladerayError, match="There are no files in"):
            open_source(location)
