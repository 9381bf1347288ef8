"""The few operations that bladeray needs from a folder or a bucket."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class StoredFile:
    key: str
    size_bytes: int
    version: str
    """Changes whenever the content does: an ETag, or a modification time."""


class Store(ABC):
    """Files below one root. Keys are opaque, relative and separated by `/`. Stores pickle."""

    location: str
    """The absolute path or `s3://` address of the root."""

    @abstractmethod
    def list(self, folder: str = "") -> Iterator[StoredFile]:
        """Yield every file below `folder`, at any depth."""

    @abstractmethod
    def read(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        """Return a file or a range of it. Raises FileNotFoundError where there is none."""

    @abstractmethod
    def write(self, key: str, content: bytes) -> None:
        """Replace a file at once: a reader sees the old content or the new."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove a file, if it is there."""
