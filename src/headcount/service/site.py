"""This module reads and checks the site file. docs/site.md says what each key means."""

import logging
import os
import re
import tomllib
from collections.abc import Mapping
from datetime import time
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias
from zoneinfo import ZoneInfo, available_timezones

import pydantic
import tzlocal
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    SecretStr,
    model_validator,
)

from headcount.core.errors import HeadcountError
from headcount.core.tables import read_lines
from headcount.methods import method_names
from headcount.service.alert_kinds import KINDS
from headcount.service.open_hours import as_one_text, open_slots, time_of_day

Positive: TypeAlias = Annotated[float, Field(gt=0)]
Point: TypeAlias = tuple[float, float]
Corners: TypeAlias = tuple[Point, Point, Point, Point]
Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=100)]
Topic: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*$")]
_FolderPath: TypeAlias = Annotated[
    Path, AfterValidator(lambda path, info: (info.context or Path()) / _expanded_path(path))
]

# A choice is suggested from this similarity, of 0 to 1. difflib's own default is a stricter 0.6.
LEAST_SIMILARITY = 0.4

log = logging.getLogger(__name__)


def _expanded_path(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path} starts with the home folder of no known user.") from None


def hint(name: str, choices: Any) -> str:
    """Returns a sentence that suggests the nearest of the choices, or lists them all."""
    [*nearest] = get_close_matches(name.lower(), choices, n=1, cutoff=LEAST_SIMILARITY)
    if not choices:
        return "Add it first."
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."


def _time_zone(typed: Any) -> ZoneInfo:
    """Returns the time zone of an IANA name in any letter case, or for None the machine's own."""
    if typed is None:
        try:
            return tzlocal.get_localzone()
        except (LookupError, ValueError):
            log.warning("This machine's time zone is not known, so days are in UTC. Set timezone.")
            return ZoneInfo("UTC")
    names = {name.lower(): name for name in available_timezones()}
    if (wanted := str(typed).strip().lower().replace(" ", "_")) not in names:
        [nearest] = get_close_matches(wanted, names, n=1, cutoff=0)
        raise ValueError(f"there is no time zone {typed!r}. Did you mean {names[nearest]!r}?")
    return ZoneInfo(names[wanted])


def _checked_hours(text: str) -> str:
    open_slots(text)
    return text


class Section(pydantic.BaseModel):
    """Holds one table of the site file, and refuses any key that it does not know."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"there is no key {key!r}. {hint(key, cls.model_fields)}")
        return given


class Mqtt(Section):
    """Holds `[mqtt]`: the broker, and the topics to use on it."""

    host: Annotated[str, Field(pattern=r"^[\w.:-]+$")]
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca_file: _FolderPath | None = None
    topic: Topic = "headcount"
    discovery_prefix: Topic = "homeassistant"


class Alerts(Section):
    """Holds `[alerts]`: how long a condition must last or be gone, and where alerts are posted."""

    open_after_s: Annotated[float, Field(ge=0)] = 3
    close_after_s: Annotated[float, Field(ge=0)] = 20
    webhook: SecretStr | None = None

    @model_validator(mode="after")
    def _is_a_web_address(self) -> Self:
        if self.webhook and not re.match(
            r"https?://[^\s/@]+(/\S*)?$", self.webhook.get_secret_value()
        ):
            raise ValueError("webhook must look like https://HOST/PATH, with no user name.")
        return self


class Notify(Section):
    """Holds `[notify.NAME]`: an Apprise address, and its alerts. An empty list means all."""

    url: SecretStr
    zones: list[str] = []
    kinds: list[str] = []
    repeat_after_s: Annotated[float, Field(ge=0)] = 300

    @model_validator(mode="after")
    def _kinds_exist(self) -> Self:
        for kind in (kind for kind in self.kinds if kind not in KINDS):
            raise ValueError(f"there is no kind of alert {kind!r}. {hint(kind, KINDS)}")
        return self


class Zone(Section):
    """Holds `[zones.NAME]`: a place whose people are counted, and its limits."""

    capacity: Annotated[int, Field(ge=0)] | None = None
    area_m2: Positive | None = None
    kind: Literal["queue", "walkway", "stairs"] = "queue"
    most_people_per_m2: Positive | None = None
    surge_people: Annotated[int, Field(ge=1)] | None = None
    teach: bool = False
    reset_at: Annotated[time, BeforeValidator(time_of_day)] | None = None
    open_hours: (
        Annotated[str, BeforeValidator(as_one_text), AfterValidator(_checked_hours)] | None
    ) = None
    longest_wait_s: Positive | None = None
    formerly: Name | None = None

    @property
    def is_queue(self) -> bool:
        """Whether the file says that people wait here. The default `kind` only sets the grades."""
        return bool(
            self.longest_wait_s or (self.kind == "queue" and "kind" in self.model_fields_set)
        )


class Ground(Section):
    """Holds four points on the floor, both in the picture and on a plan."""

    pixels: Corners
    metres: Corners


class Sensor(Section):
    """Holds `[sensors.NAME]`: one method on one source, which counts for one zone."""

    zone: str
    source: SecretStr
    model: _FolderPath | None = None
    method: str | None = None
    part: str = ""
    loop: bool = False
    transmitter: str | None = None
    every_s: Annotated[float, Field(ge=0.1, le=60)] = 2
    view: bool = False
    polygon: Annotated[list[Point], Field(min_length=3, max_length=100)] | None = None
    ground: Ground | None = None
    lines: list[tuple[float, float, float, float]] = []
    learn_s: Positive | None = None
    detector: str | None = None
    alarms: bool = True
    loiter_s: Positive | None = None
    one_way: list[int] = []
    aspect: str | None = None
    ca_file: _FolderPath | None = None
    options: dict[str, Any] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.model and self.method:
            raise ValueError("give a model or a method, not both: a model knows its method.")
        if self.method and self.method not in (names := method_names()):
            raise ValueError(f"there is no method {self.method!r}. {hint(self.method, names)}")
        if any(line[:2] == line[2:] for line in self.lines):
            raise ValueError("each of its lines needs two different points.")
        return self


class Site(Section):
    """Holds the whole site file."""

    database: _FolderPath = Field(Path("site.db"), validate_default=True)
    keep_readings_days: Positive | None = None
    timezone: Annotated[ZoneInfo, PlainValidator(_time_zone)] = Field(None, validate_default=True)
    hosts: list[str] = []
    mqtt: Mqtt | None = None
    alerts: Alerts = Alerts()
    notify: dict[Name, Notify] = {}
    zones: dict[Name, Zone]
    sensors: dict[Name, Sensor] = {}

    @model_validator(mode="after")
    def _zones_exist(self) -> Self:
        named = [(f"sensors.{name}.zone", sensor.zone) for name, sensor in self.sensors.items()]
        named += [(f"notify.{n}.zones", zone) for n, to in self.notify.items() for zone in to.zones]
        for key, missing in (pair for pair in named if pair[1] not in self.zones):
            raise ValueError(f"{key}: there is no zone {missing!r}. {hint(missing, self.zones)}")
        for name, zone in self.zones.items():
            if zone.formerly in self.zones:
                raise ValueError(f"zones.{name}.formerly: {zone.formerly!r} is still a zone.")
        return self

    @property
    def capacities(self) -> dict[str, int | None]:
        return {name: zone.capacity for name, zone in self.zones.items()}

    def doors_of(self, zone: str) -> dict[str, int]:
        """Returns each of a zone's sensors that has lines, with their number."""
        return {n: len(s.lines) for n, s in self.sensors.items() if s.zone == zone and s.lines}


