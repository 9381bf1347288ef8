"""Zips as Macs and Windows computers around the world write them."""

import io
import random
import struct
import zlib

import inflate64
import pytest

from bladeray.errors import UnreadablePhotoError, UsageError
from bladeray.sources.containers import members_of, read_member
from bladeray.sources.file import SourceFile
from bladeray.storage.location import open_store

WINDOWS, UNIX = 0, 3
GB = 2**30


def write_zip(path, members, system=WINDOWS, method=0, extra=b"", stated_bytes=None):
    """With no UTF-8 flag and no Zip64. A number in place of content leaves a hole of that size."""
    directory = io.BytesIO()
    with path.open("wb") as file:
        for name, content in members.items():
            if isinstance(content, int):
                packed, crc, sizes = b"", 0, [content % 2**32] * 2
            else:
                deflater = inflate64.Deflater()
                packed = deflater.deflate(content) + deflater.flush() if method else content
                crc, sizes = zlib.crc32(content), [len(packed), stated_bytes or len(content)]
            common = struct.pack("<5H3IH", 20, 0, method, 0, 33, crc, *sizes, len(name))
            rest = struct.pack("<4H2I", len(extra), 0, 0, 0, 0, file.tell() % 2**32)
            directory.write(b"PK\1\2" + bytes([20, system]) + common + rest + name + extra)
            file.write(b"PK\3\4" + common + bytes(2) + name + packed)
            file.seek(content if isinstance(content, int) else 0, io.SEEK_CUR)
        end = (0, 0, len(members), len(members), directory.tell(), file.tell() % 2**32, 0)
        file.write(directory.getvalue() + b"PK\5\6" + struct.pack("<4H2IH", *end))
    return path


def contents(path, encoding=None):
    store, container = open_store(path.parent), SourceFile("z", path.name, path.stat().st_size, "")
    return {
        file.path.removeprefix("z/"): file.refusal.reason
        if file.refusal
        else read_member(store, file, *file.span)
        for file in members_of(store, container, encoding)
    }


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.zip"


@pytest.mark.parametrize("encoding", [None, "cp932", "cp850"])
def test_a_macs_names_are_utf8_whatever_other_zips_need(path, encoding):
    write_zip(path, {"Süd 1/a.jpg".encode(): b"1"}, UNIX)
    assert contents(path, encoding) == {"Süd 1/a.jpg": b"1"}


@pytest.mark.parametrize(
    ("encoding", "folders"),
    [
        ("cp932", ["能代1号機", "能代2号機"]),
        ("cp850", ["Sør 1", "Süd 1"]),
        ("gbk", ["一号", "二号"]),
    ],
)
def test_other_names_are_read_as_the_option_says_and_never_guessed(path, encoding, folders):
    write_zip(path, {f"{folder}\\a.jpg".encode(encoding): b"1" for folder in folders})
    assert list(contents(path, encoding)) == [f"{folder}/a.jpg" for folder in folders]
    for wrong in (None, "ascii", "klingon", "utf-16", "hex"):
        with pytest.raises(UsageError, match="--zip-encoding"):
            contents(path, wrong)


def test_the_name_of_what_is_no_photo_stops_nothing(path):
    write_zip(path, {"Übersicht.pdf".encode("cp850"): b"1", b"T1/a.jpg": b"2"})
    assert contents(path) == {"%9abersicht.pdf": "not a photo (.pdf)", "T1/a.jpg": b"2"}


def test_a_unicode_copy_of_a_name_needs_no_option(path):
    stored = "Süd/a.jpg".encode("cp850")
    field = struct.pack("<BI", 1, zlib.crc32(stored)) + "Süd/a.jpg".encode()
    write_zip(path, {stored: b"1"}, extra=struct.pack("<2H", 0x7075, len(field)) + field)
    assert list(contents(path)) == ["Süd/a.jpg"]


def test_deflate64_is_read_and_only_to_its_stated_size(path):
    # The repeat is further back than plain Deflate can reach.
    content = random.Random(0).randbytes(50_000) * 3
    assert contents(write_zip(path, {b"a.jpg": content}, method=9)) == {"a.jpg": content}
    with pytest.raises(UnreadablePhotoError, match="size or the checksum"):
        contents(write_zip(path, {b"a.jpg": content}, method=9, stated_bytes=10))


@pytest.mark.parametrize("seed", range(20))
def test_damaged_deflate64_is_unreadable(path, seed):
    chance = random.Random(seed)
    content = bytes(chance.choices(b"abcdefg", k=3000))
    archive = bytearray(write_zip(path, {b"a.jpg": content}, method=9).read_bytes())
    archive[chance.randrange(35, 100)] ^= 0xFF
    path.write_bytes(archive)
    with pytest.raises(UnreadablePhotoError, match="damaged in its archive"):
        contents(path)


def test_an_older_macs_zip_of_over_4_gb_is_read(path):
    members = {}
    for number in range(3):
        members |= {b"%d.jpg" % number: b"photo %d" % number, b"%d.mp4" % number: 3 * GB}
    found = contents(write_zip(path, members | {b"3.jpg": b"photo 3"}, UNIX))
    assert [found[f"{number}.jpg"] for number in range(4)] == [b"photo %d" % n for n in range(4)]


def test_one_whose_sizes_wrapped_too_gives_the_cause(path):
    (reason,) = contents(write_zip(path, {b"a.mp4": 5 * GB, b"a.jpg": b"1"}, UNIX)).values()
    assert "without Zip64" in reason
