"""Lets a refusal reach a client that is still sending.

Closing a socket that has unread data resets it, and the client then sees a broken pipe in place of
its 503 or 413. uvicorn reads past the body by itself only where the connection is kept alive.
"""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_DRAIN_S = 30


class DrainBeforeClosing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _is_kept_alive(scope):
            return await self._app(scope, receive, send)
        more_to_come = True

        async def receive_and_note() -> Message:
            nonlocal more_to_come
            message = await receive()
            more_to_come = message.get("more_body", False)
            return message

        async def send_and_linger(message: Message) -> None:
            if message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(_DRAIN_S):
                        while more_to_come:
                            await receive_and_note()
                message = {"type": "http.response.body"}
            await send(message)

        return await self._app(scope, receive_and_note, send_and_linger)


def _is_kept_alive(scope: Scope) -> bool:
    asked = Headers(scope=scope).get("connection", "").lower()
    return scope["http_version"] != "1.0" and "close" not in asked
