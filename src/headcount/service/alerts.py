"""Alerts that open once and close once, however their cause flickers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from headcount.service.clock import iso
from headcount.service.site import Alerts

Key: TypeAlias = tuple[str, str, str]
OPEN_AFTER_S = {"abnormal": 0.0, "disagreement": 60.0}


@dataclass(frozen=True)
class Alert:
    """Its times are Unix times. `sensor` is empty if it is about the whole zone."""

    id: int
    zone: str
    kind: str
    sensor: str
    message: str
    opened_s: float
    closed_s: float | None = None

    def fields(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "zone": self.zone,
            "kind": self.kind,
            "sensor": self.sensor or None,
            "message": self.message,
            "open": self.closed_s is None,
            "opened_at": iso(self.opened_s),
            "closed_at": None if self.closed_s is None else iso(self.closed_s),
        }


class AlertBook:
    def __init__(self, settings: Alerts, still_open: Iterable[Alert], last_id: int) -> None:
        self._settings, self._last_id = settings, last_id
        self.open = {(alert.zone, alert.kind, alert.sensor): alert for alert in still_open}
        self._differs_since_s: dict[Key, float] = {}

    def update(
        self, troubles: Mapping[Key, str | bool | None], now_s: float, unix_s: float
    ) -> Iterator[Alert]:
        """Each alert that opens or closes. One that is not in `troubles` has lost its cause."""
        for key in {**troubles, **self.open}:
            trouble, is_open = troubles.get(key, False), key in self.open
            if trouble is None or bool(trouble) == is_open:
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
                    self.open[key] = Alert(self._last_id, *key, str(trouble), unix_s)
                    yield self.open[key]
