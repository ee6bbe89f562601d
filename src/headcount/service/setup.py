"""Each sensor of a site, checked before anything starts."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from headcount.camera.detectors import DETECTORS, detector_factory
from headcount.camera.zones import Zone
from headcount.core.errors import HeadcountError
from headcount.core.files import head_of
from headcount.core.method import Method, Options, Quantity
from headcount.core.model import Model
from headcount.core.sources import Address, Input, as_input
from headcount.jobs.inputs import kind_of
from headcount.jobs.models import load_model
from headcount.methods import default_method, find_method
from headcount.service.site import Sensor, Site
from headcount.wifi.live.radios import radio_at

CAMERA_KEYS = {"every_s", "view", "polygon", "ground", "lines", "learn_s", "detector", "alarms"}
CAMERA_KEYS |= {"aspect", "ca_file", "loiter_s", "one_way"}


@dataclass(frozen=True, eq=False)
class Setup:
    """A sensor's method, ready to start. `model` is None until the site's cameras teach it one."""

    name: str
    settings: Sensor
    source: Input
    method: Method[Any, Any]
    model: Model | None
    options: Options
    zone: Zone | None

    @property
    def is_radio(self) -> bool:
        return "capture" in self.method.reads

    @property
    def every_s(self) -> float:
        """The longest time between its results, while its source is heard."""
        return self.method.hop_s or self.method.window_s or self.settings.every_s

    @property
    def follows_visits(self) -> bool:
        """Whether it tracks people in its zone. A door's camera does so only within a polygon."""
        return self.gives(Quantity.TRACKS) and bool(self.zone or not self.settings.lines)

    def gives(self, quantity: Quantity) -> bool:
        return quantity in self.method.gives


def setups_of(site: Site, path: Path, known: Mapping[str, Setup] | None = None) -> list[Setup]:
    """Returns each of a site's sensors, checked and with its model loaded, unless it is `known`."""
    setups, models = [], dict[Path, Model]()
    for name, sensor in site.sensors.items():
        if known and name in known:
            setups.append(known[name])
            continue
        try:
            if sensor.model and sensor.model not in models:
                models[sensor.model] = load_model(sensor.model)
            model = models[sensor.model] if sensor.model else None
            setups.append(_setup(name, sensor, model, site.zones[sensor.zone].teach, path.parent))
        except HeadcountError as error:
            raise HeadcountError(f"{path}: sensors.{name}: {error}") from error
    for name in (name for name, zone in site.zones.items() if zone.teach):
        if not any(s.method.learns_from_cameras for s in setups if s.settings.zone == name):
            raise HeadcountError(f"{path}: zones.{name}.teach: it has no wifi sensor to teach.")
    return setups


def source_of(typed: str, folder: Path) -> tuple[Input, str]:
    """Returns a source and its kind. It must be a live address, a photo, a video or a capture."""
    if isinstance(source := as_input(typed), Address):
        if source.kind == "capture":
            radio_at(source)
        return source, source.kind
    # An address that lacks its scheme may hold a password, so it is not repeated.
    if "\0" in typed or (re.search("[@?=]", typed) and not os.path.exists(folder / source)):  # noqa: PTH110
        raise HeadcountError("its source is no file. An address starts with, say, rtsp://")
    path = folder / os.path.expanduser(source)  # noqa: PTH111  (Path's fails on an unknown user)
    if (kind := kind_of(path)) not in ("photo", "video", "capture"):
        raise HeadcountError(f"{path} is not a photo, a video or a capture that Headcount reads.")
    return path, kind


def _setup(name: str, sensor: Sensor, model: Model | None, taught: bool, folder: Path) -> Setup:
    source, kind = source_of(sensor.source.get_secret_value(), folder)
    if isinstance(source, Address) and kind != "capture" and sensor.ca_file:
        head_of(sensor.ca_file)
        source = replace(source, ca_file=sensor.ca_file)
    usual = default_method(kind, tracks=bool(sensor.lines or sensor.detector or sensor.loiter_s))
    method = find_method(model.method if model else sensor.method or usual)
    if kind not in method.reads:
        kinds = " or ".join(method.reads)
        raise HeadcountError(f"{source} is not a {kinds}, as {method.name} needs.")
    if model is None and not (taught and method.learns_from_cameras):
        model = method.default_model()
    if kind == "capture" and (keys := sorted(sensor.model_fields_set & CAMERA_KEYS)):
        raise HeadcountError(f"{keys[0]} is for cameras, and this is a radio.")
    if sensor.lines and not method.accepts("lines"):
        raise HeadcountError(
            f"lines need tracks, which {method.name} does not give. Leave out its method or model. "
            "To choose what finds the people, use the key detector."
        )
    zone = _zone(sensor)
    return Setup(name, sensor, source, method, model, _options(method, sensor, zone, folder), zone)


def _zone(sensor: Sensor) -> Zone | None:
    """Returns the part of the picture that a sensor counts: its polygon, or else its ground."""
    if ground := sensor.ground:
        return Zone(sensor.polygon, ground_pixels=ground.pixels, ground_metres=ground.metres)
    return Zone(sensor.polygon) if sensor.polygon else None


def _options(method: Method[Any, Any], sensor: Sensor, zone: Zone | None, folder: Path) -> Options:
    detector = None
    if name := sensor.detector:
        detector = detector_factory(
            name if name.lower() in DETECTORS else folder / os.path.expanduser(name)  # noqa: PTH111
        )
    # These two only say what need not be done, so a method that would not do it may have them.
    harmless = {"learn_s": sensor.learn_s, "alarms": sensor.alarms}
    return method.chosen_options(
        sensor.options,
        transmitter=sensor.transmitter,
        zones=zone and (zone,),
        lines=tuple(sensor.lines) or None,
        detector=detector,
        aspect=sensor.aspect,
        loiter_s=sensor.loiter_s,
        one_way=tuple(sensor.one_way) or None,
        **{key: value for key, value in harmless.items() if method.accepts(key)},
    )
