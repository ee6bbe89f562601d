"""Alerts, posted in order to the address that the site file gives."""

import json
import logging
import threading
from collections import deque
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from headcount.service.alerts import Alert
from headcount.service.hub import Status

TIMEOUT_S, LONGEST_RETRY_S, MOST_WAITING = 5, 30, 1000

log = logging.getLogger(__name__)


class Webhook:
    def __init__(self, url: str, stop: threading.Event) -> None:
        self._url, self._stop, self._waiting = url, stop, deque[Alert](maxlen=MOST_WAITING)
        self.fault: str | None = None
        threading.Thread(target=self._run, daemon=True).start()

    def publish(self, status: Status, zones: set[str], alerts: list[Alert]) -> None:
        self._waiting += alerts

    def _run(self) -> None:
        wait_s, alert = 0.1, None
        while not self._stop.wait(wait_s):
            if alert := alert or (self._waiting.popleft() if self._waiting else None):
                done = self._post(alert)
                wait_s, alert = (0.1, None) if done else (min(3 * wait_s, LONGEST_RETRY_S), alert)

    def _post(self, alert: Alert) -> bool:
        """Whether to go on to the next. The address may be a secret, so no fault names it."""
        body, headers = json.dumps(alert.fields()).encode(), {"Content-Type": "application/json"}
        before, done = self.fault, True
        try:
            urlopen(Request(self._url, body, headers), timeout=TIMEOUT_S).close()
            self.fault = None
        except HTTPError as error:
            error.close()
            self.fault = f"The webhook answers {error.code}."
            done = error.code < 500 and error.code != 429
        except (OSError, HTTPException, ValueError):
            self.fault, done = "The webhook cannot be reached.", False
        if self.fault and self.fault != before:
            log.warning("%s", self.fault)
        return done
