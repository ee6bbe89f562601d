"""This module opens the server's socket, and serves a site on it."""

import ctypes
import logging
import os
import platform
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from headcount.core.errors import HeadcountError, UsageError
from headcount.service.access import Tokens, is_loopback
from headcount.service.api import make_app
from headcount.service.running import RunningSite

TOKEN_VARIABLES = ("HEADCOUNT_TOKEN", "HEADCOUNT_ADMIN_TOKEN")
# A token of fewer characters still works, but gets a warning that it is easy to guess.
SHORTEST_TOKEN = 16
# The number of this parameter of mallopt, from glibc's malloc.h.
M_MMAP_THRESHOLD = -3
# A block this large, such as a picture, gets a mapping of its own, which is returned when freed.
LARGE_BYTES = 2**20

log = logging.getLogger(__name__)


def tokens_in_environment() -> Tokens:
    """Returns the tokens that are set."""
    return Tokens(*(os.environ.get(name, "").strip() or None for name in TOKEN_VARIABLES))


def listening_socket(host: str, port: int, tokens: Tokens) -> socket.socket:
    """Returns a listening TCP socket. Any host but loopback is refused without a token."""
    if not any(tokens) and not is_loopback(host):
        raise UsageError(
            f"{host} can be reached from other machines, so it needs a token. "
            "Set HEADCOUNT_TOKEN to a long random text."
        )
    for name, token in zip(TOKEN_VARIABLES, tokens, strict=True):
        if token and len(token) < SHORTEST_TOKEN:
            log.warning("%s is easy to guess. Use %d characters or more.", name, SHORTEST_TOKEN)
    try:
        server_socket = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise HeadcountError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    # Connections inherit it. Without it, each reply waits 40 ms for an acknowledgement.
    server_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server_socket


def serve(
    path: Path, server_socket: socket.socket, tokens: Tokens, ready: Callable[[], None]
) -> None:
    """Runs the site file at `path` until Ctrl-C or SIGTERM. Calls `ready` once it has started."""
    if platform.libc_ver()[0] == "glibc":
        # Left to itself, it keeps freed pictures in each thread's heap, which then creeps up.
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, LARGE_BYTES)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), RunningSite(path) as site:
        options = {"log_level": "warning", "access_log": False, "server_header": False}
        config = uvicorn.Config(make_app(site, tokens), timeout_graceful_shutdown=3, **options)  # type: ignore[arg-type]
        ready()
        uvicorn.Server(config).run([server_socket])
