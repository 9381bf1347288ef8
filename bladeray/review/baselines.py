"""What each export said, kept in DEST, so that an import can tell what was changed since.

Without it, a verdict given after an export would look like a box that the other tool had changed.
"""

import gzip
import secrets
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import BaseModel

from bladeray.records.lease import RECORDS_FOLDER
from bladeray.report.spots import Spot
from bladeray.report.verdicts import Shape, VerdictLog
from bladeray.review.journal import version_of
from bladeray.storage.store import Store

_FOLDER = f"{RECORDS_FOLDER}/exports"
_MOST_READ = 20


class ExportedBox(BaseModel, frozen=True):
    label: str
    shape: Shape
    versions: dict[str, str | None]
    """By spot. A merged defect has several."""

    @classmethod
    def of(cls, spot: Spot) -> "ExportedBox":
        finding = spot.as_reviewed
        return cls(
            label=finding.label,
            shape=Shape(box_px=finding.box_px, outline_px=finding.outline_px),
            versions={each.id: version_of(each.said) for each in spot.pieces or [spot]},
        )


class Baseline(BaseModel, frozen=True):
    export_id: str
    photos: dict[str, list[ExportedBox]]
    """By digest."""
    imported_as: str | None = None
    """The verdict file of the import that brought it up to date. Undoing that voids it."""


def new_export_id() -> str:
    return secrets.token_hex(8)


def write_baseline(store: Store, baseline: Baseline) -> None:
    key = f"{_FOLDER}/{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{baseline.export_id}"
    store.write(key, gzip.compress(baseline.model_dump_json().encode(), 1))


def read_baselines(store: Store, log: VerdictLog, export_id: str | None) -> Iterator[Baseline]:
    """The newest first, and only that export's if it is known here."""
    keys = sorted((file.key for file in store.list(_FOLDER)), reverse=True)
    for key in ([each for each in keys if each.endswith(f"-{export_id}")] or keys)[:_MOST_READ]:
        with suppress(OSError, EOFError, ValueError):
            baseline = Baseline.model_validate_json(gzip.decompress(store.read(key)))
            if baseline.imported_as is None or baseline.imported_as in log:
                yield baseline
