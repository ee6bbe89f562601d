"""This module debounces alerts, so that each opens once and closes once however it flickers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from headcount.service.clock import iso_time
from headcount.service.site import Alerts

AlertKey: TypeAlias = tuple[str, str, str]
"""An alert is known by its zone, its kind and its sensor, which is empty for the whole zone."""
Condition: TypeAlias = str | bool | None
"""A condition is the alert's message if it holds, False if not, and None if nobody can tell."""

KINDS = (
    *("over_capacity", "too_dense", "surge", "long_wait", "disagreement"),
    *("sensor_silent", "sensor_covered", "abnormal"),
)

# These kinds do not wait for the site's `open_after_s`. Abnormal movement may be brief, and sensors
# disagree for a while whenever one of them follows a change sooner than the other.
OPEN_AFTER_S = {"abnormal": 0.0, "disagreement": 60.0}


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

    def fields(self) -> dict[str, Any]:
        """Returns the alert as the API, MQTT and the webhook give it."""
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
        self._settings, self._last_id = settings, last_id
        self.open = {(alert.zone, alert.kind, alert.sensor): alert for alert in still_open}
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
            wait_s = OPEN_AFTER_S.get(key[1], self._settings.open_after_s)
            lasted_s = now_s - self._differs_since_s.setdefault(key, now_s)
            if lasted_s >= (self._settings.close_after_s if is_open else wait_s):
                del self._differs_since_s[key]
                if is_open:
                    yield replace(self.open.pop(key), closed_s=unix_s)
                else:
                    self._last_id += 1
                    self.open[key] = Alert(self._last_id, *key, str(condition), unix_s)
                    yield self.open[key]
