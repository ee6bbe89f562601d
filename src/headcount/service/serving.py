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

# These are the numbers of mallopt's parameters, from glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
# A freed block of up to this size, such as a 1080p frame, is kept for the next. Mapping each frame
# anew would take a fifth of a door camera's time.
REUSED_BYTES = 8 * 2**20
# The heap shrinks once this much is free at its top.
SPARE_BYTES = 32 * 2**20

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
    _keep_memory_flat()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), RunningSite(path) as site:
        options = {"log_level": "warning", "access_log": False, "server_header": False}
        config = uvicorn.Config(make_app(site, tokens), timeout_graceful_shutdown=3, **options)  # type: ignore[arg-type]
        ready()
        uvicorn.Server(config).run([server_socket])


def _keep_memory_flat() -> None:
    """Left to itself, glibc keeps freed pictures in a heap for each thread, and those creep up."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_MMAP_THRESHOLD, REUSED_BYTES)
        mallopt(M_TRIM_THRESHOLD, SPARE_BYTES)
