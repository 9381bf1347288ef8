"""The finished list of a survey's files. With the shards, it is all that a report needs."""

import gzip
import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgpack
from pydantic import BaseModel

from bladeray.errors import BladerayError
from bladeray.models.card import ModelCard
from bladeray.records.lease import RECORDS_FOLDER
from bladeray.records.ledger import CatalogueRow
from bladeray.records.settings import SurveySummary
from bladeray.records.shards import ShardRange
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.turbine import Turbine
from bladeray.storage.store import Store

CATALOGUE_KEY = f"{RECORDS_FOLDER}/catalogue"
EARLIER_CATALOGUE_KEY = f"{RECORDS_FOLDER}/earlier-catalogue"
"""Where the last finished run's catalogue waits while another run is under way."""


class Heading(BaseModel):
    summary: SurveySummary
    card: ModelCard
    registry: tuple[Turbine, ...]
    sites: tuple[str, ...] = ()
    embedding_space: str | None = None
    """Embeddings can be compared only where this is the same."""
    shards: tuple[str, ...] | None = None
    """Any other shard is from a later, unfinished run. Release 0.1.0 did not list them."""


def pack_catalogue(heading: Heading, rows: Iterable[CatalogueRow]) -> bytes:
    """About 40 bytes a file."""
    content, packer = io.BytesIO(), msgpack.Packer()
    with gzip.GzipFile(fileobj=content, mode="wb", compresslevel=1) as stream:
        stream.write(packer.pack(heading.model_dump_json()))
        for path, status, reason, placement, body, digest in rows:
            fields = {name: getattr(placement, name) for name in Placement.__match_args__}
            known = {name: value for name, value in fields.items() if value is not None}
            stream.write(packer.pack((path, status, reason, known, body, digest)))
    return content.getvalue()


def read_catalogue(store: Store) -> bytes:
    try:
        return store.read(CATALOGUE_KEY)
    except FileNotFoundError:
        raise BladerayError(
            f"The survey in {store.location} is unfinished: run `bladeray survey` again"
        ) from None


def read_last_catalogue(store: Store) -> tuple[Heading, Iterator[CatalogueRow]] | None:
    """That of the last run that got so far, even if a later one was interrupted."""
    for key in (CATALOGUE_KEY, EARLIER_CATALOGUE_KEY):
        with suppress(FileNotFoundError):
            return unpack_catalogue(store.read(key))
    return None


def by_turbine(rows: Iterable[CatalogueRow]) -> Iterator[tuple[str | None, list[CatalogueRow]]]:
    """Each turbine's key and rows."""
    runs = itertools.groupby(rows, lambda row: row.placement.key)
    return ((turbine, list(run)) for turbine, run in runs)


def unpack_catalogue(content: bytes) -> tuple[Heading, Iterator[CatalogueRow]]:
    entries = msgpack.Unpacker(gzip.GzipFile(fileobj=io.BytesIO(content)))
    heading = Heading.model_validate_json(next(entries))
    return heading, (
        CatalogueRow(
            path, status, reason, Placement(**placement), body and ShardRange(*body), digest
        )
        for path, status, reason, placement, body, digest in entries
    )
