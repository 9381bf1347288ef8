"""The verdicts by which a reviewer adds, reshapes, merges and splits findings, not yet saved."""

import secrets
from collections.abc import Sequence

import numpy as np

from bladeray.errors import UsageError
from bladeray.inspection.result import UNUSUAL, Finding
from bladeray.records.ledger import CatalogueRow
from bladeray.records.reviewed import Item
from bladeray.records.turbine_files import Measures
from bladeray.report.spots import Spot, shape_around
from bladeray.report.verdicts import DRAWN, Check, Shape, Verdict, spot_id
from bladeray.review.naming import class_named
from bladeray.review.session import ReviewSession, label_if_confirmed

MOST_POINTS = 400


def drawn(
    session: ReviewSession,
    photo: CatalogueRow,
    shape: Shape,
    label: str,
    severity: int | None = None,
) -> Verdict:
    shape, label = _within(session, photo, shape), class_named(label, session.classes)
    finding = Finding(label, 1.0, *shape.box_px, DRAWN, shape.outline_px)
    name = spot_id(photo.digest, finding)
    spot = Spot(name, finding, None, session.log.review.by_spot.get(name))
    return session.confirmed(Item(photo, spot, None, Measures(name)), severity=severity or None)


def reshaped(session: ReviewSession, item: Item, shape: Shape) -> Verdict:
    """Whoever corrects a finding's shape takes it for a defect, so this confirms it."""
    shape = _within(session, item.photo, shape)
    pieces = [e.spot.as_reviewed for e in session.merged_with(item) if e.photo == item.photo]
    whole = shape_around([shape.put_on(item.spot.finding), *pieces]).put_on(item.spot.finding)
    return session.confirmed(item, shape=shape, close_up=session.photos.close_up(item.photo, whole))


def merged(session: ReviewSession, chosen: Sequence[Item]) -> list[Verdict]:
    """One confirmed defect, of the most severe class that any of them has."""
    items = {e.spot.id: e for item in chosen for e in (item, *session.merged_with(item))}.values()
    places = [item.photo.placement for item in items]
    if len(chosen) < 2:
        raise UsageError("Choose two or more findings to merge")
    if len({each.key for each in places}) > 1 or len({each.blade for each in places} - {None}) > 1:
        raise UsageError("Findings on different turbines or blades cannot be one defect")

    def gravity(item: Item) -> tuple[bool, int, float]:
        severity = session.queue.grade(item, item.spot.label).severity
        return item.spot.label != UNUSUAL, severity, item.spot.finding.confidence

    label, merge_id = label_if_confirmed(max(items, key=gravity)), secrets.token_hex(6)
    verdicts = []
    for photo in dict.fromkeys(item.photo for item in items):
        pieces, changes = [item for item in items if item.photo == photo], {}
        if pieces[1:]:
            whole = shape_around([each.spot.as_reviewed for each in pieces])
            changes["close_up"] = session.photos.close_up(
                photo, whole.put_on(pieces[0].spot.finding)
            )
        verdicts += [
            session.confirmed(e, label=label, merge_id=merge_id, **changes) for e in pieces
        ]
    return verdicts


def split(session: ReviewSession, item: Item) -> Verdict:
    """A confirmed defect of its own, whatever it was merged or grouped with."""
    close_up = session.photos.close_up(item.photo, item.spot.as_reviewed)
    return session.confirmed(item, merge_id=None, split=True, close_up=close_up)


def noted(session: ReviewSession, item: Item, note: str) -> Verdict:
    """A note settles nothing. An empty one removes the last."""
    return session.verdict(item, note=note.strip() or None)


def checked(session: ReviewSession, photo: CatalogueRow, stands: bool = True) -> Check:
    signed = {"reviewer": session.reviewer, "reviewed_at": session.log.now()}
    return Check.model_validate(
        {"path": photo.path, "digest": photo.digest, "stands": stands} | signed
    )


def _within(session: ReviewSession, photo: CatalogueRow, shape: Shape) -> Shape:
    """Cut off at the photo's edges. An outline decides its own box."""
    inspection, _ = session.photos.record_of(photo)
    points_px = np.reshape(shape.outline_px or shape.box_px, (-1, 2))
    if shape.outline_px is not None and not 3 <= len(shape.outline_px) <= MOST_POINTS:
        raise UsageError(f"An outline has 3 to {MOST_POINTS} points")
    points_px = points_px.clip(0, (inspection.width_px, inspection.height_px)).round(2)
    if np.ptp(points_px, axis=0).min() < 1:
        raise UsageError("The shape has no area inside the photo")
    box_px = (*points_px.min(axis=0).tolist(), *points_px.max(axis=0).tolist())
    return Shape(box_px=box_px, outline_px=points_px.tolist() if shape.outline_px else None)
