"""A folder as a store."""

import errno
import os
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bladeray.storage.store import Store, StoredFile, StoreError

_PARTIAL_PREFIX = ".bladeray-partial-"

_ABOUT_ONE_FILE = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError)


class LocalStore(Store):
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self._root = Path(root).expanduser().resolve()
        self.location = str(self._root)
        self._opened_at = time.time()

    def list(self, folder: str = "") -> Iterator[StoredFile]:
        prefix = f"{folder.rstrip('/')}/" if folder else ""
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                yield from _walk(self._root / folder, prefix, frozenset())
        except OSError as error:
            raise StoreError(f"Cannot list {error.filename}: {error.strerror}") from error

    def find(self, key: str) -> StoredFile | None:
        with suppress(OSError):
            if stat.S_ISREG((found := (self._root / key).stat()).st_mode):
                return _stored_file(key, found)
        return None

    def read(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        try:
            with (self._root / key).open("rb") as file:
                file.seek(start)
                return file.read(length)
        except _ABOUT_ONE_FILE:
            raise
        except OSError as error:
            raise StoreError(f"Cannot read {self._root / key}: {error.strerror}") from error

    def write(self, key: str, content: bytes) -> None:
        with self._staged(key, content) as (partial, target):
            partial.replace(target)
            _sync_folder(target.parent)

    def write_unsynced(self, key: str, content: bytes) -> None:
        with self._staged(key, content, sync=False) as (partial, target):
            partial.replace(target)

    def create(self, key: str, content: bytes) -> bool:
        with self._staged(key, content) as (partial, target):
            try:
                # An exclusive open works on every file system; hard links do not (exFAT, SMB).
                target.touch(exist_ok=False)
            except FileExistsError:
                return False
            partial.replace(target)
            return True

    def delete(self, key: str) -> None:
        target = self._inside(key)
        try:
            target.unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot delete {target}: {error.strerror}") from error

    def sweep(self) -> None:
        for partial in self._root.glob(f"{_PARTIAL_PREFIX}*"):
            with suppress(OSError):
                if partial.stat().st_mtime < self._opened_at:
                    partial.unlink()

    @contextmanager
    def _staged(self, key: str, content: bytes, sync: bool = True) -> Iterator[tuple[Path, Path]]:
        target = self._inside(key)
        # Staged at the root, so that a reader of a table's folder never meets a partial file.
        partial = self._root / f"{_PARTIAL_PREFIX}{uuid.uuid4().hex}"
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            yield partial, target
        except OSError as error:
            cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror
            raise StoreError(f"Cannot write {target}: {cause}") from error
        finally:
            with suppress(OSError):
                partial.unlink()

    def _inside(self, key: str) -> Path:
        relative = Path(key)
        if relative.anchor or ".." in relative.parts:
            raise ValueError(f"{key!r} is not a key below {self.location}")
        return self._root / relative


def _sync_folder(folder: Path) -> None:
    """Makes a rename outlast a power cut. Windows and some network disks offer no way to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _stored_file(key: str, found: os.stat_result) -> StoredFile:
    return StoredFile(key, found.st_size, str(found.st_mtime_ns))


def _walk(folder: Path, prefix: str, ancestors: frozenset[tuple[int, int]]) -> Iterator[StoredFile]:
    here = folder.stat()
    identity = (here.st_dev, here.st_ino)
    if identity in ancestors:  # A link that leads back up.
        return
    with os.scandir(folder) as scan:
        names = sorted(entry.name for entry in scan)
    for name in names:
        key = prefix + name
        try:
            found = os.stat(f"{folder}/{name}")  # noqa: PTH116 (a Path per file doubles the cost)
            if stat.S_ISDIR(found.st_mode):
                yield from _walk(folder / name, f"{key}/", ancestors | {identity})
            elif stat.S_ISREG(found.st_mode):
                yield _stored_file(key, found)
            else:
                yield StoredFile(key, 0, "", "not a regular file")
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EACCES, errno.ELOOP):
                raise
            if os.path.lexists(folder / name) or error.errno == errno.EACCES:
                yield StoredFile(key, 0, "", f"cannot be opened: {error.strerror}")
