"""This module publishes zones and alerts over MQTT, with Home Assistant's discovery."""

import hashlib
import json
import logging
import random
import re
import ssl
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from secrets import token_hex
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from headcount.core.errors import HeadcountError
from headcount.service.alerts import Alert
from headcount.service.hub import Hub, Status
from headcount.service.site import Mqtt
from headcount.service.statistics import LIVE
from headcount.service.zones import GRADES

# A broker sends the last will after one and a half times this much silence, as MQTT lays down.
KEEPALIVE_S = 15
# The wait between tries to connect doubles up to this, so a broker that is back is soon found.
LONGEST_RETRY_S = 10
# Home Assistant drops a value of this age. It is longer than the longest `every_s`, of 60 s.
EXPIRE_S = 90
# While the broker is away, this many alerts wait in memory.
MOST_QUEUED = 10_000

# Home Assistant records a row whenever an attribute changes, and these do so all the time.
RESTLESS_FIELDS = ("time_s", "taken_at", *(statistic.key for statistic in LIVE))
MEASURED = {"state_class": "measurement"}
TOTAL = {"state_class": "total_increasing"}
DURATION = {"device_class": "duration"}
# Home Assistant reads this payload as an unknown state.
UNKNOWN = "None"

log = logging.getLogger(__name__)


class Entity(NamedTuple):
    """Holds one of a zone's values, with what Home Assistant needs to show it."""

    key: str
    name: str
    value: object
    options: dict[str, Any]
    component: str = "sensor"


