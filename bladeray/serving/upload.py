"""Receiving a photo, with limits that apply while it streams in."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

RETRY_AFTER_S = 2


@dataclass(frozen=True, slots=True)
class Limits:
    upload_bytes: int = 400_000_000
    """Holds a 100-megapixel photo even as an uncompressed 8-bit TIFF."""
    held_bytes: int = 1_000_000_000
    """Of all the uploads that are arriving or waiting."""
    upload_pause_s: float = 30
    answer_s: float = 120


@dataclass(frozen=True, slots=True)
class Upload:
    content: bytes
    name: str | None = None


def unavailable(cause: str) -> HTTPException:
    return HTTPException(503, f"{cause} Try again shortly.", {"Retry-After": str(RETRY_AFTER_S)})


class Uploads:
    """Keeps count of the memory that uploads hold. Used from one event loop."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._held_bytes = 0

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[Upload]:
        """The multipart field `file`, or else the whole body."""
        self._check_size(int(request.headers.get("content-length", 0)))
        received_bytes = 0

        async def chunks() -> AsyncGenerator[bytes, None]:
            nonlocal received_bytes
            stream = request.stream()
            while (chunk := await self._next_chunk(stream)) is not None:
                received_bytes += len(chunk)
                self._held_bytes += len(chunk)
                self._check_size(received_bytes)
                if self._held_bytes > self._limits.held_bytes:
                    raise unavailable("The endpoint holds as many uploads as it can.")
                yield chunk

        try:
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                yield await self._from_form(MultiPartParser(request.headers, chunks(), max_files=1))
            else:
                yield Upload(b"".join([chunk async for chunk in chunks()]))
        finally:
            self._held_bytes -= received_bytes

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > self._limits.upload_bytes:
            limit_mb = self._limits.upload_bytes / 1e6
            raise HTTPException(413, f"The upload is above the limit of {limit_mb:g} MB.")

    async def _next_chunk(self, stream: AsyncIterator[bytes]) -> bytes | None:
        try:
            async with asyncio.timeout(self._limits.upload_pause_s):
                return await anext(stream, None)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, "The upload stopped before its end.") from None

    async def _from_form(self, parser: MultiPartParser) -> Upload:
        parser.spool_max_size = self._limits.upload_bytes  # Photos never touch the disk.
        try:
            form = await parser.parse()
        except MultiPartException as error:
            raise HTTPException(400, f"The form cannot be read: {error.message}") from None
        try:
            if not isinstance(file := form.get("file"), UploadFile):
                raise HTTPException(400, "The form has no file in a field named `file`.")
            return Upload(await file.read(), file.filename)
        finally:
            await form.close()
