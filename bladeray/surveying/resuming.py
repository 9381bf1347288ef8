"""Match the source's files with the work of earlier runs."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import xxhash

from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.records.catalogue import read_last_catalogue
from bladeray.records.committer import Committer
from bladeray.records.destination import Destination, read_owner
from bladeray.records.ledger import Ledger, TouchedFile
from bladeray.records.shards import REQUESTS_AT_ONCE, FileResult, read_bodies, read_indexes
from bladeray.sources.listing import Source
from bladeray.storage.lookahead import map_ahead

_RECORDS_AT_ONCE = 128


def resume(destination: Destination, ledger: Ledger, source: Source, work_key: str) -> None:
    """Settle the files that are finished, and set aside the results of the others."""
    store = destination.store
    if (owner := read_owner(store)) is None:
        return
    heading, rows = read_last_catalogue(store) or (None, iter(()))
    recorded, unchanged = ledger.recall(read_indexes(store), work_key)
    ledger.note_reported(rows, heading.shards if heading else ())
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        touched = ledger.touched_files(work_key)
        checked = map_ahead(pool, partial(_if_the_same, source), touched, REQUESTS_AT_ONCE)
        same = [*filter(None, checked)]

    is_elsewhere = owner["source"] != source.location
    if is_elsewhere and 2 * (unchanged + len(same)) <= min(recorded, ledger.photo_count()):
        raise BladerayError(
            f"{store.location} holds a survey of {owner['source']}, and the photos in "
            f"{source.location} are others. Choose another --out, or replace it with --overwrite"
        )
    with Committer(destination, ledger, work_key) as committer:
        for start in range(0, len(same), _RECORDS_AT_ONCE):
            some = same[start : start + _RECORDS_AT_ONCE]
            bodies = read_bodies(store, [each.body for each in some])
            committer.add(
                [
                    FileResult(status._replace(identity=file.identity), bodies[body])
                    for file, status, body in some
                ]
            )


def _if_the_same(source: Source, touched: TouchedFile) -> TouchedFile | None:
    """Copying or restoring a photo changes its time, and reading it costs less than the model."""
    try:
        digest = xxhash.xxh3_128_digest(source.read(touched.file))
    except (OSError, UnreadablePhotoError):
        return None
    return touched if digest == touched.status.digest else None
