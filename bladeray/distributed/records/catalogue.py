"""The finished list of a survey's files. With the shards, it is all that a report needs."""

import gzip
import io
from collections.abc import Iterable, Iterator

import msgpack
from pydantic import BaseModel

from bladeray.archive.placement import Placement
from bladeray.archive.turbine import Turbine
from bladeray.distributed.records.lease import RECORDS_FOLDER
from bladeray.distributed.records.ledger import Row
from bladeray.distributed.records.shards import Place
from bladeray.distributed.settings import SurveySummary
from bladeray.models.card import ModelCard

CATALOGUE_KEY = f"{RECORDS_FOLDER}/catalogue"


class Heading(BaseModel):
    summary: SurveySummary
    card: ModelCard
    registry: tuple[Turbine, ...]


def pack_catalogue(heading: Heading, rows: Iterable[Row]) -> bytes:
    """About 20 bytes a file."""
    content, packer = io.BytesIO(), msgpack.Packer()
    with gzip.GzipFile(fileobj=content, mode="wb", compresslevel=1) as stream:
        stream.write(packer.pack(heading.model_dump_json()))
        for path, status, reason, placement, body in rows:
            fields = {name: getattr(placement, name) for name in Placement.__match_args__}
            known = {name: value for name, value in fields.items() if value is not None}
            stream.write(packer.pack((path, status, reason, known, body)))
    return content.getvalue()


def unpack_catalogue(content: bytes) -> tuple[Heading, Iterator[Row]]:
    entries = msgpack.Unpacker(gzip.GzipFile(fileobj=io.BytesIO(content)))
    heading = Heading.model_validate_json(next(entries))
    return heading, (
        Row(path, status, reason, Placement(**placement), body and Place(*body))
        for path, status, reason, placement, body in entries
    )
