"""Each sensor of a site, checked before anything starts."""

from dataclasses import dataclass
from pathlib import Path

from headcount.core.addresses import Address, Input, as_input
from headcount.core.errors import HeadcountError
from headcount.core.model import Model
from headcount.jobs.inputs import kind_of
from headcount.jobs.models import chosen_model, load_model, with_settings
from headcount.methods import METHODS
from headcount.service.places import Place
from headcount.service.site import Sensor, Site
from headcount.wifi.live.radios import radio_at

CAMERA_KEYS = {"every_s", "view", "polygon", "ground", "lines", "learn_s"}


@dataclass(frozen=True, eq=False)
class Setup:
    """`model` is None for one that learns as it goes."""

    name: str
    settings: Sensor
    source: Input
    method: str
    model: Model | None
    place: Place

    @property
    def is_radio(self) -> bool:
        return METHODS[self.method].reads == ("capture",)

    @property
    def command(self) -> str:
        return METHODS[self.method].command


def setups_of(site: Site, path: Path) -> list[Setup]:
    setups, models = [], dict[Path, Model]()
    for name, sensor in site.sensors.items():
        try:
            if sensor.model and sensor.model not in models:
                models[sensor.model] = load_model(sensor.model)
            model = models[sensor.model] if sensor.model else None
            setups.append(_setup(name, sensor, model, site.zones[sensor.zone].teach, path.parent))
        except HeadcountError as error:
            raise HeadcountError(f"{path}: sensors.{name}: {error}") from error
    for name in (name for name, zone in site.zones.items() if zone.teach):
        if not any(s.method == "wifi" for s in setups if s.settings.zone == name):
            raise HeadcountError(f"{path}: zones.{name}.teach: it has no wifi sensor to teach.")
    return setups


def _setup(name: str, sensor: Sensor, model: Model | None, taught: bool, folder: Path) -> Setup:
    source = as_input(sensor.source.get_secret_value())
    if isinstance(source, Address):
        kind: str | None = source.kind
        if kind == "capture":
            radio_at(source)
    elif "@" in str(source) and not (folder / source).exists():
        raise HeadcountError("its source is no file. An address starts with, say, rtsp://")
    else:
        kind = kind_of(source := folder / source.expanduser())
    usual = "wifi" if kind == "capture" else "novelty" if sensor.lines else "heads"
    method = model.method if model else sensor.method or usual
    if kind not in METHODS[method].reads:
        raise HeadcountError(
            f"{source} is not a {' or '.join(METHODS[method].reads)}, as {method} needs."
        )
    if model is None and method != "novelty" and not (method == "wifi" and taught):
        model = chosen_model(None, method)
    model = model and with_settings(model, transmitter=sensor.transmitter)
    setup = Setup(name, sensor, source, method, model, Place(sensor))
    if setup.is_radio and (keys := sorted(sensor.model_fields_set & CAMERA_KEYS)):
        raise HeadcountError(f"{keys[0]} is for cameras, and this is a radio.")
    if sensor.lines and setup.command != "watch":
        raise HeadcountError("lines need tracks. Use the method novelty, in a sensor of its own.")
    return setup