def slug(name: str) -> str:
    """Returns a name that is fit for a topic and an id. Names that differ never share one."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    return plain if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def entities(status: Status, name: str) -> Iterator[Entity]:
    """Yields the Home Assistant entities of the zone of this name, with their values now."""

    def binary(key: str, title: str, holds: bool | None, kind: str) -> Entity:
        value = None if holds is None else "ON" if holds else "OFF"
        return Entity(key, title, value, {"device_class": kind}, "binary_sensor")

    zone, count = status.zones[name], status.zones[name]["count"]
    open_kinds = {
        alert.kind for alert in status.alerts if alert.zone == name and not alert.closed_s
    }
    crowded = bool(open_kinds & {"over_capacity", "too_dense"})
    yield Entity("people", "People", count, MEASURED | {"unit_of_measurement": "people"})
    yield Entity(
        "density", "Density", zone["people_per_m2"], MEASURED | {"unit_of_measurement": "people/m²"}
    )
    yield Entity(
        "grade", "Fruin grade", zone["grade"], {"device_class": "enum", "options": [*GRADES]}
    )
    yield binary("occupied", "Occupied", zone["occupied"], "occupancy")
    yield binary(
        "overcrowded", "Overcrowded", crowded or (None if count is None else False), "safety"
    )
    yield binary(
        "fault", "Sensor fault", bool(open_kinds & {"sensor_silent", "sensor_covered"}), "problem"
    )
    for key, title, unit, is_total in (statistic for statistic in LIVE if statistic.key in zone):
        options = {"unit_of_measurement": unit} | (TOTAL if is_total else MEASURED)
        yield Entity(key, title, zone[key], options | (DURATION if unit == "s" else {}))
    sensors = [sensor for sensor in status.sensors.values() if sensor["zone"] == name]
    if said := [sensor["moving"] for sensor in sensors if "moving" in sensor]:
        yield binary("motion", "Motion", any(said) if set(said) != {None} else None, "motion")
    if rates := [sensor["breaths_per_min"] for sensor in sensors if "breaths_per_min" in sensor]:
        per_min = MEASURED | {"unit_of_measurement": "breaths/min"}
        yield Entity("breathing", "Breathing rate", next(filter(None, rates), None), per_min)
    if line_sensors := [sensor for sensor in sensors if "entered" in sensor]:
        yield Entity("entries", "Entries", sum(sensor["entered"] for sensor in line_sensors), TOTAL)
        yield Entity("exits", "Exits", sum(sensor["exited"] for sensor in line_sensors), TOTAL)


class Publisher:
    """Publishes to a broker. paho's thread keeps the connection, so the hub never waits."""

    def __init__(self, settings: Mqtt, hub: Hub) -> None:
        self._settings, self._hub = settings, hub
        self._availability = f"{settings.topic}/status"
        self._resend: threading.Timer | None = None
        self.fault: str | None = "The MQTT broker has not answered yet."
        # With one id, the broker ends an old connection as soon as the new one comes.
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"headcount{token_hex(6)}")
        if settings.username:
            client.username_pw_set(
                settings.username,
                settings.password.get_secret_value() if settings.password else None,
            )
        if secure := bool(settings.tls or settings.ca_file):
            client.tls_set(str(settings.ca_file) if settings.ca_file else None)
        client.will_set(self._availability, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, LONGEST_RETRY_S)
        client.max_queued_messages_set(MOST_QUEUED)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_disconnect = client.on_connect_fail = self._on_disconnect
        client.connect_async(
            settings.host, settings.port or (8883 if secure else 1883), KEEPALIVE_S
        )
        client.loop_start()

    @staticmethod
    def check(settings: Mqtt) -> None:
        """Refuses settings with which a publisher could not start."""
        try:
            if settings.ca_file:
                ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise HeadcountError(f"mqtt.ca_file cannot be used: {error}.") from error

    def publish(self, status: Status, zones: set[str], alerts: list[Alert]) -> None:
        """Sends the state of the zones that changed, and the alerts that opened or closed."""
        # Counts are neither queued nor retained, since an old one would pass for new.
        for name in zones | {alert.zone for alert in alerts} & status.zones.keys():
            topic = f"{self._settings.topic}/zones/{slug(name)}"
            self._client.publish(topic, json.dumps(zone := status.zones[name]))
            steady = {key: value for key, value in zone.items() if key not in RESTLESS_FIELDS}
            self._client.publish(f"{topic}/attributes", json.dumps(steady))
            for key, _, value, *_ in entities(status, name):
                self._client.publish(f"{topic}/{key}", UNKNOWN if value is None else str(value))
        for alert in alerts:
            self._client.publish(
                f"{self._settings.topic}/alerts", json.dumps(alert.fields()), qos=1
            )

    def close(self) -> None:
        """Says that the site is offline, and disconnects."""
        self._client.on_message = None
        if self._resend:
            self._resend.cancel()
        with suppress(RuntimeError, ValueError):  # a clean goodbye discards the will
            self._client.publish(self._availability, "offline", 1, True).wait_for_publish(2)
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def _on_disconnect(self, *_: object) -> None:
        # paho gives no cause, but calls this while it handles the error.
        if isinstance(error := sys.exception(), ssl.SSLCertVerificationError):
            self._set_fault(f"has a certificate that is not trusted ({error.verify_message})")
        elif isinstance(error, ssl.SSLError):
            self._set_fault(f"does not answer with TLS ({error.reason})")
        else:
            self._set_fault("cannot be reached")

    def _set_fault(self, cause: str) -> None:
        """Records and logs the first cause of an outage, and passes over later ones."""
        if self.fault is None or "yet" in self.fault:
            self.fault = f"The MQTT broker {cause}."
            log.warning("%s It will be tried again.", self.fault)

    def _on_connect(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        """Announces the site and listens for Home Assistant, if the broker let us in."""
        if reason.is_failure:
            self._set_fault(f"refused the connection: {reason}")
            return
        self.fault = None
        client.subscribe(f"{self._settings.discovery_prefix}/status")
        self.announce()
        client.subscribe(self._availability)

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        """Denies a false "offline", and announces the site again once Home Assistant restarts."""
        if message.topic == self._availability:
            # It is the late will of an old connection, or of another site with the same topic.
            if message.payload == b"offline":
                self._client.publish(self._availability, "online", qos=1, retain=True)
        elif message.payload == b"online" and not (self._resend and self._resend.is_alive()):
            self._resend = threading.Timer(random.uniform(0.2, 2), self.announce)
            self._resend.start()

    def announce(self) -> None:
        """Sends the discovery message of every entity, and then every zone's state."""
        status, topic = self._hub.status, self._settings.topic
        for name in status.zones:
            device, state = f"{slug(topic)}_{slug(name)}", f"{topic}/zones/{slug(name)}"
            for key, title, _, options, component in entities(status, name):
                config = options | {
                    "name": title,
                    "unique_id": f"{device}_{key}",
                    "state_topic": f"{state}/{key}",
                    "availability_topic": self._availability,
                    "expire_after": EXPIRE_S,
                    "device": {"identifiers": [device], "name": name, "manufacturer": "Headcount"},
                    **({"json_attributes_topic": f"{state}/attributes"} if key == "people" else {}),
                }
                where = f"{self._settings.discovery_prefix}/{component}/{device}/{key}/config"
                self._client.publish(where, json.dumps(config), retain=True)
        self._client.publish(self._availability, "online", qos=1, retain=True)
        self.publish(status, set(status.zones), [])
