"""Zips and tars, read in place by range."""

import bz2
import io
import itertools
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import inflate64

from bladeray.errors import UnreadablePhotoError
from bladeray.sources.file import SourceFile, ZipEntry
from bladeray.sources.kinds import refusal_of, suffix_of
from bladeray.sources.tar_headers import header_blocks
from bladeray.sources.tar_index import TarEntry, TarIndexes
from bladeray.sources.zip_names import names_of
from bladeray.storage.store import Store

MAX_INDEX_BYTES = 128 * 2**20
"""Of a zip's directory: about a million members."""
MAX_EXPANSION = 200
EXPANSION_FREE_BYTES = 64 * 2**20
"""A member this small may expand any number of times, as a flat uncompressed TIFF does."""

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_LONGEST_LOCAL_HEADER_BYTES = _LOCAL_HEADER.size + 2 * 0xFFFF
_DEFLATE64 = 9
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _DEFLATE64, zipfile.ZIP_BZIP2)
_DEFLATE64_STEP_BYTES = 1024
"""inflate64 has no limit on its output, and makes up to 30 MB of this much."""
_OFFSET_WRAP_BYTES = 2**32
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, ValueError, NotImplementedError, OverflowError)


def members_of(
    store: Store,
    container: SourceFile,
    zip_encoding: str | None = None,
    tar_indexes: TarIndexes | None = None,
) -> list[SourceFile]:
    """The files in a zip or tar. Whatever cannot be listed is accounted for by one more entry.

    Raises UsageError where a zip's names need a `zip_encoding`, or another one.
    """
    kind = suffix_of(container.key)
    members: list[SourceFile] = []
    listed = (
        _zip_members(store, container, zip_encoding)
        if kind == "zip"
        else _tar_members(store, container, tar_indexes)
    )
    try:
        # One by one, so that the members before a break in a tar are kept.
        for member in listed:
            members.append(member)
    except OSError as error:
        members.append(container.unreadable(f"cannot be opened: {error.strerror}"))
    except UnreadablePhotoError as error:
        members.append(container.unreadable(str(error)))
    except _DAMAGE as error:
        reason = f"the {kind} is damaged or incomplete ({error}): copy or pack it again"
        members.append(container.unreadable(reason))
    return members or [container.unreadable(f"the {kind} holds no files")]


def read_member(store: Store, file: SourceFile, start: int, length: int) -> bytes:
    """Fetch a member in one request. Raises UnreadablePhotoError where it is damaged."""
    stored = store.read(file.key, start, length)
    content = _unzip(stored, file.zip_entry, file.size_bytes) if file.zip_entry else stored
    if len(content) != file.size_bytes or (
        file.zip_entry and zlib.crc32(content) != file.zip_entry.crc
    ):
        raise UnreadablePhotoError("damaged in its archive: the size or the checksum is wrong")
    return content


def _zip_members(store: Store, container: SourceFile, encoding: str | None) -> Iterator[SourceFile]:
    with zipfile.ZipFile(_opened(store, container, {})) as archive:
        _unwrap_offsets(archive.infolist(), archive.start_dir)
        entries = sorted(archive.infolist(), key=lambda entry: entry.header_offset)
    # Each member ends where the next begins, which also defeats bombs made of overlapping ones.
    ends = [entry.header_offset for entry in entries[1:]] + [archive.start_dir]
    names = names_of(entries, container.path, encoding)
    for entry, name, end in zip(entries, names, ends, strict=False):
        if name.endswith("/") and not entry.file_size:
            continue
        path = _member_path(container, name)
        length = min(end - entry.header_offset, entry.compress_size + _LONGEST_LOCAL_HEADER_BYTES)
        yield SourceFile(
            path,
            container.key,
            entry.file_size,
            # Not the zip's own version: adding a photo to it leaves the others finished.
            f"crc{entry.CRC:08x}",
            (entry.header_offset, length),
            ZipEntry(entry.compress_type, entry.compress_size, entry.CRC),
            refusal_of(path, max(entry.file_size, entry.compress_size), _zip_problem(entry, end)),
        )


def _unwrap_offsets(entries: list[zipfile.ZipInfo], directory_start: int) -> None:
    """Older Macs write zips of over 4 GB without Zip64, so their offsets start again from zero.

    zipfile takes the missing multiple of 4 GB for a prefix, and adds it to every offset.
    """
    if (
        not entries
        or entries[0].header_offset <= 0
        or entries[0].header_offset % _OFFSET_WRAP_BYTES
    ):
        return
    end = 0
    for entry in entries:
        entry.header_offset = end + (entry.header_offset - end) % _OFFSET_WRAP_BYTES
        end = entry.header_offset + entry.compress_size
    if directory_start - end >= _OFFSET_WRAP_BYTES:
        raise UnreadablePhotoError(
            "the zip holds a file of over 4 GB and was written without Zip64, as older Macs do: "
            "unpack it on a Mac"
        )


