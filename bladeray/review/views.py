"""What the page is told about a survey, its photos and its spots."""

from collections import Counter
from typing import Any

from bladeray.inspection.result import UNUSUAL
from bladeray.inspection.reviewed import STRONG_CONFIDENCE
from bladeray.records.ledger import CatalogueRow
from bladeray.records.reviewed import Item
from bladeray.report.heat import heat_png
from bladeray.report.outlines import standing_off
from bladeray.report.pages.wording import data_url, place
from bladeray.report.paths import INDEX_FILE
from bladeray.report.rules import URGENT_SEVERITY
from bladeray.review.journal import version_of
from bladeray.review.naming import is_rejection, offers
from bladeray.review.session import ReviewSession, label_if_confirmed

Payload = dict[str, Any]

_MOST_OTHER_VIEWS, _MOST_COMPANIONS = 6, 10


def survey_view(session: ReviewSession) -> Payload:
    queue = session.queue
    named = {each.label for each in session.log.review.by_spot.values() if each.label}
    return {
        "title": queue.survey.heading.summary.title,
        "report": f"{session.store.location}/{INDEX_FILE}",
        "learns": queue.survey.heading.card.seeks_unusual,
        "labels": sorted(queue.labels | named, key=lambda each: (each != UNUSUAL, each)),
        "turbines": session.photos.turbines,
        "actions": queue.rules.actions,
    }


def offers_view(session: ReviewSession, typed: str, item: Item | None) -> list[Payload]:
    """The classes that a typed name may mean, with the severity that each would get."""
    if is_rejection(typed):
        return [{"label": typed, "rejects": True}]
    classes, rules = session.classes, session.queue.rules
    if item:
        classes = [*dict.fromkeys([label_if_confirmed(item), *classes])]
    return [
        {
            "label": label,
            "is_new": label not in classes,
            "has_rule": rules.class_of(label) in rules.classes,
            "severity": session.queue.grade(item, label).severity,
        }
        for label in offers(typed, classes, rules)
    ]


def spot_view(session: ReviewSession, item: Item) -> Payload:
    """With the other findings that can share its verdict."""
    view = _details(session, item)
    merged = {each["id"] for each in view["merged_with"]}
    views = [
        each
        for each in _other_views(session, item)
        if each.spot.id not in merged
        and (not each.spot.verdict or _version(each) == _version(item))
    ]
    companions = [brief(each) | {"same": True} for each in views[:_MOST_OTHER_VIEWS]]
    alikes = session.queue.look_alikes(session.log.review, item, _MOST_COMPANIONS - len(companions))
    companions += [
        brief(session.item(each.spot.id)) | {"similarity": similarity}
        for each, similarity in alikes
    ]
    return view | {"companions": companions}


def pictures_view(session: ReviewSession, item: Item) -> Payload:
    """Each picture comes with the part of the photo that it covers."""
    inspection, evidence = session.photos.record_of(item.photo)
    finding, heat = item.spot.as_reviewed, item.spot.heat_in(inspection)
    close_up = item.spot.close_up_in(evidence) or session.photos.close_up(item.photo, finding)
    frame_px = (0, 0, inspection.width_px, inspection.height_px)
    overview, outline_px = evidence.overview_jpeg, finding.outline_px
    _, top, _, bottom = close_up.window_px if close_up else frame_px
    return {
        "box_px": finding.box_px,
        "outline_px": outline_px and standing_off(outline_px, (bottom - top) / 100),
        "frame_px": frame_px,
        "crop": close_up and {"url": data_url(close_up.jpeg), "box_px": close_up.window_px},
        "heat": heat and {"url": data_url(heat_png(heat), "png"), "box_px": heat.box_px},
        "overview": overview and {"url": data_url(overview), "box_px": frame_px},
    }


def flight_view(session: ReviewSession, turbine: str | None) -> Payload:
    """A turbine's photos in the viewer's order, and a count of the files that cannot be shown."""
    review = session.log.review
    photos = [
        {
            "digest": shot.record.digest,
            "path": shot.record.path,
            "place": place(shot.record.placement.blade, shot.record.placement.side),
            "is_checked": shot.record.digest in review.checks,
            "spots": Counter(each.decision for each in session.photos.spots_in(shot, review)),
        }
        for shot in session.photos.flight(turbine)
    ]
    rows = session.queue.survey.by_turbine[turbine]
    return {"photos": photos, "unshown": Counter(row.status for row in rows if not row.body)}


def photo_view(session: ReviewSession, photo: CatalogueRow) -> Payload:
    shot, check = session.photos.shot_of(photo), session.log.review.checks.get(photo.digest)
    frame_px = (0, 0, shot.inspection.width_px, shot.inspection.height_px)
    overview = shot.evidence.overview_jpeg
    return {
        "digest": photo.digest,
        "path": photo.path,
        "place": place(photo.placement.blade, photo.placement.side),
        "status": shot.record.status,
        "fault": shot.fault,
        "mm_per_px": shot.mm_per_px(),
        "frame_px": frame_px,
        "overview": overview and {"url": data_url(overview), "box_px": frame_px},
        "checked_by": check and check.reviewer,
        "spots": [_details(session, item) for item in session.items_in(photo)],
    }


def brief(item: Item) -> Payload:
    return {
        "id": item.spot.id,
        "version": _version(item),
        "turbine": item.photo.placement.key,
        "path": item.photo.path,
        "digest": item.photo.digest,
        "found_as": item.spot.finding.label,
        "label": label_if_confirmed(item),
    }


def _details(session: ReviewSession, item: Item) -> Payload:
    spot, at = item.spot, item.photo.placement
    finding, verdict, shaped = spot.finding, spot.verdict, spot.as_reviewed
    severity = session.queue.grade(item, label_if_confirmed(item)).severity
    is_unsettled = finding.label == UNUSUAL and not verdict
    doubted = item.measures.in_doubt or (is_unsettled and finding.confidence >= STRONG_CONFIDENCE)
    merged_with = session.merged_with(item)
    return brief(item) | {
        "state": spot.decision,
        "is_drawn": spot.is_drawn,
        "confidence": finding.confidence,
        "model": finding.model,
        "box_px": shaped.box_px,
        "outline_px": shaped.outline_px,
        "place": place(at.blade, at.side),
        "length_cm": item.measures.length_cm,
        "radius_m": item.measures.radius_m,
        "suggested_severity": None if doubted and severity < URGENT_SEVERITY else severity,
        "verdict": verdict and verdict.model_dump(include={"decision", "severity", "reviewer"}),
        "note": spot.note,
        "merged_with": [*map(brief, merged_with)],
        "other_views": len(_other_views(session, item)),
    }


def _other_views(session: ReviewSession, item: Item) -> list[Item]:
    """Those that the report takes for the same defect."""
    views = [session.item(each.spot.id) for each in session.queue.other_views(item)]
    return [] if _is_split(item) else [each for each in views if not _is_split(each)]


def _is_split(item: Item) -> bool:
    return bool(item.spot.verdict and item.spot.verdict.split)


def _version(item: Item) -> str | None:
    """Changes with the spot's verdict, so that nobody overrules one that they have not seen."""
    return version_of(item.spot.said)
