"""This module debounces alerts, so that each opens once and closes once however it flickers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from headcount.service.alert_kinds import KINDS
from headcount.service.clock import iso_time
from headcount.service.site import Alerts

AlertKey: TypeAlias = tuple[str, str, str]
"""An alert is known by its zone, its kind and its sensor, which is empty for the whole zone."""


class Cause(NamedTuple):
    """Says why an alert holds. An open alert keeps the message of its highest `level`."""

    message: str
    level: float | None = None


Condition: TypeAlias = Cause | Literal[False] | None
"""A condition is the alert's cause if it holds, False if not, and None if nobody can tell."""


@dataclass(frozen=True)
class Alert:
    """Holds one alert, with Unix times. `sensor` is empty if it is about the whole zone."""

    id: int
    zone: str
    kind: str
    sensor: str
    message: str
    opened_s: float
    closed_s: float | None = None
    peak: float | None = None
    acknowledged_s: float | None = None

    @property
    def key(self) -> AlertKey:
        return self.zone, self.kind, self.sensor

    def shown(self) -> dict[str, Any]:
        """Returns the alert as the API gives it."""
        acknowledged_at = self.acknowledged_s and iso_time(self.acknowledged_s)
        return self.fields() | {"peak": self.peak, "acknowledged_at": acknowledged_at}

    def fields(self) -> dict[str, Any]:
        """Returns the alert as MQTT and the webhook give it."""
        return {
            "id": self.id,
            "zone": self.zone,
            "kind": self.kind,
            "sensor": self.sensor or None,
            "message": self.message,
            "open": self.closed_s is None,
            "opened_at": iso_time(self.opened_s),
            "closed_at": None if self.closed_s is None else iso_time(self.closed_s),
        }


class AlertTracker:
    """Keeps the open alerts, and opens or closes one once its condition has lasted."""

    def __init__(self, settings: Alerts, still_open: Iterable[Alert], last_id: int) -> None:
        self.settings, self._last_id = settings, last_id
        self.open = {alert.key: alert for alert in still_open}
        self._differs_since_s: dict[AlertKey, float] = {}

    def update(
        self, conditions: Mapping[AlertKey, Condition], now_s: float, unix_s: float
    ) -> Iterator[Alert]:
        """Yields each alert that opens or closes. One with no entry in `conditions` has ended.

        `now_s` is monotonic, and times the waits. `unix_s` is the time that an alert records.
        """
        for key in {**conditions, **self.open}:
            condition, is_open = conditions.get(key, False), key in self.open
            if condition is None or bool(condition) == is_open:
                self._differs_since_s.pop(key, None)
                continue
            own_s = None if is_open else KINDS[key[1]].open_after_s
            wait_s = self.settings.open_after_s if own_s is None else own_s
            lasted_s = now_s - self._differs_since_s.setdefault(key, now_s)
            if lasted_s >= (self.settings.close_after_s if is_open else wait_s):
                del self._differs_since_s[key]
                if not condition:
                    yield replace(self.open.pop(key), closed_s=unix_s)
                else:
                    self._last_id += 1
                    message, level = condition
                    self.open[key] = Alert(self._last_id, *key, message, unix_s, peak=level)
                    yield self.open[key]

    def worsened(self, conditions: Mapping[AlertKey, Condition]) -> Iterator[Alert]:
        """Yields each open alert that has reached a new peak."""
        for key, alert in self.open.items():
            if (cause := conditions.get(key)) and (cause.level or 0) > (alert.peak or 0):
                self.open[key] = replace(alert, message=cause.message, peak=cause.level)
                yield self.open[key]
