"""The HTTP routes that set a site up. Their docstrings are shown to users, at /docs."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from headcount.core.method import Quantity
from headcount.service.access import SETUP_PATH
from headcount.service.alert_kinds import TITLES
from headcount.service.alerts import Alert
from headcount.service.bodies import json_body, takes_json
from headcount.service.cameras import data_address, sketch
from headcount.service.editing.rooms import RoomGuide
from headcount.service.editing.site_file import Draft, Part, editing
from headcount.service.editing.sources import tried
from headcount.service.history_api import SiteDependency
from headcount.service.running import RunningSite
from headcount.service.setup import Setup
from headcount.service.site import Name

router = APIRouter(prefix=SETUP_PATH)


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Change(_Body):
    """Keys of the site file, of which null removes one. Others are left as they are."""

    keys: dict[str, Any] = {}
    is_new: bool = Field(False, description="Refuses a name that is taken")
    rename_to: Name | None = Field(None, description="For a zone, whose history follows")
    source_of: str | None = Field(None, description="For a sensor: shares this one's source")


class Trial(_Body):
    """A live address, or a photo, video or capture on the server."""

    source: str


class Take(_Body):
    """A recording of so many people, which starts after a delay."""

    people: Annotated[int, Field(ge=0, le=100)]
    seconds: Annotated[float, Field(ge=10, le=600)] = 60
    delay_s: Annotated[float, Field(ge=0, le=600)] = 10


@router.get("")
def setup(site: SiteDependency) -> dict[str, Any]:
    """The site file's zones, sensors and receivers of alerts, with no password or full address."""
    draft = Draft(site.path)
    return {
        "file": str(site.path),
        **{part: draft.tables(part) for part in ("zones", "sensors", "notify")},
        "running": {name: _described(each, site) for name, each in site.setups.items()},
        "has_webhook": site.site.alerts.webhook is not None,
        "kinds": TITLES,
    }


@router.post("/test", openapi_extra=takes_json(Trial))
async def try_source(site: SiteDependency, request: Request) -> dict[str, Any]:
    """A source's picture or its packets a second, or the reason why it gives none."""
    typed = (await json_body(request, Trial)).source.strip()
    return await run_in_threadpool(tried, typed, site.path.parent, site.feeds)


@router.post("/test-message")
def send_test(site: SiteDependency, receiver: str = "") -> dict[str, str]:
    """Sends a test to a receiver of `[notify]`, or with no name to the webhook."""
    if receiver not in site.couriers:
        raise HTTPException(404, "There is no such receiver.")
    test = Alert(0, "Headcount", "test", "", "This is a test of your alerts", time.time())
    site.couriers[receiver].send(test.fields())
    return {"status": "sent"}


@router.get("/picture")
def picture(site: SiteDependency, sensor: str) -> dict[str, Any]:
    """A camera's newest frame to draw on, and the point by which each person is placed."""
    if (camera := site.feeds.cameras.get(sensor)) is None:
        raise HTTPException(404, "There is no such camera.")
    if (frame := camera.newest()) is None:
        raise HTTPException(503, f"It gives no picture: {camera.camera.fault or 'it is starting'}.")
    picture = data_address(sketch(frame, None))
    return {"picture": picture, "size": frame.size, "places": camera.places}


@router.get("/room")
async def room(request: Request, sensor: str) -> dict[str, Any]:
    """A live radio's motion level, and how far its room has been recorded and trained."""
    return _guide(request, sensor).state()


@router.post("/room/record", openapi_extra=takes_json(Take))
async def record_room(request: Request, sensor: str) -> dict[str, Any]:
    """Starts to record a number of people. Recordings stay in memory, and end with the server."""
    take, guide = await json_body(request, Take), _guide(request, sensor)
    guide.record(take.people, take.seconds, take.delay_s)
    return guide.state()


@router.post("/room/train")
async def train_room(request: Request, sensor: str) -> dict[str, Any]:
    """Starts to train a model on the recordings, and then gives it to the sensor."""
    (guide := _guide(request, sensor)).train()
    return guide.state()


@router.delete("/room")
async def forget_room(request: Request, sensor: str) -> dict[str, Any]:
    """Drops a room's recordings."""
    (guide := _guide(request, sensor)).forget()
    return guide.state()


@router.patch("/{part}/{name:path}", openapi_extra=takes_json(Change))
async def change(site: SiteDependency, request: Request, part: Part, name: str) -> dict[str, Any]:
    """Adds or changes a zone, a sensor or a receiver of alerts, in the site file and at once."""
    return await run_in_threadpool(_change, site, part, name, await json_body(request, Change))


@router.delete("/{part}/{name:path}")
def remove(site: SiteDependency, part: Part, name: str) -> dict[str, Any]:
    """Removes a zone, a sensor or a receiver of alerts. A zone's history stays in the database."""
    with editing(site) as draft:
        if name not in draft.tables(part):
            raise HTTPException(404, "The site file has none of that name.")
        draft.remove(part, name)
    return setup(site)


def _change(site: RunningSite, part: Part, name: str, asked: Change) -> dict[str, Any]:
    with editing(site) as draft:
        if asked.is_new and name in draft.tables(part):
            raise HTTPException(409, f"The name {name} is taken. Choose another.")
        draft.put(part, name, asked.keys)
        if part == "sensors" and asked.source_of:
            draft.share_source(name, asked.source_of)
        if part == "zones" and asked.rename_to not in (None, name):
            draft.rename_zone(name, str(asked.rename_to))
    return setup(site)


def _described(setup: Setup, site: RunningSite) -> dict[str, Any]:
    """Returns what the page needs of a running sensor. An address shows only its host."""
    by_box = "centres" if setup.gives(Quantity.BOXES) else "heads"
    return {
        "source": str(setup.source),
        "is_radio": setup.is_radio,
        "is_live_radio": setup.source in site.feeds.radios,
        "placed_by": "feet" if setup.gives(Quantity.TRACKS) else by_box,
        "shares_with": [
            name
            for name, other in site.setups.items()
            if other.source == setup.source and other is not setup
        ],
    }


def _guide(request: Request, sensor: str) -> RoomGuide:
    site: RunningSite = request.app.state.site
    guides: dict[str, RoomGuide] = request.app.state.guides
    if sensor not in site.setups or not (feed := site.feeds.radios.get(site.setups[sensor].source)):
        raise HTTPException(404, "There is no such live radio.")
    if sensor not in guides or guides[sensor].feed is not feed:
        guides[sensor] = RoomGuide(site, site.setups[sensor])
    return guides[sensor]
