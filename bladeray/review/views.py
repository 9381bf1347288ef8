"""What the page is told about a survey and its spots."""

from typing import Any

from bladeray.inspection.result import UNUSUAL
from bladeray.records.reviewed import Item
from bladeray.report.defects.doubt import STRONG_CONFIDENCE
from bladeray.report.heat import heat_png
from bladeray.report.outlines import standing_off
from bladeray.report.pages.wording import data_url, place
from bladeray.report.paths import INDEX_FILE
from bladeray.report.rules import URGENT_SEVERITY
from bladeray.review.session import ReviewSession

Payload = dict[str, Any]

_MOST_OTHER_VIEWS, _MOST_COMPANIONS = 6, 10


def survey_view(session: ReviewSession) -> Payload:
    queue = session.queue
    return {
        "title": queue.survey.heading.summary.title,
        "reviewer": session.reviewer,
        "report": f"{session.store.location}/{INDEX_FILE}",
        "learns": queue.survey.heading.card.seeks_unusual,
        "classes": session.classes,
        "ruled_classes": sorted({name for rule in queue.rules.rules for name in rule.labels or ()}),
        "labels": sorted({*queue.labels, *session.classes}, key=lambda e: (e != UNUSUAL, e)),
        "turbines": queue.turbines,
        "actions": queue.rules.actions,
    }


def version_of(session: ReviewSession, spot_id: str) -> str | None:
    """Changes with the spot's verdict, so that nobody overrules one that they have not seen."""
    verdict = session.log.review.by_spot.get(spot_id)
    return verdict.reviewed_at.isoformat() if verdict else None


def spot_view(session: ReviewSession, item: Item) -> Payload:
    queue, label = session.queue, session.label_if_confirmed(item)
    verdict = session.log.review.by_spot.get(item.spot.id)
    settled_with_it = (None, version_of(session, item.spot.id))
    views = [
        e for e in queue.other_views(item) if version_of(session, e.spot.id) in settled_with_it
    ]
    companions = [_brief(session, each) | {"same": True} for each in views[:_MOST_OTHER_VIEWS]]
    alikes = queue.look_alikes(session.log.review, item, _MOST_COMPANIONS - len(companions))
    companions += [
        _brief(session, each) | {"similarity": similarity} for each, similarity in alikes
    ]
    finding, at = item.spot.finding, item.photo.placement
    severity = queue.grade(item, label).severity
    is_unsettled = finding.label == UNUSUAL and not verdict
    doubted = item.measures.in_doubt or (is_unsettled and finding.confidence >= STRONG_CONFIDENCE)
    return _brief(session, item) | {
        "found_as": finding.label,
        "confidence": finding.confidence,
        "model": finding.model,
        "place": place(at.blade, at.side),
        "length_cm": item.measures.length_cm,
        "radius_m": item.measures.radius_m,
        "label": label,
        "suggested_severity": None if doubted and severity < URGENT_SEVERITY else severity,
        "verdict": verdict and verdict.model_dump(include={"decision", "severity", "reviewer"}),
        "companions": companions,
    }


def pictures_view(session: ReviewSession, item: Item) -> Payload:
    """Each picture comes with the part of the photo that it covers."""
    inspection, evidence = session.record_of(item.photo)
    close_up, heat = item.spot.close_up_in(evidence), item.spot.heat_in(inspection)
    frame_px = (0, 0, inspection.width_px, inspection.height_px)
    overview, outline_px = evidence.overview_jpeg, item.spot.finding.outline_px
    _, top, _, bottom = close_up.window_px if close_up else frame_px
    return {
        "box_px": item.spot.finding.box_px,
        "outline_px": outline_px and standing_off(outline_px, (bottom - top) / 100),
        "frame_px": frame_px,
        "crop": close_up and {"url": data_url(close_up.jpeg), "box_px": close_up.window_px},
        "heat": heat and {"url": data_url(heat_png(heat), "png"), "box_px": heat.box_px},
        "overview": overview and {"url": data_url(overview), "box_px": frame_px},
    }


def _brief(session: ReviewSession, item: Item) -> Payload:
    return {
        "id": item.spot.id,
        "version": version_of(session, item.spot.id),
        "turbine": item.photo.placement.turbine,
        "path": item.photo.path,
    }
