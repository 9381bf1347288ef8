"""From committed records to tables, pages and `survey.json`, a few turbines at a time."""

import itertools
import os
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

from bladeray.archive.location import open_store
from bladeray.archive.lookahead import map_ahead
from bladeray.archive.store import Store, StoredFile
from bladeray.distributed.records.catalogue import CATALOGUE_KEY, unpack_catalogue
from bladeray.distributed.records.destination import (
    SUMMARY_KEY,
    Destination,
    hold_destination,
    read_owner,
)
from bladeray.distributed.records.ledger import Row
from bladeray.distributed.records.shards import read_bodies, unpack_body
from bladeray.distributed.settings import SurveySummary
from bladeray.errors import BladerayError
from bladeray.report.build import ReportContext, write_farm, write_turbine
from bladeray.report.record import PhotoRecord, PhotoStatus
from bladeray.report.rules import Rules

_TURBINES_AHEAD = 3
_BUFFER_BYTES = 32 * 2**20
_BUFFER_FILES = 256


def republish(dest: str | os.PathLike[str], *, rules: Rules) -> SurveySummary:
    """Derive a finished survey's report again. It needs no model, no source and no cluster."""
    store = open_store(dest)
    if read_owner(store) is None:
        raise BladerayError(f"{store.location} holds no survey")
    with hold_destination(store) as destination:
        if not store.find(CATALOGUE_KEY):
            raise BladerayError(
                f"The survey in {store.location} is unfinished: run `bladeray survey` again"
            )
        return publish(destination, store.read(CATALOGUE_KEY), rules)


def publish(destination: Destination, catalogue: bytes, rules: Rules) -> SurveySummary:
    started_s = time.monotonic()
    heading, rows = unpack_catalogue(catalogue)
    summary = heading.summary
    title = summary.settings.source.rstrip("/").rpartition("/")[2]
    context = ReportContext(heading.card, heading.registry, rules=rules, title=title)
    destination.store.delete(SUMMARY_KEY)

    output = _BufferedOutput(destination)
    statuses = Counter(dict.fromkeys(get_args(PhotoStatus), 0))
    turbines = []
    for records in _records_by_turbine(destination.store, rows):
        statuses.update(record.status for record in records)
        turbines.append(write_turbine(output, records[0].placement.turbine, records, context))
    turbines = write_farm(output, turbines, context)
    output.flush()
    destination.remove_stale_files()

    summary.counts = {
        "files": statuses.total(),
        **statuses,
        "turbines": sum(each.turbine is not None for each in turbines),
        "without_turbine": sum(each.photos for each in turbines if each.turbine is None),
        "findings": sum(each.findings for each in turbines),
        "defects": sum(each.defects for each in turbines),
        **summary.counts,
    }
    summary.timings["reporting_s"] = round(time.monotonic() - started_s, 2)
    destination.store.write(SUMMARY_KEY, summary.model_dump_json(indent=2).encode() + b"\n")
    return summary


def _records_by_turbine(store: Store, rows: Iterator[Row]) -> Iterator[list[PhotoRecord]]:
    turbines = (list(run) for _, run in itertools.groupby(rows, lambda row: row.placement.turbine))
    with ThreadPoolExecutor(_TURBINES_AHEAD) as pool:
        yield from map_ahead(pool, lambda run: _records(store, run), turbines, _TURBINES_AHEAD)


def _records(store: Store, rows: list[Row]) -> list[PhotoRecord]:
    try:
        bodies = read_bodies(store, [row.body for row in rows if row.body])
        return [
            PhotoRecord(*row[:4], *(unpack_body(bodies.pop(row.body)) if row.body else ()))
            for row in rows
        ]
    except (OSError, ValueError) as error:
        raise BladerayError(
            f"The records in {store.location} are damaged ({type(error).__name__}): "
            "survey again with --overwrite"
        ) from error


class _BufferedOutput(Store):
    """What the report writes to. Files go out in groups, journalled and side by side."""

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
