"""Closes the review server to everything but its own page."""

import secrets
from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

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


def guard(api: FastAPI, secret: str) -> None:
    @api.middleware("http")
    async def admit(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request, secret) or await answer(request)
        response.headers.update(_HEADERS)
        return response


def _refusal(request: Request, secret: str) -> Response | None:
    headers = request.headers
    host = headers.get("host", "")
    # A site can point its own name at loopback. Any port will do, for the sake of SSH tunnels.
    if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
        return error_reply(403, "The review answers at 127.0.0.1 and localhost only")
    if headers.get("origin") not in (None, f"http://{host}"):
        return error_reply(403, "The review takes no requests from other sites")
    # In a header and not a cookie, which the browser would send to every port of this machine.
    offered = headers.get("authorization", "").encode("latin-1")
    is_admitted = secrets.compare_digest(offered, f"Bearer {secret}".encode())
    if request.scope["path"].startswith("/api") and not is_admitted:
        return error_reply(401, "Open the whole address that `bladeray review` printed this time")
    if (
        "transfer-encoding" in headers
        or int(headers.get("content-length", 0)) > _LARGEST_BODY_BYTES
    ):
        return error_reply(
            413, f"A request states its length, of {_LARGEST_BODY_BYTES:,} bytes at most"
        )
    return None


def error_reply(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