def _zip_problem(entry: zipfile.ZipInfo, end: int) -> str | None:
    if entry.flag_bits & 1:
        return "encrypted: pack the zip again without a password"
    if entry.compress_type not in _METHODS:
        method = zipfile.compressor_names.get(entry.compress_type, entry.compress_type)  # type: ignore[attr-defined]
        return f"compressed with {method}: unpack the zip, or pack it again with deflate or none"
    if entry.file_size > max(EXPANSION_FREE_BYTES, MAX_EXPANSION * entry.compress_size):
        return f"expands to {entry.file_size:,} bytes, above the limit of {MAX_EXPANSION} times"
    if not 0 <= entry.header_offset < end:
        return "damaged in its archive: the zip's directory points to no data"
    return None


def _unzip(stored: bytes, entry: ZipEntry, size_bytes: int) -> bytes:
    try:
        _, name_bytes, extra_bytes = _LOCAL_HEADER.unpack_from(stored)
        start = _LOCAL_HEADER.size + name_bytes + extra_bytes
        packed = memoryview(stored)[start : start + entry.packed_bytes]
        if entry.method == zipfile.ZIP_STORED:
            return bytes(packed)
        if entry.method == _DEFLATE64:
            return _inflate64(packed, size_bytes)
        deflated = entry.method == zipfile.ZIP_DEFLATED
        unpacker = zlib.decompressobj(-zlib.MAX_WBITS) if deflated else bz2.BZ2Decompressor()
        # The stated size passed the limits, so no more than that is ever unpacked.
        return unpacker.decompress(packed, size_bytes + 1)
    except (struct.error, zlib.error, OSError, ValueError) as error:
        raise UnreadablePhotoError(f"damaged in its archive: {error}") from error


def _inflate64(packed: memoryview, size_bytes: int) -> bytes:
    """Windows Explorer uses Deflate64 in large zips."""
    inflater, content = inflate64.Inflater(), io.BytesIO()
    # inflate64 1.0 never frees what it is given, so it gets the same small buffer each time.
    buffer = bytearray(_DEFLATE64_STEP_BYTES)
    for start in range(0, len(packed), len(buffer)):
        part = packed[start : start + len(buffer)]
        buffer[: len(part)] = part
        content.write(inflater.inflate(buffer))
        if inflater.eof or content.tell() > size_bytes:
            break
    return content.getvalue()


def _tar_members(
    store: Store, container: SourceFile, indexes: TarIndexes | None
) -> Iterator[SourceFile]:
    kept, entries = indexes.read(container) if indexes else None, []
    for entry in kept or _tar_entries(store, container):
        entries.append(entry)
        path, size_bytes = _member_path(container, entry.name), entry.span[1] if entry.span else 0
        refusal = refusal_of(path, size_bytes, None if entry.span else "not a regular file")
        version = f"{container.version}@{entry.header_offset}"
        yield SourceFile(path, container.key, size_bytes, version, entry.span, refusal=refusal)
    if indexes and not kept:  # Not reached where the tar breaks off.
        indexes.write(container, entries)


def _tar_entries(store: Store, container: SourceFile) -> Iterator[TarEntry]:
    content = _opened(store, container, header_blocks(store, container))
    if content.peek(2).startswith(b"\x1f\x8b"):
        raise UnreadablePhotoError("a compressed tar cannot be read in place: unpack it")
    with tarfile.open(fileobj=content, mode="r:", errors="backslashreplace") as archive:
        spans: dict[str, tuple[int, int]] = {}
        for entry in itertools.filterfalse(tarfile.TarInfo.isdir, archive):
            if entry.isreg() and not entry.issparse():
                spans[entry.name] = (entry.offset_data, entry.size)
            span = spans.get(entry.linkname if entry.islnk() else entry.name)
            yield TarEntry(entry.name, entry.offset, span)
        # tarfile takes a broken or missing header for the end.
        content.seek(archive.offset)
        if content.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError(f"it breaks off at byte {archive.offset:,}")


def _member_path(container: SourceFile, name: str) -> str:
    return "/".join([container.path, *(part for part in name.split("/") if part not in ("", "."))])


def _opened(store: Store, file: SourceFile, blocks: dict[int, bytes]) -> io.BufferedReader:
    reader: Any = _RangeReader(store, file, blocks)
    return io.BufferedReader(reader, buffer_size=4096)


class _RangeReader(io.RawIOBase):
    def __init__(self, store: Store, file: SourceFile, blocks: dict[int, bytes]) -> None:
        """`blocks` are those of a tar that have been fetched already, by their offset."""
        self._store, self._file, self._blocks, self._position = store, file, blocks, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (0, self._position, self._file.size_bytes)[whence] + offset
        if position < 0:
            raise OSError(0, "it is too short to be an archive")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        content = self._take(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._take(self._file.size_bytes)

    def _take(self, wanted_bytes: int) -> bytes:
        length = max(min(wanted_bytes, self._file.size_bytes - self._position), 0)
        if length > MAX_INDEX_BYTES:
            raise ValueError(f"its directory is above the limit of {MAX_INDEX_BYTES // 2**20} MB")
        inside = self._position % tarfile.BLOCKSIZE
        fetched = self._blocks.get(self._position - inside, b"")[inside : inside + length]
        content = fetched or self._store.read(self._file.key, self._position, length)
        self._position += len(content)
        return content