def secrets_path(path: Path) -> Path:
    """Returns the file that holds the passwords of a site file."""
    return path.with_name(f"{path.stem}.secrets")


def read_secrets(path: Path) -> dict[str, str]:
    """Returns the passwords that stand beside a site file, by name."""
    if not (secrets := secrets_path(path)).exists():
        return {}
    try:
        return {k: str(v) for k, v in tomllib.loads("".join(read_lines(secrets))).items()}
    except tomllib.TOMLDecodeError:  # Its text could show a part of a password.
        raise HeadcountError(f'{secrets} is not valid TOML. Write NAME = "password".') from None


def read_site(path: Path, *, for_history: bool = False) -> Site:
    """Reads a site file, whose paths start from its own folder. An error names the wrong key.

    With `for_history`, it leaves out whatever may need a password.
    """
    return site_from("".join(read_lines(path)), None if for_history else read_secrets(path), path)


def site_from(text: str, secrets: Mapping[str, str] | None, path: Path) -> Site:
    """Checks the text of the site file at `path`. With no `secrets`, it is only for history."""
    try:
        typed = tomllib.loads(text)
        typed = _without_secrets(typed) if secrets is None else typed
        expanded = _expanded(typed, "", {**(secrets or {}), **os.environ})
        return Site.model_validate(expanded, context=path.absolute().parent)
    except tomllib.TOMLDecodeError as error:
        raise HeadcountError(f"{path} is not valid TOML: {error}.") from None
    except LookupError as error:
        raise HeadcountError(f"{path}: {error.args[0]}") from None
    except pydantic.ValidationError as error:
        # Its own text would show the values, and some are passwords.
        first = error.errors()[0]
        key, cause = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        if first["type"] == "tuple_type":
            cause = "each point or line is a list of its own, as in [[1, 2], [3, 4]]."
        raise HeadcountError(": ".join(filter(None, [str(path), key, cause]))) from None


def _without_secrets(typed: dict[str, Any]) -> dict[str, Any]:
    """Returns a table with no broker or receiver of alerts, and with every source empty."""
    kept = {key: value for key, value in typed.items() if key not in ("mqtt", "alerts", "notify")}
    if isinstance(sensors := kept.get("sensors"), dict):
        kept["sensors"] = {n: s | {"source": ""} for n, s in sensors.items() if isinstance(s, dict)}
    return kept


def _expanded(value: Any, key: str, variables: Mapping[str, str]) -> Any:
    """Returns the value of `key`, with each ${NAME} in it taken from `variables`."""

    def variable(found: re.Match[str]) -> str:
        if found[1] not in variables:
            raise LookupError(f"{key} needs the environment variable {found[1]}, which is not set.")
        return variables[found[1]]

    if isinstance(value, dict):
        return {
            n: _expanded(part, f"{key}.{n}".lstrip("."), variables) for n, part in value.items()
        }
    if isinstance(value, list):
        return [_expanded(part, key, variables) for part in value]
    return re.sub(r"\$\{(\w+)\}", variable, value) if isinstance(value, str) else value
