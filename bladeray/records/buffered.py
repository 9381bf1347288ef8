"""The store that a report is written to."""

from collections.abc import Iterator

from bladeray.records.destination import Destination
from bladeray.storage.store import Store, StoredFile

_BUFFER_BYTES = 32 * 2**20
_BUFFER_FILES = 256


class BufferedOutput(Store):
    """Files go out in groups, journalled and side by side."""

    def __init__(self, destination: Destination) -> None:
        self.location = destination.store.location
        self._destination = destination
        self._files: dict[str, bytes] = {}

    def write(self, key: str, content: bytes) -> None:
        self._files[key] = content
        if len(self._files) >= _BUFFER_FILES or sum(map(len, self._files.values())) > _BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._files:
            self._destination.write(self._files)
            self._files = {}

    def list(self, folder: str = "") -> Iterator[StoredFile]:
        return self._flushed().list(folder)

    def find(self, key: str) -> StoredFile | None:
        return self._flushed().find(key)

    def read(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        return self._flushed().read(key, start, length)

    def create(self, key: str, content: bytes) -> bool:
        return self._flushed().create(key, content)

    def delete(self, key: str) -> None:
        self._flushed().delete(key)

    def _flushed(self) -> Store:
        self.flush()
        return self._destination.store
