"""This module decides who may ask what. Every request passes here, so no route can forget to."""

import hmac
import ipaddress
import re
import secrets
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headcount.service.logins import LOGIN_S, Logins

WEB = Path(__file__).with_name("web")
# These need no token: the health check, and what signing in and out uses.
OPEN_PATHS = {"/healthz", "/login", "/logout", "/static/style.css", "/static/login.js"}
# A person opens these, so without a login they show its form.
PAGES = {"/", "/docs", "/report"}
# These take a POST, but change nothing.
COUNTING_PATHS = re.compile(r"/api/v1/(sensors/.+/)?count", re.DOTALL)
# Under this, even reading needs the admin token.
SETUP_PATH = "/api/v1/setup"
COOKIE = "headcount"
# A client with this many different wrong tokens is refused, so that guessing is slow.
MOST_GUESSES = 10
# A wrong token counts against its client for this long, which the refusal calls a minute.
GUESS_MEMORY_S = 60
# Wrong tokens are remembered for this many clients, so that the memory they take is bounded.
MOST_CLIENTS = 10_000
# No route needs a longer query, so one is refused before it is parsed.
LONGEST_QUERY_BYTES = 2048
# Every response has these, so that a browser runs only our scripts, and shares or caches nothing.
HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:; "
    "style-src 'self' 'unsafe-inline'; "  # The charts write styles of their own.
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Tokens(NamedTuple):
    """The holder of the first may read, and that of the second may also change things."""

    reader: str | None = None
    admin: str | None = None


def is_loopback(host: str) -> bool:
    """Tells whether a host's name or address can be reached only from this machine."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def refusal(status: int, cause: str, **headers: str) -> Response:
    """Returns an error as JSON. An underscore in a header's name becomes a hyphen."""
    return JSONResponse(
        {"detail": cause}, status, {k.replace("_", "-"): v for k, v in headers.items()}
    )


def login_page(status: int, cause: str = "") -> Response:
    """Returns the login form. `cause` is one of our own sentences."""
    page = (WEB / "login.html").read_text("utf-8")
    return HTMLResponse(page.replace("<!-- cause -->", cause), status)


