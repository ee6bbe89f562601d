"""This module has the HTTP routes. Their docstrings are shown to users, at /docs."""

import asyncio
import csv
import io
import sys
import time
from base64 import b64encode
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any, Literal, TypeAlias
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from headcount.camera.frame import ENOUGH_PIXELS, Frame
from headcount.camera.photos import decode_photo
from headcount.core.errors import HeadcountError
from headcount.core.records import json_fields
from headcount.core.tables import as_text
from headcount.methods import command_for, default_method, find_method
from headcount.reports.drawing import as_jpeg
from headcount.service import pages
from headcount.service.access import Access, AccessMiddleware
from headcount.service.cameras import CameraSensor, sketch
from headcount.service.clock import unix_s_of
from headcount.service.metrics import metrics_text
from headcount.service.running import RunningSite
from headcount.service.setup import Setup
from headcount.service.store import STEPS_S

# A page of history is built in memory, so its rows are limited.
MOST_ROWS = 10_000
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
READING_COLUMNS = ["time_s", "taken_at", "count", "low", "high", "flags", "people_per_m2", "grade"]

router = APIRouter()


async def _site(request: Request) -> RunningSite:
    return request.app.state.site


SiteDependency: TypeAlias = Annotated[RunningSite, Depends(_site)]
TimeQuery: TypeAlias = Annotated[str, Query(description="Unix seconds or ISO 8601; inclusive")]


def make_app(site: RunningSite, token: str | None) -> FastAPI:
    """Returns the API and the dashboard of a running site, behind `token` if there is one."""
    app = FastAPI(title="Headcount", version=version("headcount"), docs_url=None, redoc_url=None)
    app.state.site, app.state.access = site, Access(token, site.site.hosts)
    app.state.uploads, app.state.counting = list[bytearray](), asyncio.Lock()
    app.include_router(router)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=pages.WEB))
    app.add_middleware(AccessMiddleware, access=app.state.access)
    return app


@router.get("/api/v1/zones")
async def zones(site: SiteDependency) -> Response:
    """Each zone's count, 90% range, flags, density and Fruin grade. What is unknown is null."""
    return JSONResponse(list(site.hub.status.zones.values()))


@router.get("/api/v1/zones/{name:path}/history")
def history(
    site: SiteDependency,
    request: Request,
    name: str,
    since: TimeQuery = "0",
    until: TimeQuery = "99999999999",
    step_s: Annotated[int, Query(description="60, 300, 3600 or 86400 for summaries")] = 0,
    limit: Annotated[int, Query(ge=1, le=MOST_ROWS, description="Rows a page")] = MOST_ROWS,
    form: Annotated[
        Literal["json", "csv"], Query(alias="format", description="json or csv")
    ] = "json",
) -> Response:
    """Readings, oldest first. A Link header leads to the next page. CSV holds every page."""
    if name not in site.site.zones:
        raise HTTPException(404, "There is no such zone.")
    try:
        since_s, until_s = unix_s_of(since), unix_s_of(until)
    except (ValueError, OverflowError):
        raise HTTPException(422, "Give since and until as Unix seconds or ISO 8601.") from None
    if step_s and step_s not in STEPS_S:
        raise HTTPException(422, f"step_s must be one of {STEPS_S}.")
    query = partial(site.store.summaries, step_s=step_s) if step_s else site.store.readings
    if form == "csv":
        columns = [*READING_COLUMNS[:5], "most"] if step_s else READING_COLUMNS
        lines = _csv(lambda from_s: query(name, from_s, until_s, MOST_ROWS), since_s, columns)
        saved = {"Content-Disposition": 'attachment; filename="history.csv"'}
        return StreamingResponse(lines, headers=saved, media_type="text/csv")
    rows = query(name, since_s, until_s, limit + 1)
    return _page(request, rows[:limit], {"since": rows[limit]["time_s"]} if rows[limit:] else {})


