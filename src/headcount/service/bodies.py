"""A request's body is read into memory, within limits of size and time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

Shape = TypeVar("Shape", bound=BaseModel)

# Photos are counted one at a time. Once those in hand take this much, a further one is turned away.
HELD_UPLOADS_MB = 100

# A body must keep coming, and be whole within the second time.
UPLOAD_PAUSE_S = 10.0
UPLOAD_WITHIN_S = 120.0

# A form needs no more than this.
FORM_BYTES = 64 * 2**10


def takes(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Returns OpenAPI's description of a body that its route reads by itself, within a limit."""
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


def takes_json(shape: type[BaseModel]) -> dict[str, Any]:
    """Does the same for a body that `json_body` reads."""
    return takes("application/json", shape.model_json_schema())


async def json_body(request: Request, shape: type[Shape], advice: str = "") -> Shape:
    """Returns a small body of JSON. A refusal repeats no value, since some are passwords."""
    async with whole_body(request, FORM_BYTES) as body:
        try:
            return shape.model_validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join([*map(str, first["loc"]), first["msg"]])
            raise HTTPException(422, advice or f"{cause}.") from None


@asynccontextmanager
async def whole_body(request: Request, limit_bytes: int) -> AsyncIterator[bytearray]:
    """Yields a request's body, which counts against the memory for uploads until the end."""
    uploads, body = request.app.state.uploads, bytearray()
    uploads.append(body)
    try:
        await _receive(request, body, limit_bytes)
        yield body
    finally:
        uploads[:] = [each for each in uploads if each is not body]


async def _receive(request: Request, body: bytearray, limit_bytes: int) -> None:
    """Fills `body`, or answers as soon as it is known to be too large or to have stalled."""
    limit = f"{limit_bytes >> 20} MB" if limit_bytes >> 20 else f"{limit_bytes >> 10} kB"
    too_large = HTTPException(413, f"It is past the limit of {limit}.")
    if int(request.headers.get("content-length", "0")) > limit_bytes:
        raise too_large
    try:
        async with asyncio.timeout(UPLOAD_WITHIN_S), asyncio.timeout(UPLOAD_PAUSE_S) as pause:
            async for part in request.stream():
                pause.reschedule(asyncio.get_running_loop().time() + UPLOAD_PAUSE_S)
                body += part
                if len(body) > limit_bytes:
                    raise too_large
                if sum(map(len, request.app.state.uploads)) > HELD_UPLOADS_MB * 2**20:
                    raise HTTPException(429, "Other photos are being counted. Try again soon.")
    # The server cancels what is left as it stops, and would log each with a traceback.
    except (TimeoutError, ClientDisconnect, asyncio.CancelledError):
        raise HTTPException(408, "The upload stalled.", {"Connection": "close"}) from None
