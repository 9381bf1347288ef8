"""Two small files for each turbine, which spare a review from reading the records' pictures.

One lists its findings. The other holds its summary, so that the farm's files can be written again
after one turbine has changed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

import msgpack

from bladeray.errors import BladerayError
from bladeray.inspection.result import Finding
from bladeray.records.lease import RECORDS_FOLDER
from bladeray.report.build import TurbineReport, TurbineSummary
from bladeray.report.geometry import Shot
from bladeray.report.paths import file_stem
from bladeray.report.refly import Refly
from bladeray.report.review_order import sketch
from bladeray.report.rows import DefectRow
from bladeray.report.tables import fields_of, row_of
from bladeray.storage.store import Store


class Measures(NamedTuple):
    """Of the defect or unusual spot that a finding was last taken to show."""

    defect_id: str
    is_best_view: bool = True
    length_cm: float | None = None
    radius_m: float | None = None
    in_doubt: bool = False


class Listing(NamedTuple):
    findings: dict[str, list[Finding]]
    """By the photo's digest, as the model gave them."""
    embeddings: dict[str, list[bytes]]
    """Likewise: their packed embeddings, or sketches where the model has none."""
    measures: dict[str, Measures]
    """By spot."""
    dismissed: dict[str, int]
    """By digest: how many of the photo's last findings the model dismissed."""


def write_turbine_files(store: Store, report: TurbineReport, summary: TurbineSummary) -> None:
    photos = {
        shot.record.digest: ([[*fields_of(each).values()] for each in findings], _embeddings(shot))
        for shot in report.shots
        if (findings := shot.inspection.all_findings)
    }
    measures = {
        view.spot.id: Measures(row.defect_id, not at, row.length_cm, row.radius_m, row.in_doubt)
        for row, views in ((e.row, e.sightings) for e in (*report.defects, *report.unusual))
        for at, view in enumerate(views)
    }
    dismissed = {
        shot.record.digest: count
        for shot in report.shots
        if (count := len(shot.inspection.dismissed))
    }
    store.write(_key("findings", report.key), msgpack.packb((photos, measures, dismissed)))
    fields = vars(summary) | {
        "worst": [*map(fields_of, summary.worst)],
        "strongest": summary.strongest and fields_of(summary.strongest),
        "refly": [*map(fields_of, summary.refly)],
        "flown": summary.flown and [time.isoformat() for time in summary.flown],
    }
    store.write(_key("summaries", report.key), msgpack.packb(fields))


def read_listing(store: Store, turbine: str | None) -> Listing:
    with _as_damaged(store):
        content = store.read(_key("findings", turbine))
        photos, measures, *later = msgpack.unpackb(content, use_list=False)
        return Listing(
            {digest: [Finding(*each) for each in found] for digest, (found, _) in photos.items()},
            {digest: list(embeddings) for digest, (_, embeddings) in photos.items()},
            {spot: Measures(*each) for spot, each in measures.items()},
            later[0] if later else {},  # Release 0.1.0 dismissed nothing.
        )


def read_summary(store: Store, turbine: str | None) -> TurbineSummary:
    with _as_damaged(store):
        fields = msgpack.unpackb(store.read(_key("summaries", turbine)), use_list=False)
        fields["worst"] = tuple(row_of(DefectRow, each) for each in fields["worst"])
        fields["strongest"] = fields["strongest"] and row_of(DefectRow, fields["strongest"])
        fields["refly"] = tuple(Refly(**each) for each in fields["refly"])
        fields["flown"] = fields["flown"] and tuple(map(datetime.fromisoformat, fields["flown"]))
        return TurbineSummary(**fields)


def _embeddings(shot: Shot) -> list[bytes]:
    signatures = shot.inspection.all_signatures or [
        sketch(e.patch) for e in shot.evidence.close_ups
    ]
    return [each.packed for each in signatures]


def _key(folder: str, turbine: str | None) -> str:
    return f"{RECORDS_FOLDER}/{folder}/{file_stem(turbine)}"


@contextmanager
def _as_damaged(store: Store) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise BladerayError(
            f"The report in {store.location} is incomplete or damaged: run `bladeray report` on it"
        ) from error
