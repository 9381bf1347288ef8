"""The review page and what it calls."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from bladeray.errors import BladerayError, UsageError
from bladeray.records.ledger import CatalogueRow
from bladeray.records.reviewed import Item
from bladeray.report.verdicts import DRAWN, Decision, Shape, Verdict
from bladeray.review import corrections, views
from bladeray.review.access import error_reply, guard
from bladeray.review.journal import ConflictError
from bladeray.review.queue import Mask, QueueFilter
from bladeray.review.refresher import Refresher
from bladeray.review.session import ReviewSession, SpotGoneError
from bladeray.review.views import Payload

_LONGEST_NAME, _LONGEST_NOTE = 60, 2000
_STATUSES = {UsageError: 422, ConflictError: 409, SpotGoneError: 404}

OwnSeverity = Annotated[int, Field(ge=0, le=5, strict=True)]
"""0 leaves it to the rules."""


class OnSpots(BaseModel, extra="forbid"):
    spots: dict[str, str | None] = Field(min_length=1, max_length=200)
    """Each spot's id, and the version of it that the page showed."""


class Judgement(OnSpots):
    decision: Decision
    label: str | None = None
    severity: OwnSeverity | None = None


class Reshaping(OnSpots):
    shape: Shape


class NoteRequest(OnSpots):
    note: str = Field(max_length=_LONGEST_NOTE)


class Drawing(BaseModel, extra="forbid"):
    shape: Shape
    label: str
    severity: OwnSeverity | None = None


class Checking(BaseModel, extra="forbid"):
    is_checked: bool


class Undo(BaseModel):
    key: str


class Joining(BaseModel):
    browser: str
    """Made up by the page, and the same in all a browser's tabs."""


def _name(x_reviewer: Annotated[str | None, Header()] = None) -> str | None:
    """Percent-encoded, since a header cannot hold every name."""
    if x_reviewer is None:
        return None
    name = " ".join(unquote(x_reviewer).split())
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise UsageError(f"A reviewer's name has 1 to {_LONGEST_NAME} printable characters")
    return name


Name = Annotated[str | None, Depends(_name)]
Selection = Annotated[QueueFilter, Depends()]


def build_api(session: ReviewSession, refresher: Refresher, secret: str) -> FastAPI:
    api = FastAPI(openapi_url=None)
    guard(api, secret)

    @api.exception_handler(BladerayError)
    def explain(_: Request, error: BladerayError) -> Response:
        return error_reply(_STATUSES.get(type(error), 503), str(error))

    for routes in (_queue_routes(session, refresher), _photo_routes(session), _saves(session)):
        api.include_router(routes, prefix="/api")
    api.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return api


def _queue_routes(session: ReviewSession, refresher: Refresher) -> APIRouter:
    routes = APIRouter()
    names: dict[str, str] = {}

    def share(name: str | None) -> Mask | None:
        others = session.team.others(name or session.reviewer)
        return session.queue.share(name or session.reviewer, others) if others else None

    @routes.post("/join")
    def join(joining: Joining, name: Name) -> Payload:
        """The command's reviewer is whoever opens the page first. Anyone else must give a name."""
        formerly = names.get(joining.browser)
        if name := name or formerly or (None if names else session.reviewer):
            names[joining.browser] = name
            session.team.at_work(name)
        if formerly and formerly not in names.values():
            session.team.leave(formerly)
        return {"reviewer": name}

    @routes.post("/sync")
    def sync() -> Payload:
        session.team.sync()
        session.journal.catch_up()
        return {}

    @routes.get("/survey")
    def survey() -> Payload:
        return views.survey_view(session)

    @routes.get("/progress")
    def progress(selection: Selection, name: Name) -> Payload:
        review = session.log.review
        return {
            **session.queue.tally(review, selection, share(name)),
            "drawn": sum(each.finding.model == DRAWN for each in review.by_spot.values()),
            "photos": len(session.photos.by_digest),
            "checked": len(review.checks.keys() & session.photos.by_digest.keys()),
            "others": sorted(each.name for each in session.team.others(name or session.reviewer)),
            "report_is_current": session.report_shows is review,
            "report_problem": refresher.problem,
        }

    @routes.get("/next")
    def following(selection: Selection, name: Name, after: str | None = None) -> Payload:
        session.journal.catch_up()
        items = session.queue.following(session.log.review, selection, after, 2, share(name))
        ids = [item.spot.id for item in items]
        session.team.at_work(name or session.reviewer, ids[0] if ids else None)
        return {"spots": ids}

    @routes.get("/grid")
    def grid(selection: Selection, name: Name, number: Annotated[int, Query(ge=0)] = 0) -> Payload:
        session.journal.catch_up()
        session.team.at_work(name or session.reviewer)
        queue = session.queue
        grids = queue.grids(session.log.review, selection, share(name))
        number %= len(grids) or 1
        ids = [queue.items[at].spot.id for at in grids[number]] if grids else []
        spots = [views.brief(session.item(each)) for each in ids]
        return {"number": number, "grids": len(grids), "spots": spots}

    @routes.get("/classes")
    def classes(typed: str = "", spot: str | None = None) -> list[Payload]:
        return views.offers_view(session, typed, session.item(spot) if spot else None)

    @routes.get("/spots/{spot_id}")
    def spot(spot_id: str) -> Payload:
        return views.spot_view(session, session.item(spot_id))

    @routes.get("/spots/{spot_id}/pictures")
    def pictures(spot_id: str) -> Payload:
        return views.pictures_view(session, session.item(spot_id))

    return routes