@router.get("/api/v1/alerts")
def alerts(
    site: SiteDependency,
    request: Request,
    before: Annotated[int, Query(ge=0, le=sys.maxsize, description="Only lower ids")] = sys.maxsize,
    limit: Annotated[int, Query(ge=1, le=1000, description="Rows a page")] = 100,
) -> Response:
    """Alerts, newest first. A Link header leads to the next page."""
    shown = [alert for alert in site.hub.status.alerts if alert.id < before]
    by_id = {a.id: a for a in (*site.store.alerts(before_id=before, limit=limit + 1), *shown)}
    rows = [by_id[number].fields() for number in sorted(by_id, reverse=True)]
    return _page(request, rows[:limit], {"before": rows[limit - 1]["id"]} if rows[limit:] else {})


@router.get("/api/v1/status")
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
    return JSONResponse(
        {"version": now.version, "now_s": time.time(), "faults": site.faults(), **parts}
    )


@router.get("/api/v1/sensors/{name:path}/view")
def view(site: SiteDependency, name: str) -> Response:
    """A camera's newest frame with its detections, as a JPEG, if the site file turns views on."""
    if (found := _camera_with_view(site, name).view()) is None:
        raise HTTPException(503, "The camera is silent.")
    return Response(found[0], headers={"Frame-Width": str(found[1][0])}, media_type="image/jpeg")


@router.post("/api/v1/sensors/{name:path}/count")
async def count_now(site: SiteDependency, request: Request, name: str) -> Response:
    """Counts a camera's newest frame now, if the site file turns views on."""
    sensor = _camera_with_view(site, name)
    if (frame := await run_in_threadpool(sensor.newest)) is None:
        raise HTTPException(503, "The camera is silent.")
    setup = sensor.setup if command_for(sensor.setup.method) == "count" else None
    async with request.app.state.counting:
        return await run_in_threadpool(_count_frame, lambda: frame, setup)


@router.post("/api/v1/count")
async def count_photo(request: Request) -> Response:
    """Counts the photo that is the request's body, of at most 25 MB. It is not kept."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(422, "Send the photo itself as the body: curl --data-binary @FILE")
    async with _body(request, UPLOAD_LIMIT_MB * 2**20) as body, request.app.state.counting:
        photo = io.BytesIO(body)
        return await run_in_threadpool(
            _count_frame, lambda: decode_photo(photo, "The upload", ENOUGH_PIXELS), None
        )


@router.get("/metrics")
def metrics(site: SiteDependency) -> Response:
    """Prometheus text."""
    return Response(metrics_text(site.hub.status), media_type="text/plain; version=0.0.4")


@router.get("/healthz")
async def health(site: SiteDependency) -> Response:
    """200 while the site runs. It needs no token."""
    is_well = time.monotonic() - site.hub.ticked_s < STALLED_S
    return JSONResponse({"status": "ok" if is_well else "stalled"}, 200 if is_well else 503)


@router.post("/login", include_in_schema=False)
async def login(request: Request) -> Response:
    """Takes the login form's token, and sets a session cookie or shows the form again."""
    access: Access = request.app.state.access
    async with _body(request, 4096) as body:
        [token, *_] = parse_qs(body.decode(errors="replace")).get("token", [""])
    if access.token and (refused := access.check_token(request, token.encode())):
        cause = (
            "That token is wrong."
            if refused.status_code == 401
            else "Too many tries. Wait a minute."
        )
        page = (pages.WEB / "login.html").read_text("utf-8").replace("<!-- cause -->", cause)
        return HTMLResponse(page, refused.status_code)
    access.sign_in(response := RedirectResponse("./", 303), secure=request.url.scheme == "https")
    return response


def _page(request: Request, rows: list[dict[str, Any]], following: dict[str, Any]) -> Response:
    """Returns a page of rows, with a link to the next if `following` has its query's changes."""
    link = {"Link": f'<?{request.url.include_query_params(**following).query}>; rel="next"'}
    return JSONResponse(rows, headers=link if following else {})


def _csv(
    rows_from: Callable[[float], list[dict[str, Any]]], since_s: float, columns: list[str]
) -> Iterator[str]:
    """Yields the header and then every page of rows from the Unix time `since_s` on, as CSV."""
    yield ",".join(columns) + "\r\n"
    while rows := rows_from(since_s):
        csv.writer(text := io.StringIO()).writerows(
            [as_text(row[c]) for c in columns] for row in rows
        )
        yield text.getvalue()
        since_s = rows[-1]["time_s"] + 0.001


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
