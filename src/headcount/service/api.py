"""This module has the HTTP routes. Their docstrings are shown to users, at /docs."""

import asyncio
import io
import sqlite3
import time
from base64 import b64encode
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Annotated, Any
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
)
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from headcount.camera.frame import ENOUGH_PIXELS, Frame
from headcount.camera.photos import decode_photo
from headcount.core.errors import HeadcountError
from headcount.core.records import json_fields
from headcount.methods import command_for, default_method, find_method
from headcount.reports.drawing import as_jpeg
from headcount.service import history_api, pages, replies
from headcount.service.access import Access, AccessMiddleware, Tokens, refusal
from headcount.service.cameras import CameraSensor, sketch
from headcount.service.history.archive import advice_on
from headcount.service.history_api import SiteDependency, check_zone
from headcount.service.metrics import metrics_text
from headcount.service.running import RunningSite
from headcount.service.setup import Setup
from headcount.service.statistics import LIVE

# An upload is held in memory and never on disk, so its size is limited.
UPLOAD_LIMIT_MB = 25
# Photos are counted one at a time. Once those in hand take this much, a further one is turned away.
HELD_UPLOADS_MB = 100
# A body must keep coming, and be whole within the second time.
UPLOAD_PAUSE_S = 10.0
UPLOAD_WITHIN_S = 120.0
# The status waits this long for news, which is well within the dashboard's timeout of 6 s.
LONG_POLL_S = 2.0
# The hub ticks several times a second, so after this long without one it is stuck, and not busy.
STALLED_S = 30.0
# A form or a reset needs no more than this.
SMALL_BODY_BYTES = 4096

router = APIRouter()
ROUTERS = (router, history_api.router, pages.router)


def make_app(site: RunningSite, tokens: Tokens) -> FastAPI:
    """Returns the API and the dashboard of a running site, behind its tokens if it has any."""
    app = FastAPI(
        title="Headcount",
        version=version("headcount"),
        docs_url=None,
        redoc_url=None,
        # This only puts the token in the schema. The middleware checks it.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        exception_handlers={sqlite3.Error: _unreadable},
    )
    app.state.site, app.state.access = site, Access(tokens, site.site.hosts)
    app.state.uploads, app.state.counting = list[bytearray](), asyncio.Lock()
    for each in ROUTERS:
        app.include_router(each)
    app.mount("/static", StaticFiles(directory=pages.WEB))
    app.add_middleware(AccessMiddleware, access=app.state.access)
    return app


async def _unreadable(_: Request, error: sqlite3.Error) -> Response:
    return refusal(503, f"History cannot be read: {advice_on(error)}.")


