"""Listening on an address."""

import ctypes
import logging
import platform
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from headcount.core.errors import HeadcountError, UsageError
from headcount.service.access import is_loopback
from headcount.service.api import make_app
from headcount.service.running import RunningSite

SHORTEST_TOKEN = 16
M_MMAP_THRESHOLD, LARGE_BYTES = -3, 2**20

log = logging.getLogger(__name__)


def listening(host: str, port: int, token: str | None) -> socket.socket:
    if not token and not is_loopback(host):
        raise UsageError(
            f"{host} can be reached from other machines, so it needs a token. "
            "Set HEADCOUNT_TOKEN to a long random text."
        )
    if token and len(token) < SHORTEST_TOKEN:
        log.warning("HEADCOUNT_TOKEN is easy to guess. Use %d characters or more.", SHORTEST_TOKEN)
    try:
        door = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise HeadcountError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    # Connections inherit it. Without it, each reply waits 40 ms for an acknowledgement.
    door.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return door


def serve(path: Path, door: socket.socket, token: str | None, ready: Callable[[], None]) -> None:
    """Until Ctrl-C or SIGTERM."""
    if platform.libc_ver()[0] == "glibc":
        # Left to itself, it keeps freed pictures in each thread's heap, which then creeps up.
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, LARGE_BYTES)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), RunningSite(path) as site:
        options = {"log_level": "warning", "access_log": False, "server_header": False}
        config = uvicorn.Config(make_app(site, token), timeout_graceful_shutdown=3, **options)  # type: ignore[arg-type]
        ready()
        uvicorn.Server(config).run([door])