class Access:
    """Checks each request's host name, its origin, and its token or session cookie."""

    def __init__(self, tokens: Tokens, hosts: Callable[[], Sequence[str]], logins: Logins) -> None:
        self._tokens, self.needs_token, self._key = tokens, any(tokens), secrets.token_bytes(32)
        self._own_names = [socket.gethostname(), f"{socket.gethostname()}.local"] * any(tokens)
        self._hosts, self.logins = hosts, logins
        self._guesses: dict[str, dict[str, float]] = {}

    def refusal(self, request: HTTPConnection) -> Response | None:
        """Returns the response that refuses a request, or None if it may pass."""
        headers, path = request.headers, request.scope["path"]
        if len(request.scope["query_string"]) > LONGEST_QUERY_BYTES:
            return refusal(414, f"The query is past the limit of {LONGEST_QUERY_BYTES} bytes.")
        if path == "/healthz":
            return None
        if not self._is_own_host(headers.get("host", "")):
            return refusal(400, "This host name is not known. Add it to `hosts` in the site file.")
        foreign = headers.get("origin", "").partition("://")[2] != headers.get("host")
        cross_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if ("origin" in headers and foreign) or (cross_site and path != "/"):
            return refusal(403, "Requests from other sites are refused.")
        if not self.needs_token or path in OPEN_PATHS:
            return None
        role = self.role(request)
        if role == "admin" or (role and not _needs_admin(request)):
            return None
        if (token := _bearer(request)) is not None:
            if refused := self.check_token(request, token):
                return refused
            is_admin = self._matches(token, self._tokens.admin)
            if is_admin or not _needs_admin(request):
                return None
        elif role is None and path in PAGES:
            return login_page(401)
        elif role is None:
            cause = "Send the token as: Authorization: Bearer TOKEN"
            return refusal(401, cause, www_authenticate="Bearer")
        return refusal(403, "This needs the token that is set in HEADCOUNT_ADMIN_TOKEN.")

    def role(self, request: HTTPConnection) -> str | None:
        """Returns admin or reader for a request's login, or None. With no token, all are admins."""
        cookie = request.cookies.get(COOKIE, "")
        if not self.needs_token or self.logins.holds(cookie, self._tokens.admin):
            return "admin"
        return "reader" if self.logins.holds(cookie, self._tokens.reader) else None

    def check_token(self, request: HTTPConnection, given: bytes) -> Response | None:
        """Returns the refusal of a wrong token or of too many, or None if the token is right.

        One stale token, sent again and again, counts as one guess.
        """
        client, now_s = request.client.host if request.client else "", time.monotonic()
        guesses = {
            g: s for g, s in self._guesses.pop(client, {}).items() if now_s - s < GUESS_MEMORY_S
        }
        self._guesses[client] = guesses
        if len(self._guesses) > MOST_CLIENTS:
            del self._guesses[next(iter(self._guesses))]
        if len(guesses) >= MOST_GUESSES:
            return refusal(
                429, "Too many wrong tokens. Wait a minute.", retry_after=str(GUESS_MEMORY_S)
            )
        if any(self._matches(given, token) for token in self._tokens):
            return None
        guesses[self._signature(given)] = now_s
        return refusal(401, "The token is wrong.", www_authenticate="Bearer")

    def sign_in(self, request: HTTPConnection, response: Response, token: str) -> None:
        """Begins a login by a token that was checked, in place of the request's own."""
        self._end_login(request)
        cookie, secure = self.logins.begin(token), request.url.scheme == "https"
        response.set_cookie(
            COOKIE, cookie, LOGIN_S, secure=secure, httponly=True, samesite="strict"
        )

    def sign_out(self, request: HTTPConnection, response: Response) -> bool:
        """Ends a request's login, and tells whether it had one."""
        had_one = self.needs_token and self.role(request) is not None
        self._end_login(request)
        response.delete_cookie(COOKIE)
        return had_one

    def _end_login(self, request: HTTPConnection) -> None:
        for token in filter(None, self._tokens):
            self.logins.end(request.cookies.get(COOKIE, ""), token)

    def _matches(self, given: bytes, token: str | None) -> bool:
        expected = self._signature((token or "").encode())
        return bool(token) and hmac.compare_digest(self._signature(given), expected)

    def _signature(self, message: bytes) -> str:
        return hmac.new(self._key, message, "sha256").hexdigest()

    def _is_own_host(self, header: str) -> bool:
        """Tells whether a Host header names this server, which guards against DNS rebinding.

        A name that someone else controls could be pointed here. A bare address cannot.
        """
        with suppress(ValueError):
            name = urlsplit(f"//{header}").hostname or ""
            return (
                is_loopback(name)
                or name in map(str.lower, (*self._hosts(), *self._own_names))
                or bool(self.needs_token and ipaddress.ip_address(name))
            )
        return False


def _needs_admin(request: HTTPConnection) -> bool:
    method, path = request.scope.get("method"), request.scope["path"]
    reads = method in ("GET", "HEAD") or (method == "POST" and COUNTING_PATHS.fullmatch(path))
    return not reads or path.startswith(SETUP_PATH)


def _bearer(request: HTTPConnection) -> bytes | None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.strip().encode("latin-1") if scheme.lower() == "bearer" else None


class AccessMiddleware:
    """Puts every request through `Access`, and adds the security headers to every response."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {name.decode() for name, _ in message["headers"]}
                added = [(k.encode(), v.encode()) for k, v in HEADERS.items() if k not in own]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        refused = scope["type"] != "lifespan" and self._access.refusal(HTTPConnection(scope))
        await (refused or self._app)(scope, receive, with_headers)