def _takes(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Returns OpenAPI's description of a body that its route reads by itself, within a limit."""
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


@router.get("/api/v1/zones", response_model=list[replies.Zone])
async def zones(site: SiteDependency) -> Response:
    """Each zone's count, 90% range, flags, density and statistics. What is unknown is null."""
    return JSONResponse(list(site.hub.status.zones.values()))


@router.post(
    "/api/v1/zones/{name:path}/reset",
    response_model=replies.Zone,
    openapi_extra=_takes("application/json", replies.Reset.model_json_schema()),
)
async def reset(site: SiteDependency, request: Request, name: str) -> Response:
    """Sets the doors' balance from a body such as {"count": 0}. It needs the admin token."""
    check_zone(site, name)
    if not site.site.doors_of(name):
        raise HTTPException(409, "This zone has no sensor with lines, so it has no balance.")
    async with _body(request, SMALL_BODY_BYTES) as body:
        try:
            people = replies.Reset.model_validate_json(body).count
        except ValueError:
            raise HTTPException(422, 'Send the number of people, as in {"count": 0}.') from None
    await asyncio.wrap_future(site.hub.reset(name, people))
    return JSONResponse(site.hub.status.zones[name])


@router.get("/api/v1/status", response_model=replies.Status)
async def status(
    site: SiteDependency,
    after: Annotated[int, Query(description="Waits 2 s for another version")] = -1,
) -> Response:
    """Zones, sensors, recent alerts and faults: all that the dashboard shows."""
    end_s = time.monotonic() + LONG_POLL_S
    while site.hub.status.version == after and time.monotonic() < end_s:
        await asyncio.sleep(0.05)
    now = site.hub.status
    parts = {"zones": [*now.zones.values()], "sensors": [*now.sensors.values()]}
    parts |= {"alerts": [alert.fields() for alert in now.alerts]}
    parts |= {"statistics": [statistic._asdict() for statistic in LIVE]}
    return JSONResponse(
        {"version": now.version, "now_s": time.time(), "faults": site.faults(), **parts}
    )


@router.get(
    "/api/v1/sensors/{name:path}/view",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def view(site: SiteDependency, name: str) -> Response:
    """A camera's newest frame with its detections, as a JPEG, if the site file turns views on."""
    if (found := _camera_with_view(site, name).view()) is None:
        raise HTTPException(503, "The camera is silent.")
    return Response(found[0], headers={"Frame-Width": str(found[1][0])}, media_type="image/jpeg")


@router.post("/api/v1/sensors/{name:path}/count", response_model=replies.PhotoCount)
async def count_now(site: SiteDependency, request: Request, name: str) -> Response:
    """Counts a camera's newest frame now, if the site file turns views on."""
    sensor = _camera_with_view(site, name)
    if (frame := await run_in_threadpool(sensor.newest)) is None:
        raise HTTPException(503, "The camera is silent.")
    setup = sensor.setup if command_for(sensor.setup.method) == "count" else None
    async with request.app.state.counting:
        return await run_in_threadpool(_count_frame, lambda: frame, setup)


@router.post(
    "/api/v1/count",
    response_model=replies.PhotoCount,
    openapi_extra=_takes("image/*", {"type": "string", "format": "binary"}),
)
async def count_photo(request: Request) -> Response:
    """Counts the photo that is the request's body, of at most 25 MB. It is not kept."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(422, "Send the photo itself as the body: curl --data-binary @FILE")
    async with _body(request, UPLOAD_LIMIT_MB * 2**20) as body, request.app.state.counting:
        photo = io.BytesIO(body)
        return await run_in_threadpool(
            _count_frame, lambda: decode_photo(photo, "The upload", ENOUGH_PIXELS), None
        )


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(site: SiteDependency) -> Response:
    """Prometheus text."""
    return Response(metrics_text(site.hub.status), media_type="text/plain; version=0.0.4")


@router.get("/healthz", response_model=replies.Health, openapi_extra={"security": [{}]})
async def health(site: SiteDependency) -> Response:
    """200 while the site runs. It needs no token."""
    is_well = time.monotonic() - site.hub.ticked_s < STALLED_S
    return JSONResponse({"status": "ok" if is_well else "stalled"}, 200 if is_well else 503)


@router.post("/login", include_in_schema=False)
async def login(request: Request) -> Response:
    """Takes the login form's token, and sets a session cookie or shows the form again."""
    access: Access = request.app.state.access
    async with _body(request, SMALL_BODY_BYTES) as body:
        [token, *_] = parse_qs(body.decode(errors="replace")).get("token", [""])
    if access.needs_token and (refused := access.check_token(request, token.encode())):
        cause = (
            "That token is wrong."
            if refused.status_code == 401
            else "Too many tries. Wait a minute."
        )
        page = (pages.WEB / "login.html").read_text("utf-8").replace("<!-- cause -->", cause)
        return HTMLResponse(page, refused.status_code)
    access.sign_in(response := RedirectResponse("./", 303), secure=request.url.scheme == "https")
    return response


def _camera_with_view(site: RunningSite, name: str) -> CameraSensor:
    """Returns a camera's sensor, or answers 404 unless the site file turns its view on."""
    if name not in site.cameras or not site.cameras[name].setup.settings.view:
        raise HTTPException(404, "There is no such view. Turn it on with: view = true")
    return site.cameras[name]


@asynccontextmanager
async def _body(request: Request, limit_bytes: int) -> AsyncIterator[bytearray]:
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
    too_large = HTTPException(413, f"It is past the limit of {limit_bytes:,} bytes.")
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


def _count_frame(frame_of: Callable[[], Frame], setup: Setup | None) -> Response:
    """Counts one picture as a sensor would, or by default as `headcount count` does."""
    method = setup.method if setup else find_method(default_method("photo"))
    model = (setup and setup.model) or method.default_model()
    try:
        frame = frame_of()
        processor = method.start(model, setup.options if setup else method.chosen_options())
        *_, result = processor.run([frame])
    except HeadcountError as error:
        raise HTTPException(422, str(error)) from error
    reading = result.reading("photo", method.name)
    picture = "data:image/jpeg;base64," + b64encode(as_jpeg(sketch(frame, reading))).decode()
    return JSONResponse(json_fields(reading) | {"picture": picture})
