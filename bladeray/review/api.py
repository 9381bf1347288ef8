"""The review page and what it calls, closed to everything else."""

import secrets
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from bladeray.errors import BladerayError, UsageError
from bladeray.records.reviewed import Item
from bladeray.report.rules import Severity
from bladeray.report.verdicts import Decision
from bladeray.review import views
from bladeray.review.queue import QueueFilter
from bladeray.review.refresher import Refresher
from bladeray.review.session import ReviewSession
from bladeray.review.views import Payload

_LARGEST_BODY_BYTES = 32_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Judgement(BaseModel, extra="forbid"):
    spots: dict[str, str | None] = Field(min_length=1, max_length=200)
    """Each spot's id, and the version of it that the page showed."""
    decision: Decision
    label: str | None = None
    severity: Severity | None = None


class Undo(BaseModel):
    key: str


def build_api(session: ReviewSession, refresher: Refresher, secret: str) -> FastAPI:
    api = FastAPI(openapi_url=None)
    one_at_a_time = threading.Lock()

    @api.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request, secret) or await answer(request)
        response.headers.update(_HEADERS)
        return response

    @api.exception_handler(BladerayError)
    def explain(_: Request, error: BladerayError) -> Response:
        return _error(422 if isinstance(error, UsageError) else 503, str(error))

    def find(spot_id: str) -> Item:
        if spot_id not in session.queue:
            raise HTTPException(404, "The survey was run again, and no longer has this finding")
        return session.queue[spot_id]

    @api.get("/api/survey")
    def survey() -> Payload:
        return views.survey_view(session)

    @api.get("/api/progress")
    def progress(selection: Annotated[QueueFilter, Depends()]) -> Payload:
        return {
            **session.queue.tally(session.log.review, selection),
            "report_is_current": session.report_shows is session.log.review,
            "report_problem": refresher.problem,
        }

    @api.get("/api/next")
    def following(
        selection: Annotated[QueueFilter, Depends()], after: str | None = None
    ) -> Payload:
        items = session.queue.following(session.log.review, selection, after, 2)
        return {"spots": [item.spot.id for item in items]}

    @api.get("/api/spots/{spot_id}")
    def spot(spot_id: str) -> Payload:
        return views.spot_view(session, find(spot_id))

    @api.get("/api/spots/{spot_id}/pictures")
    def pictures(spot_id: str) -> Payload:
        return views.pictures_view(session, find(spot_id))

    @api.get("/api/spots/{spot_id}/photo")
    def photo(spot_id: str) -> Response:
        if not (file := session.originals.read(find(spot_id).photo)):
            raise HTTPException(404, "The photo has gone from the source, or has changed")
        return Response(file.content, media_type="application/octet-stream")

    @api.post("/api/verdicts")
    def judge(said: Judgement) -> Payload:
        with one_at_a_time:
            for spot_id, version in said.spots.items():
                if views.version_of(session, find(spot_id).spot.id) != version:
                    raise HTTPException(409, "Another tab or reviewer has just settled this")
            return {"key": session.judge(said.spots, said.decision, said.label, said.severity)}

    @api.post("/api/undo")
    def undo(action: Undo) -> Payload:
        session.log.undo(action.key)
        return {}

    api.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return api


def _refusal(request: Request, secret: str) -> Response | None:
    headers = request.headers
    host = headers.get("host", "")
    # A site can point its own name at loopback. Any port will do, for the sake of SSH tunnels.
    if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
        return _error(403, "The review answers at 127.0.0.1 and localhost only")
    if headers.get("origin") not in (None, f"http://{host}"):
        return _error(403, "The review takes no requests from other sites")
    # In a header and not a cookie, which the browser would send to every port of this machine.
    offered = headers.get("authorization", "").encode("latin-1")
    is_admitted = secrets.compare_digest(offered, f"Bearer {secret}".encode())
    if request.scope["path"].startswith("/api") and not is_admitted:
        return _error(401, "Open the whole address that `bladeray review` printed this time")
    if (
        "transfer-encoding" in headers
        or int(headers.get("content-length", 0)) > _LARGEST_BODY_BYTES
    ):
        return _error(413, f"A request states its length, of {_LARGEST_BODY_BYTES:,} bytes at most")
    return None


def _error(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
