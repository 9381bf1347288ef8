"""A reference to one input file: small enough to send to a worker in place of its bytes."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

MAX_FILE_BYTES = 512 * 2**20
"""Above an uncompressed 8-bit TIFF from a 150-megapixel camera."""


class Refusal(NamedTuple):
    """Why a file is not inspected. `skipped` is no photo; `unreadable` may be one."""

    status: Literal["skipped", "unreadable"]
    reason: str


class ZipEntry(NamedTuple):
    method: int
    packed_bytes: int
    crc: int


@dataclass(frozen=True, slots=True)
class SourceFile:
    path: str
    """As the report shows it: `a.zip/inner/b.jpg` inside a zip."""
    key: str
    """Of the stored file that holds it."""
    size_bytes: int
    version: str
    span: tuple[int, int] | None = None
    """Start and length inside a zip or a tar."""
    zip_entry: ZipEntry | None = None
    refusal: Refusal | None = None

    @property
    def identity(self) -> str:
        """With the path, this tells whether finished work still applies."""
        return f"{self.size_bytes}:{self.version}"

    def unreadable(self, reason: str) -> "SourceFile":
        return replace(self, refusal=Refusal("unreadable", reason))
