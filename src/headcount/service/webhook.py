"""This module posts alerts, in order, to the address that the site file gives."""

import json
import logging
import threading
from collections import deque
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from headcount.service.alerts import Alert
from headcount.service.hub import Status

# Alerts are posted one at a time, so a server that hangs may hold up the rest only this long.
TIMEOUT_S = 5
# The queue is looked at this often, which is also the least time between two posts.
POLL_S = 0.1
# The wait after a failed post triples up to this, so a server that is back is soon found.
LONGEST_RETRY_S = 30
# While the server is away, this many alerts wait in memory, and older ones are lost.
MOST_WAITING = 1000

log = logging.getLogger(__name__)


class Webhook:
    """Posts each alert as JSON from a thread of its own, so that the hub never waits."""

    def __init__(self, url: str, stop: threading.Event) -> None:
        self._url, self._stop, self._waiting = url, stop, deque[Alert](maxlen=MOST_WAITING)
        self.fault: str | None = None
        threading.Thread(target=self._run, daemon=True).start()

    def publish(self, status: Status, zones: set[str], alerts: list[Alert]) -> None:
        """Queues the alerts that opened or closed."""
        self._waiting += alerts

    def _run(self) -> None:
        """Posts the queued alerts until the site stops, and tries a failed one again."""
        wait_s, alert = POLL_S, None
        while not self._stop.wait(wait_s):
            if alert := alert or (self._waiting.popleft() if self._waiting else None):
                done = self._post(alert)
                wait_s = POLL_S if done else min(3 * wait_s, LONGEST_RETRY_S)
                alert = None if done else alert

    def _post(self, alert: Alert) -> bool:
        """Posts one alert, and tells whether to go on to the next.

        The address may be a secret, so no fault names it.
        """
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
