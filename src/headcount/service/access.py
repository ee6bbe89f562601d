"""This module decides who may ask what. Every request passes here, so no route can forget to."""

import hmac
import ipaddress
import secrets
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headcount.service.pages import WEB

# These need no token: the health check, and what the login page itself uses.
OPEN_PATHS = {"/healthz", "/login", "/static/style.css"}
# These take a POST, but change nothing.
READING_ENDINGS = ("/login", "/count")
COOKIE = "headcount"
# A login lasts 30 days. A restart also ends it, since the key that signs it is made anew.
SESSION_S = 30 * 86_400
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


class Access:
    """Checks each request's host name, its origin, and its token or session cookie."""

    def __init__(self, tokens: Tokens, hosts: Sequence[str]) -> None:
        self._tokens, self.needs_token, self._key = tokens, any(tokens), secrets.token_bytes(32)
        own = [socket.gethostname(), f"{socket.gethostname()}.local"] * self.needs_token
        self._hosts = {name.lower() for name in (*hosts, *own)}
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
        changes = request.scope.get("method") not in ("GET", "HEAD")
        changes &= not path.endswith(READING_ENDINGS)
        if not self.needs_token or path in OPEN_PATHS:
            return None
        if self._is_signed_in(request) and not changes:
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            token = given.strip().encode("latin-1")
            refused = self.check_token(request, token)
            if changes and not refused and not self._matches(token, self._tokens.admin):
                return refusal(403, "This needs the token that is set in HEADCOUNT_ADMIN_TOKEN.")
            return refused
        if path == "/":
            return FileResponse(WEB / "login.html", 401)
        return refusal(
            401, "Send the token as: Authorization: Bearer TOKEN", www_authenticate="Bearer"
        )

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

    def sign_in(self, response: Response, *, secure: bool) -> None:
        """Sets a signed session cookie on a response. With `secure`, it travels only by HTTPS."""
        ends = str(int(time.time()) + SESSION_S)
        session = f"{ends}.{self._signature(f'session {ends}'.encode())}"
        response.set_cookie(
            COOKIE, session, SESSION_S, secure=secure, httponly=True, samesite="strict"
        )

    def _is_signed_in(self, request: HTTPConnection) -> bool:
        """Tells whether a request has a session cookie that is ours and has not expired."""
        ends, _, signature = request.cookies.get(COOKIE, "").partition(".")
        expected = self._signature(f"session {ends}".encode())
        return (
            hmac.compare_digest(signature.encode(), expected.encode()) and int(ends) > time.time()
        )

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
                or name in self._hosts
                or bool(self.needs_token and ipaddress.ip_address(name))
            )
        return False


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
