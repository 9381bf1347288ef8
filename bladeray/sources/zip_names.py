"""The names in a zip, which need not say how they are encoded."""

import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress
from zipfile import ZipInfo

from bladeray.errors import UsageError
from bladeray.sources.kinds import refusal_of

_UTF8_FLAG = 0x800
_UNIX = 3
_UNICODE_PATH = 0x7075
_EXTRA_HEADER = struct.Struct("<HH")
_ADVICE = (
    "Give the code page of the computer that packed it, such as --zip-encoding cp850 (Western "
    "Europe), cp852 (Central Europe), cp866 (Cyrillic), cp932 (Japan), gbk (China) or cp949 (Korea)"
)


def check_encoding(name: str) -> str:
    try:
        if b"T1/a.jpg".decode(name) == "T1/a.jpg":
            return name
    except (LookupError, ValueError):
        pass
    raise UsageError(f"“{name}” is not an encoding of names in a zip. {_ADVICE}")


def names_of(entries: Sequence[ZipInfo], zip_path: str, encoding: str | None) -> list[str]:
    """With `/` between folders. Raises UsageError where a photo's name would have to be guessed."""
    stated = [*map(_stated_name, entries)]
    unstated = [entry for entry, name in zip(entries, stated, strict=True) if name is None]
    # Macs write UTF-8 without saying so, and may share a delivery with zips that need the option.
    if encoding is None or all(map(_is_utf8_from_unix, unstated)):
        encoding = "utf-8"
    check_encoding(encoding)
    # Only once decoded: in Shift-JIS, a backslash's byte may be half of a character.
    return [
        (_decoded(entry, encoding, zip_path) if name is None else name).replace("\\", "/")
        for entry, name in zip(entries, stated, strict=True)
    ]


def _stated_name(entry: ZipInfo) -> str | None:
    """A name that is ASCII, is flagged as UTF-8, or has Info-ZIP's Unicode copy beside it."""
    if entry.flag_bits & _UTF8_FLAG or entry.orig_filename.isascii():
        return entry.filename
    start, wanted = 0, struct.pack("<BI", 1, zlib.crc32(_stored_name(entry)))
    while start + _EXTRA_HEADER.size <= len(entry.extra):
        kind, length = _EXTRA_HEADER.unpack_from(entry.extra, start)
        start += _EXTRA_HEADER.size + length
        field = entry.extra[start - length : start]
        if kind == _UNICODE_PATH and field.startswith(wanted):
            with suppress(UnicodeDecodeError):
                return field.removeprefix(wanted).decode() or None
    return None


def _stored_name(entry: ZipInfo) -> bytes:
    return entry.orig_filename.encode("cp437")


def _is_utf8_from_unix(entry: ZipInfo) -> bool:
    stored = _stored_name(entry)
    return entry.create_system == _UNIX and stored.decode(errors="ignore").encode() == stored


def _decoded(entry: ZipInfo, encoding: str, zip_path: str) -> str:
    try:
        return _stored_name(entry).decode(encoding)
    except UnicodeDecodeError:
        shown = _stored_name(entry).decode("ascii", errors="backslashreplace")
    refusal = refusal_of(shown, entry.file_size)
    if refusal and refusal.status == "skipped":
        return shown.replace("\\x", "%")
    raise UsageError(f"The names in {zip_path} are not {encoding}, such as {shown}. {_ADVICE}")
