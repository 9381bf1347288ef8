"""The few operations that bladeray needs from a folder or a bucket."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from bladeray.errors import BladerayError


class StoreError(BladerayError):
    """The store itself failed: it is down, full or refuses us. It says nothing about a file."""


@dataclass(frozen=True, slots=True)
class StoredFile:
    key: str
    size_bytes: int
    version: str
    """Changes whenever the content does: an ETag, or a modification time."""
    problem: str | None = None
    """Why it cannot be read, where the listing already shows that."""


class Store(ABC):
    """Files below one root. Keys are opaque, relative and separated by `/`. Stores pickle."""

    location: str
    """The absolute path or `s3://` address of the root."""

    @abstractmethod
    def list(self, folder: str = "") -> Iterator[StoredFile]:
        """Yield every file below `folder`, at any depth."""

    @abstractmethod
    def find(self, key: str) -> StoredFile | None:
        """Describe one file, or return None where there is none."""

    @abstractmethod
    def read(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        """Return a file or a range of it.

        Raises FileNotFoundError where there is none, and PermissionError where it is refused.
        """

    @abstractmethod
    def write(self, key: str, content: bytes) -> None:
        """Replace a file at once: a reader sees the old content or the new."""

    def write_unsynced(self, key: str, content: bytes) -> None:
        """As `write`, for a file that can be made again: a power cut may leave it blank."""
        self.write(key, content)

    @abstractmethod
    def create(self, key: str, content: bytes) -> bool:
        """Write a file unless it exists. Of several racing callers, exactly one gets True."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove a file, if it is there."""

    def sweep(self) -> None:  # noqa: B027 (a bucket has nothing to sweep)
        """Remove what killed writers left half-written. Call it only as the one writer."""
