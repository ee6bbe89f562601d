"""Alerts are sent to the webhook, and through Apprise. They wait in the database until they are."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any, TypeAlias
from urllib.parse import urljoin, urlsplit

from headcount.core.errors import HeadcountError
from headcount.service.alert_kinds import EVENTS, KINDS, TITLES
from headcount.service.alerts import Alert, AlertKey
from headcount.service.site import Notify, Site
from headcount.service.store import Message

Send: TypeAlias = Callable[[Mapping[str, Any]], None]
"""It sends an alert's fields, or raises `NotDeliveredError`."""

# The webhook's name among the receivers, which no `[notify.NAME]` can have.
WEBHOOK = ""

# Each receiver has a thread of its own, which a server that hangs holds up for this long.
TIMEOUT_S = 5

# The wait after a failure triples up to this, so a receiver that is back is soon found.
FIRST_RETRY_S = 0.3
LONGEST_RETRY_S = 30

# This many messages wait for one receiver. Past that, the oldest are dropped.
MOST_WAITING = 10_000

# These statuses refuse the message itself, so trying again would only hold up the rest.
REFUSALS = (400, 413, 415, 422)
MOST_REDIRECTS = 3

log = logging.getLogger(__name__)


class NotDeliveredError(HeadcountError):
    """Says why a message did not arrive. Addresses are secrets, so it names none."""

    def __init__(self, cause: str, *, is_final: bool = False) -> None:
        super().__init__(cause)
        self.is_final = is_final


def poster(url: str) -> Send:
    """Returns a function that posts an alert as JSON. A redirect on the same host stays a POST."""
    import requests

    def post(alert: Mapping[str, Any]) -> None:
        address = url
        for _ in range(1 + MOST_REDIRECTS):
            try:
                with requests.post(
                    address, json=alert, timeout=TIMEOUT_S, allow_redirects=False, stream=True
                ) as reply:
                    status, moved = reply.status_code, reply.headers.get("Location", "")
                    address = urljoin(address, moved)
                    before, after = urlsplit(url), urlsplit(address)
            except (requests.RequestException, ValueError):
                raise NotDeliveredError("The webhook cannot be reached.") from None
            # 303 says that the message was taken, and points to a receipt.
            if status < 300 or status == 303:
                return
            if status not in (301, 302, 307, 308):
                cause = f"The webhook answers {status}."
                raise NotDeliveredError(cause, is_final=status in REFUSALS)
            if after.hostname != before.hostname or after.scheme not in (before.scheme, "https"):
                break
        raise NotDeliveredError("The webhook has moved. Put its new address in the site file.")

    return post


def notifier(name: str, url: str) -> Send:
    """Returns a function that sends an alert as plain text to an Apprise address."""
    import apprise

    logging.getLogger("apprise").disabled = True  # Its lines can hold addresses and tokens.
    asset = apprise.AppriseAsset(app_id="Headcount", async_mode=False, image_url_mask="")
    if not (service := apprise.Apprise(asset=asset)).add(url):
        raise HeadcountError(f"notify.{name}.url is no address that Apprise knows.")

    def notify(alert: Mapping[str, Any]) -> None:
        title = f"{alert['zone']}: {TITLES[alert['kind']] if alert['id'] else 'Test'}"
        ended = "" if alert["open"] else f" It ended at {alert['closed_at']}."
        if not service.notify(
            f"{alert['message']}. It began at {alert['opened_at']}.{ended}",
            title if alert["open"] else f"{title} (ended)",
            apprise.NotifyType.WARNING if alert["open"] else apprise.NotifyType.SUCCESS,
            body_format=apprise.NotifyFormat.TEXT,
        ):
            raise NotDeliveredError(f"{name} cannot be reached, or refuses its messages.")

    return notify


def senders_of(site: Site) -> dict[str, Send]:
    """Returns each receiver's function, by name. A wrong address raises an error."""
    senders = {name: notifier(name, to.url.get_secret_value()) for name, to in site.notify.items()}
    webhook = site.alerts.webhook
    return senders | ({WEBHOOK: poster(webhook.get_secret_value())} if webhook else {})


class Router:
    """Chooses who is told of an alert, by zone and kind.

    A repeat is held back until its limit has passed, and is dropped if it has ended by then.
    """

    def __init__(self) -> None:
        self._told_s: dict[tuple[str, AlertKey], float] = {}
        self._held: dict[tuple[str, int], Alert] = {}

    def messages(self, site: Site, alerts: Iterable[Alert], now_s: float) -> Iterator[Message]:
        """Yields the messages that are due, given the alerts that just opened or closed."""
        for alert in alerts:
            if site.alerts.webhook:
                yield Message.of(WEBHOOK, alert.fields())
            for name in (name for name, to in site.notify.items() if _is_for(to, alert)):
                if alert.closed_s is None:
                    self._held[name, alert.id] = alert
                elif not self._held.pop((name, alert.id), None) and alert.kind not in EVENTS:
                    yield Message.of(name, alert.fields())
        for (name, number), alert in list(self._held.items()):
            limit_s = site.notify[name].repeat_after_s if name in site.notify else 0
            since_s = now_s - self._told_s.get((name, alert.key), -math.inf)
            if since_s >= limit_s or KINDS[alert.kind].is_always_sent:
                self._told_s[name, alert.key] = now_s
                yield Message.of(name, self._held.pop((name, number)).fields())


def _is_for(to: Notify, alert: Alert) -> bool:
    return alert.zone in (to.zones or [alert.zone]) and alert.kind in (to.kinds or KINDS)


class Courier:
    """Sends one receiver's messages, oldest first, from its own thread. `done` follows each.

    Apprise does not tell a refusal from an outage. So a message that fails holds up only the later
    ones of its zone, kind and sensor, which must not arrive before it.
    """

    def __init__(self, send: Send, done: Callable[[Message], None]) -> None:
        self.send, self._done, self._waiting = send, done, deque[Message]()
        self._lock, self._news, self._is_closed = threading.Lock(), threading.Event(), False
        self.fault: str | None = None
        threading.Thread(target=self._run, daemon=True).start()

    def add(self, message: Message) -> None:
        """Queues a message."""
        with self._lock:
            self._waiting.append(message)
            if len(self._waiting) > MOST_WAITING:
                self._done(self._waiting.popleft())
        self._news.set()

    def close(self) -> None:
        """Ends its thread. What still waits stays in the database."""
        self._is_closed = True
        self._news.set()

    def _run(self) -> None:
        retry_s = FIRST_RETRY_S
        while not self._is_closed:
            if self._sends_all():
                retry_s = FIRST_RETRY_S
                self._news.wait()
            elif not self._news.wait(retry_s):
                retry_s = min(3 * retry_s, LONGEST_RETRY_S)
            self._news.clear()

    def _sends_all(self) -> bool:
        """Tries the waiting messages once, and tells whether none of them is left."""
        with self._lock:
            waiting, held_up = list(self._waiting), set[AlertKey]()
        for message in waiting:
            key = itemgetter("zone", "kind", "sensor")(message.alert)
            if self._is_closed or key in held_up:
                continue
            if self._is_done_with(message):
                with self._lock, suppress(ValueError):  # It may just have been dropped as too old.
                    self._waiting.remove(message)
                self._done(message)
            else:
                held_up.add(key)
        return not held_up

    def _is_done_with(self, message: Message) -> bool:
        try:
            self.send(message.alert)
        except NotDeliveredError as error:
            if str(error) != self.fault:
                log.warning("%s", error)
            self.fault = str(error)
            return error.is_final
        self.fault = None
        return True
