"""The exported file. It carries its own checksum, which proves that nobody has edited it since."""

import hashlib

from bladeray.errors import UsageError
from bladeray.storage.location import Location, split_location

_PREFIX = b"bladeray-sha256:"
BLANK_SEAL = _PREFIX + b"0" * 64
"""Each format puts this in a comment near its end."""


class OutputFile:
    def __init__(self, out: Location, suffix: str, overwrite: bool) -> None:
        """A file that cannot be replaced is refused here, before any work is done."""
        self._store, self._key = split_location(out)
        self._overwrite = overwrite
        if not self._key.lower().endswith(suffix):
            raise UsageError(f"--out {out}: give the name of a file that ends in {suffix}")
        self._check()

    def write(self, content: bytes) -> None:
        self._check()
        self._store.write(self._key, _sealed(content))

    def _check(self) -> None:
        if self._overwrite or not self._store.find(self._key):
            return
        try:
            content = self._store.read(self._key)
        except PermissionError:
            content = b""
        if _sealed(content) != content:
            raise UsageError(
                f"{self._store.location}/{self._key} was not written by this command, or has been "
                "edited since. Choose another --out, or replace it with --overwrite"
            )


def _sealed(content: bytes) -> bytes:
    """With the checksum of all its other bytes after the last prefix."""
    before, _, rest = content.rpartition(_PREFIX)
    after = rest[len(BLANK_SEAL) - len(_PREFIX) :]
    return before + _PREFIX + hashlib.sha256(before + after).hexdigest().encode() + after
