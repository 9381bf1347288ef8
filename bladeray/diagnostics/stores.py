"""Can the photos be read, and the results be written?"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path

from bladeray.diagnostics.check import CheckResult, run_check
from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.photo.decode import open_photo
from bladeray.sources.listing import Source, open_source
from bladeray.storage.local import LocalStore
from bladeray.storage.location import open_store
from bladeray.storage.store import Store

_MOST_FILES_LISTED, _MOST_PHOTOS_TRIED = 1000, 10
_PERMISSIONS = "Check the address and its permissions"


def check_source(location: str) -> tuple[CheckResult, Source | None]:
    """Also returns the source as a survey would send it to its workers."""
    opened: list[Source] = []

    def read() -> str:
        opened.append(open_source(location))
        return _read_a_photo(opened[0])

    check = run_check("Source", read, _PERMISSIONS)
    return check, opened[0] if check.passed else None


def check_source_on_a_worker(source: Source) -> CheckResult:
    check = run_check("Source", partial(_read_a_photo, source), _PERMISSIONS)
    remedy = "Every node needs the photos: use s3://, or a shared folder at the same path"
    return check if check.passed else check._replace(detail=f"{check.detail}. {remedy}")


def check_destination(location: str) -> CheckResult:
    return run_check("Destination", lambda: _write_a_file(open_store(location)), _PERMISSIONS)


def _read_a_photo(source: Source) -> str:
    files = [*islice(source.files(), _MOST_FILES_LISTED)]
    problems = []
    for file in islice((each for each in files if not each.refusal), _MOST_PHOTOS_TRIED):
        try:
            photo = open_photo(source.read(file))
            photo.pixels(1)
        except (UnreadablePhotoError, OSError) as error:
            problems.append(f"{file.path}: {error}")
        else:
            return f"Read {file.path}, of {photo.width_px} x {photo.height_px} pixels"
    problems += [f"{each.path}: {each.refusal.reason}" for each in files if each.refusal]
    cause = problems[0] if problems else "there are no files"
    raise BladerayError(f"Found no photo to read at the start of {source.location} ({cause})")


def _write_a_file(store: Store) -> str:
    """Does what a survey's lease does, which needs every permission that the survey needs."""
    key = f".bladeray-doctor-{uuid.uuid4().hex}"
    with _leaving_no_folder(store):
        store.create(key, b"first")
        try:
            is_sound = not store.create(key, b"second") and store.read(key) == b"first"
            store.write(key, b"third")
            is_sound = is_sound and store.read(key) == b"third" and store.find(key) is not None
        finally:
            store.delete(key)
    if not is_sound:
        raise BladerayError(
            f"{store.location} does not give back what was just written: choose another --out"
        )
    return f"Wrote, read and removed a file in {store.location}"


@contextmanager
def _leaving_no_folder(store: Store) -> Iterator[None]:
    root = Path(store.location)
    folders = (root, *root.parents) if isinstance(store, LocalStore) else ()
    absent = [each for each in folders if not each.exists()]
    try:
        yield
    finally:
        for folder in absent:
            with suppress(OSError):
                folder.rmdir()
