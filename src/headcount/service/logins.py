"""The dashboard's logins. Each lasts until its token changes, its user signs out, or 30 days."""

import hmac
import secrets
import time
from collections.abc import Mapping

LOGIN_S = 30 * 86_400

# Past this many logins the oldest ends, which bounds what is stored.
MOST_LOGINS = 1000


class Logins:
    """Keeps in `stored` when each login ends, under a digest of its cookie and its token.

    So a copy of the database signs nobody in, and tells nothing of a token.
    """

    def __init__(self, stored: Mapping[str, float] | None) -> None:
        self.stored = dict(stored or {})

    def begin(self, token: str) -> str:
        """Returns the cookie of a new login by this token."""
        cookie, now_s = secrets.token_urlsafe(32), time.time()
        running = [(digest, end_s) for digest, end_s in self.stored.items() if end_s > now_s]
        self.stored = dict(running[1 - MOST_LOGINS :]) | {_digest(cookie, token): now_s + LOGIN_S}
        return cookie

    def holds(self, cookie: str, token: str | None) -> bool:
        """Tells whether a cookie is that of a running login by this token."""
        return token is not None and self.stored.get(_digest(cookie, token), 0) > time.time()

    def end(self, cookie: str, token: str) -> None:
        """Ends a login, if there is one."""
        self.stored = {d: end_s for d, end_s in self.stored.items() if d != _digest(cookie, token)}


def _digest(cookie: str, token: str) -> str:
    return hmac.new(token.encode(), cookie.encode(), "sha256").hexdigest()
