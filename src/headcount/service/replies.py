"""The shapes of the API's bodies and replies, for its OpenAPI schema. What is unknown is null."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from headcount.service.statistics import LIVE

MOST_PEOPLE = 1_000_000


class Counted(BaseModel):
    """A number of people, with its 90% range."""

    count: int | None
    low: int | None
    high: int | None
    flags: list[str]


class _ZoneReading(Counted):
    name: str
    occupied: bool | None
    people_per_m2: float | None
    peak_people_per_m2: float | None
    grade: str | None
    capacity: int | None
    time_s: float | None
    taken_at: str | None


_STATISTICS: dict[str, Any] = {s.key: (float | None, Field(None, title=s.title)) for s in LIVE}
Zone: Any = create_model("Zone", __base__=_ZoneReading, **_STATISTICS)


class Sensor(Counted):
    """A sensor's latest result. Its method's own measurements are further fields."""

    model_config = ConfigDict(extra="allow")

    name: str
    zone: str
    method: str
    up: bool
    starting: bool
    time_s: float | None
    fault: str | None
    view: bool


class HistoryRow(BaseModel):
    """A reading or, with `most`, a summary whose count is a mean."""

    time_s: float
    taken_at: str
    count: float | None
    low: int | None
    high: int | None
    flags: list[str] = []
    people_per_m2: float | None = None
    grade: str | None = None
    most: int | None = None


class _Totals(BaseModel):
    entered: int | None
    exited: int | None
    known_share: float


class LineFootfall(_Totals):
    """The crossings of one line in one step."""

    sensor: str
    line: int


class Footfall(_Totals):
    """The crossings in one step. `known_share` is the share of it in which doors were watched."""

    time_s: int
    local_time: str
    lines: list[LineFootfall]


class Use(BaseModel):
    """A zone's figures over some days. The tables are by weekday from Monday, and by hour.

    A heat map has the person-seconds in each cell of a camera's picture, row by row.
    """

    statistics: list[dict[str, str | bool]]
    dates: list[str]
    whole: dict[str, float | None]
    by_day: dict[str, list[float | None]]
    mean_by_hour: list[list[float | None]]
    occupied_share_by_hour: list[list[float | None]]
    heat_maps: dict[str, list[list[float]]]


class Alert(BaseModel):
    """An alert, which is about a whole zone if it has no sensor."""

    id: int
    zone: str
    kind: str
    sensor: str | None
    message: str
    open: bool
    opened_at: str
    closed_at: str | None
    peak: float | None
    acknowledged_at: str | None


class Status(BaseModel):
    """All that the dashboard shows. `statistics` names the zones' optional fields.

    `may_change` tells whether the dashboard's login may change things.
    """

    version: int
    now_s: float
    timezone: str
    faults: list[str]
    may_change: bool
    needs_token: bool
    alert_kinds: dict[str, str]
    zones: list[Zone]
    sensors: list[Sensor]
    alerts: list[Alert]
    statistics: list[dict[str, str | bool]]


class PhotoCount(Counted):
    """A picture's count. `picture` is a data address of the picture, with its people marked."""

    model_config = ConfigDict(extra="allow")

    method: str
    picture: str


class Health(BaseModel):
    """Its status is ok or stalled."""

    status: str


class Reset(BaseModel):
    """How many people are in the zone now."""

    model_config = ConfigDict(extra="forbid")

    count: Annotated[int, Field(ge=0, le=MOST_PEOPLE, strict=True)]
