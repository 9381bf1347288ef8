"""The HTTP routes. They reach the models through `Model`, and know nothing of Ray."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Protocol

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline

from bladeray import __version__
from bladeray.errors import UnreadablePhotoError
from bladeray.models.card import ModelCard
from bladeray.photo.decode import PhotoTooLargeError
from bladeray.serving.access import check_caller
from bladeray.serving.answer import Answer, ReplyFormat
from bladeray.serving.drain import DrainBeforeClosing
from bladeray.serving.schema import (
    ErrorReply,
    HealthReply,
    InspectionReply,
    ModelsReply,
    ServedModel,
)
from bladeray.serving.upload import Limits, Upload, Uploads, unavailable


class ModelUnavailableError(Exception):
    """The photo was not inspected, through no fault of its own."""


class Model(Protocol):
    card: ModelCard

    @property
    def is_full(self) -> bool:
        """Whether to turn a request away before reading its body."""

    async def inspect(self, content: bytes, format: ReplyFormat) -> Answer:
        """Raises UnreadablePhotoError or ModelUnavailableError."""


_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
_REQUEST_BODY = {
    "required": True,
    "content": {"multipart/form-data": {"schema": _FORM}, "image/*": {"schema": _BINARY}},
}
_FORMATS = "`jpeg` gives the photo with its findings drawn, and `upright` gives it uninspected."
_REFUSALS = {
    400: "The form is malformed",
    401: "The token is missing or wrong",
    403: "No token is set, and the request did not come by loopback",
    404: "There is no such model",
    408: "The upload stopped",
    413: "The upload has too many bytes or pixels",
    422: "The upload is not a photo that can be inspected",
    503: "The endpoint is busy: see Retry-After",
}
_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/jpeg": {"schema": _BINARY}}},
    **{status: {"model": ErrorReply, "description": why} for status, why in _REFUSALS.items()},
}


def build_api(
    models: Sequence[Model],
    is_healthy: Callable[[], Awaitable[bool]],
    token: str | None,
    limits: Limits = Limits(),  # noqa: B008
) -> FastAPI:
    """The first model is the default."""
    # FastAPI's own docs page loads its scripts from the internet.
    api = FastAPIOffline(title="bladeray", version=__version__, redoc_url=None)
    api.add_middleware(DrainBeforeClosing)
    by_name = {each.card.name: each for each in models}
    uploads = Uploads(limits)
    page = Path(__file__).with_name("page.html").read_text(encoding="utf-8")

    async def admit(
        request: Request,
        credentials: Annotated[
            HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))
        ],
    ) -> None:
        check_caller(request, credentials, token)

    v1 = APIRouter(prefix="/v1", dependencies=[Depends(admit)])

    @v1.post(
        "/inspect",
        response_model=InspectionReply,
        responses=_RESPONSES,
        openapi_extra={"requestBody": _REQUEST_BODY},
    )
    async def inspect(
        request: Request,
        model: Annotated[str, Query(description="A name from /v1/models.")] = models[0].card.name,
        format: Annotated[ReplyFormat, Query(description=_FORMATS)] = "json",
    ) -> InspectionReply | Response:
        """Inspect one photo, sent as the multipart field `file` or as the whole body."""
        if (chosen := by_name.get(model)) is None:
            raise HTTPException(404, f"There is no model {model!r}, only {', '.join(by_name)}.")
        if chosen.is_full:
            raise unavailable(f"The queue for {model} is full.")
        async with uploads.receive(request) as upload:
            answer = await _answer(chosen, upload, format, limits.answer_s)
        if isinstance(answer, bytes):
            return Response(answer, media_type="image/jpeg")
        return InspectionReply.of(answer, chosen.card, upload.name)

    @v1.get("/models")
    async def list_models() -> ModelsReply:
        """The models, and the classes that each can find."""
        return ModelsReply(models=[ServedModel.of(x.card, default=x is models[0]) for x in models])

    api.include_router(v1)

    @api.get("/healthz", responses={503: {"model": HealthReply}})
    async def health(response: Response) -> HealthReply:
        """Whether every model can take a photo. Needs no token."""
        if await is_healthy():
            return HealthReply(status="ok")
        response.status_code = 503
        return HealthReply(status="unavailable")

    @api.get("/", include_in_schema=False)
    async def show_page() -> HTMLResponse:
        return HTMLResponse(page)

    @api.exception_handler(RequestValidationError)
    async def explain(_: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}."}, 422)

    return api


async def _answer(model: Model, upload: Upload, format: ReplyFormat, within_s: float) -> Answer:
    try:
        async with asyncio.timeout(within_s):
            return await model.inspect(upload.content, format)
    except UnreadablePhotoError as error:
        status = 413 if isinstance(error, PhotoTooLargeError) else 422
        raise HTTPException(status, f"{upload.name or 'The upload'}: {error}.") from None
    except ModelUnavailableError as error:
        raise unavailable(str(error)) from None
    except TimeoutError:
        raise unavailable(f"{model.card.name} gave no answer in {within_s:g} s.") from None