def _photo_routes(session: ReviewSession) -> APIRouter:
    routes = APIRouter()

    @routes.get("/unchecked")
    def unchecked(name: Name) -> list[str | None]:
        session.team.sync()
        others = session.team.others(name or session.reviewer)
        return session.photos.to_check(session.log.review, others)

    @routes.get("/flight")
    def flight(turbine: str | None = None) -> Payload:
        if turbine not in session.queue.survey.by_turbine:
            raise HTTPException(404, "The survey has no photo of this turbine")
        return views.flight_view(session, turbine)

    @routes.get("/photos/{digest}")
    def photo(digest: str, name: Name) -> Payload:
        session.team.at_work(name or session.reviewer, digest=digest)
        return views.photo_view(session, _photo(session, digest))

    @routes.get("/photos/{digest}/file")
    def file(digest: str) -> Response:
        if not (found := session.originals.read(_photo(session, digest))):
            raise HTTPException(404, "The photo has gone from the source, or has changed")
        return Response(found.content, media_type="application/octet-stream")

    return routes


def _saves(session: ReviewSession) -> APIRouter:
    """Each answers with the key that undoes it."""
    routes = APIRouter()
    one_at_a_time = threading.Lock()

    def save(
        said: OnSpots, name: str | None, make: Callable[[list[Item]], Sequence[Verdict]]
    ) -> Payload:
        with one_at_a_time:
            verdicts = make([*map(session.item, said.spots)])
            key = session.save(verdicts, reviewer=name, seen=said.spots)
        return {"key": key, "decision": verdicts[0].decision, "label": verdicts[0].label}

    @routes.post("/verdicts")
    def judge(said: Judgement, name: Name) -> Payload:
        return save(
            said,
            name,
            lambda items: session.judged(items, said.decision, said.label, said.severity),
        )

    @routes.post("/shape")
    def reshape(said: Reshaping, name: Name) -> Payload:
        return save(said, name, lambda items: [corrections.reshaped(session, items[0], said.shape)])

    @routes.post("/note")
    def note(said: NoteRequest, name: Name) -> Payload:
        return save(said, name, lambda items: [corrections.noted(session, items[0], said.note)])

    @routes.post("/merge")
    def merge(said: OnSpots, name: Name) -> Payload:
        return save(said, name, lambda items: corrections.merged(session, items))

    @routes.post("/split")
    def split(said: OnSpots, name: Name) -> Payload:
        return save(said, name, lambda items: [corrections.split(session, e) for e in items])

    @routes.post("/photos/{digest}/spots")
    def draw(digest: str, said: Drawing, name: Name) -> Payload:
        photo = _photo(session, digest)
        verdict = corrections.drawn(session, photo, said.shape, said.label, said.severity)
        key = session.save([verdict], reviewer=name)
        return {"key": key, "id": verdict.spot_id, "label": verdict.label}

    @routes.post("/photos/{digest}/check")
    def check(digest: str, said: Checking, name: Name) -> Payload:
        made = corrections.checked(session, _photo(session, digest), said.is_checked)
        return {"key": session.save(checks=[made], reviewer=name)}

    @routes.post("/undo")
    def undo(action: Undo) -> Payload:
        session.journal.undo(action.key)
        return {}

    return routes


def _photo(session: ReviewSession, digest: str) -> CatalogueRow:
    if digest not in session.photos.by_digest:
        raise HTTPException(404, "The survey was run again, and no longer has this photo")
    return session.photos.by_digest[digest]
