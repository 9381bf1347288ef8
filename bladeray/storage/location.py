"""From what a user types to a store."""

import os
import re

from bladeray.errors import UsageError
from bladeray.storage.local import LocalStore
from bladeray.storage.store import Store

Location = str | os.PathLike[str]
"""A folder or an `s3://` address."""


def open_store(location: str | os.PathLike[str]) -> Store:
    """Open a folder or an `s3://bucket/prefix`. Nothing is read or created yet."""
    text = os.fspath(location)
    if not (address := re.fullmatch(r"([A-Za-z][A-Za-z0-9+]+)://(.*)", text, re.DOTALL)):
        return LocalStore(text)
    scheme, rest = address.groups()
    if scheme.lower() != "s3":
        raise UsageError(
            f"{text}: give a folder or an s3:// address. "
            "Other object stores work through their S3 interface, with AWS_ENDPOINT_URL set."
        )
    from bladeray.storage.s3 import S3Store

    # Not urlparse: `#`, `?` and `;` are ordinary characters in a key.
    bucket, _, prefix = rest.partition("/")
    if not bucket:
        raise UsageError(f"{text} names no bucket")
    return S3Store(bucket, prefix)


def split_location(location: str | os.PathLike[str]) -> tuple[Store, str]:
    """The store that holds a single file, and the file's key in it."""
    folder, separator, name = os.fspath(location).replace(os.sep, "/").rpartition("/")
    if folder.lower() == "s3:/":
        raise UsageError(f"{location} names no file in a bucket: write s3://BUCKET/FILE")
    return open_store(folder + separator), name


def key_below(root: str, location: str) -> str | None:
    """The key of `location` in `root`: empty for the root itself, None for a place outside it."""
    root, location = (f"{each.replace(os.sep, '/').rstrip('/')}/" for each in (root, location))
    return location[len(root) : -1] if location.startswith(root) else None


def read_file(location: str | os.PathLike[str], limit_mb: float | None = None) -> bytes:
    """Read one file that the user named, by path or `s3://` address."""
    store, key = split_location(location)
    try:
        return store.read(key) if limit_mb is None else read_limited(store, key, limit_mb)
    except OSError as error:
        raise UsageError(f"Cannot read {location}: {error.strerror}") from None


def read_limited(store: Store, key: str, limit_mb: float) -> bytes:
    """As `store.read`, but a file above the limit is refused without being fetched whole."""
    limit_bytes = int(limit_mb * 2**20)
    content = store.read(key, 0, limit_bytes + 1)
    if len(content) > limit_bytes:
        raise UsageError(f"{store.location}/{key} is above the limit of {limit_mb:g} MB")
    return content
