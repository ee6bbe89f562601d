"""This module has the HTTP routes. Their docstrings are shown to users, at /docs."""

import asyncio
import io
import json
import sqlite3
import time
from collections.abc import Callable
from importlib.metadata import version
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from headcount.camera.frame import ENOUGH_PHOTO_PIXELS, Frame
from headcount.camera.photos import decode_photo
from headcount.core.errors import HeadcountError
from headcount.core.records import json_fields
from headcount.methods import command_for, default_method, find_method
from headcount.service import history_api, pages, replies
from headcount.service.access import WEB, Access, AccessMiddleware, Tokens, refusal
from headcount.service.alert_kinds import TITLES
from headcount.service.alerts import Alert
from headcount.service.bodies import json_body, takes, takes_json, whole_body
from headcount.service.cameras import CameraSensor, data_address, sketch
from headcount.service.clock import browser_name
from headcount.service.editing import routes as editing
from headcount.service.history.archive import advice_on
from headcount.service.history_api import SiteDependency, check_zone
from headcount.service.hub import Status
from headcount.service.logins import Logins
from headcount.service.metrics import metrics_text
from headcount.service.running import RunningSite
from headcount.service.setup import Setup
from headcount.service.statistics import LIVE

# An upload is held in memory and never on disk, so its size is limited.
UPLOAD_LIMIT_MB = 25
# The status waits this long for news.
LONG_POLL_S = 2.0
# The hub ticks several times a second, so after this long without one it is stuck, and not busy.
STALLED_S = 30.0

router = APIRouter()
ROUTERS = (router, history_api.router, editing.router, pages.router)


def make_app(site: RunningSite, tokens: Tokens) -> FastAPI:
    """Returns the API and the dashboard of a running site, behind its tokens if it has any."""
    app = FastAPI(
        title="Headcount",
        version=version("headcount"),
        docs_url=None,
        redoc_url=None,
        # This only puts the token in the schema. The middleware checks it.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        exception_handlers={sqlite3.Error: _unreadable, HeadcountError: _refused},
    )
    access = Access(tokens, lambda: site.site.hosts, Logins(site.store.note("logins")))
    app.state.site, app.state.access, app.state.guides = site, access, {}
    app.state.status_json = None, ""
    app.state.uploads, app.state.counting = list[bytearray](), asyncio.Lock()
    for each in ROUTERS:
        app.include_router(each)
    app.mount("/static", StaticFiles(directory=WEB))
    app.add_middleware(AccessMiddleware, access=app.state.access)
    return app


async def _unreadable(_: Request, error: sqlite3.Error) -> Response:
    return refusal(503, f"History cannot be read: {advice_on(error)}.")


async def _refused(request: Request, error: HeadcountError) -> Response:
    cause = str(error).removeprefix(f"{request.app.state.site.path}: ")
    return refusal(422, cause)


@router.get("/api/v1/zones", response_model=list[replies.Zone])
async def zones(site: SiteDependency) -> Response:
    """Each zone's count, 90% range, flags, density and statistics. What is unknown is null."""
    return JSONResponse(list(site.hub.status.zones.values()))


@router.post(
    "/api/v1/zones/{name:path}/reset",
    response_model=replies.Zone,
    openapi_extra=takes_json(replies.Reset),
)
async def reset(site: SiteDependency, request: Request, name: str) -> Response:
    """Sets the doors' balance from a body such as {"count": 0}. It needs the admin token."""
    check_zone(site, name)
    if not site.site.doors_of(name):
        raise HTTPException(409, "This zone has no sensor with lines, so it has no balance.")
    asked = await json_body(request, replies.Reset, 'Send the number of people: {"count": 0}.')
    await asyncio.wrap_future(site.hub.reset(name, asked.count))
    return JSONResponse(site.hub.status.zones[name])


@router.post("/api/v1/alerts/{number}/acknowledge", response_model=replies.Alert)
async def acknowledge(
    site: SiteDependency, number: Annotated[int, Path(ge=1, lt=2**62)]
) -> Response:
    """Notes that someone has seen an alert. It needs the admin token."""

    def latest() -> Alert:
        for alert in chain(
            site.hub.status.alerts, site.store.alerts(before_id=number + 1, limit=1)
        ):
            if alert.id == number:
                return alert
        raise HTTPException(404, "There is no such alert.")

    await asyncio.wrap_future(site.hub.acknowledge(await run_in_threadpool(latest)))
    return JSONResponse((await run_in_threadpool(latest)).shown())


@router.get("/api/v1/status", response_model=replies.Status)
async def status(
    request: Request,
    after: Annotated[int, Query(description="Waits 2 s for another version")] = -1,
) -> Response:
    """Zones, sensors, recent alerts and faults: all that the dashboard shows."""
    state, end_s = request.app.state, time.monotonic() + LONG_POLL_S
    site: RunningSite = state.site
    while site.hub.status.version == after and time.monotonic() < end_s:
        await asyncio.sleep(0.05)
    # Every open dashboard asks once a second, so the large part is written once for them all.
    if state.status_json[0] is not (now := site.hub.status):
        state.status_json = now, _status_json(now, site)
    own = {
        "now_s": time.time(),
        "faults": site.faults(),
        "may_change": state.access.role(request) == "admin",
        "needs_token": state.access.needs_token,
    }
    both = f"{state.status_json[1].removesuffix('}')}, {json.dumps(own).removeprefix('{')}"
    return Response(both, media_type="application/json")


def _status_json(now: Status, site: RunningSite) -> str:
    return json.dumps(
        {
            "version": now.version,
            "timezone": browser_name(site.site.timezone),
            "zones": [*now.zones.values()],
            "sensors": [*now.sensors.values()],
            "alerts": [alert.shown() for alert in now.alerts],
            "statistics": [statistic._asdict() for statistic in LIVE],
            "alert_kinds": TITLES,
        }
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
    async with request.app.state.counting:
        return await run_in_threadpool(_count_frame, lambda: frame, sensor.setup)


@router.post(
    "/api/v1/count",
    response_model=replies.PhotoCount,
    openapi_extra=takes("image/*", {"type": "string", "format": "binary"}),
)
async def count_photo(request: Request) -> Response:
    """Counts the photo that is the request's body, of at most 25 MB. It is not kept."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(422, "Send the photo itself as the body: curl --data-binary @FILE")
    async with whole_body(request, UPLOAD_LIMIT_MB * 2**20) as body, request.app.state.counting:
        photo = io.BytesIO(body)
        return await run_in_threadpool(
            _count_frame, lambda: decode_photo(photo, "The upload", ENOUGH_PHOTO_PIXELS), None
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


def _camera_with_view(site: RunningSite, name: str) -> CameraSensor:
    """Returns a camera's sensor, or answers 404 unless the site file turns its view on."""
    if name not in site.feeds.cameras or not site.feeds.cameras[name].setup.settings.view:
        raise HTTPException(404, "There is no such view. Turn it on with: view = true")
    return site.feeds.cameras[name]


def _count_frame(frame_of: Callable[[], Frame], setup: Setup | None) -> Response:
    """Counts one picture in a sensor's zone, with its method if that counts single pictures."""
    if setup and setup.model and command_for(setup.method) == "count":
        method, model, options = setup.method, setup.model, setup.options
    else:
        method, zone = find_method(default_method("photo")), setup and setup.zone
        model, options = method.default_model(), method.chosen_options(zones=zone and (zone,))
    *_, result = method.start(model, options).run([frame := frame_of()])
    reading = result.reading("photo", method.name)
    return JSONResponse(json_fields(reading) | {"picture": data_address(sketch(frame, reading))})
