"""`bladeray review`: serve the page on loopback until interrupted."""

import secrets
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from bladeray.errors import BladerayError
from bladeray.review.api import build_api
from bladeray.review.refresher import Refresher
from bladeray.review.session import ReviewSession

_LOOPBACK = "127.0.0.1"
_GRACE_S = 5
_SWITCH_INTERVAL_S = 0.0002


def serve_review(session: ReviewSession, port: int, on_ready: Callable[[str], None]) -> None:
    """`on_ready` gets the address. Its secret is after the `#`, which browsers never send."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise BladerayError(f"Cannot listen on port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Each system call of a save waits this long while the report's thread computes.
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    secret = secrets.token_urlsafe(24)
    with listener, Refresher(session) as refresher, suppress(KeyboardInterrupt):
        api = build_api(session, refresher, secret)
        config = uvicorn.Config(api, log_level="error", timeout_graceful_shutdown=_GRACE_S)
        on_ready(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/#{secret}")
        uvicorn.Server(config).run([listener])
    session.team.leave()
