"""Live radios, through the same parsers as files."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from headcount.wifi.capture import Block
from headcount.wifi.formats import esp32, format_in
from headcount.wifi.formats.records import BaseParser
from headcount.wifi.live.listener import Listener
from headcount.wifi.live.radios import GRACE_S
from headcount.wifi.live.turns import turn
from headcount.wifi.windowing import WINDOW_S

__all__ = ["Listener", "live_blocks"]

log = logging.getLogger(__name__)


def live_blocks(
    listener: Listener, keep: Callable[[bytes], object] = len, *, window_s: float = WINDOW_S
) -> Iterator[Block]:
    """Blocks until it is closed. In a silence they are empty, and their time runs on.

    `keep` is given the bytes, from the first that hold a packet.
    """
    parser: BaseParser | None = None
    offset_s: float | None = None
    heard_s = until_s = 0.0
    heard_at_s, warned = time.monotonic(), False
    while not listener.closed.is_set():
        data, arrived_s = listener.take()
        if data and parser is None and (found := format_in(data)):
            parser = found.parser()
        block = Block([])
        if parser and data:
            keep(data)
            # Datagrams are whole, but a line may be split between two.
            with turn():
                block = parser.feed(data, whole=not isinstance(parser, esp32.Parser))
        elif parser:
            block = parser.finish()
        if block.skipped and not warned and offset_s is not None:
            log.warning("%s: skipping damaged packets. Check the baud rate.", listener.address)
            warned = True
        if block.runs:
            if offset_s is None:  # windows start at the first packet, as in a file
                offset_s = math.floor(until_s / window_s) * window_s
            heard_s, heard_at_s = offset_s + block.end_s, arrived_s
        runs = [replace(run, time_s=run.time_s + (offset_s or 0)) for run in block.runs]
        until_s = heard_s + max(arrived_s - heard_at_s - GRACE_S, 0)
        yield block._replace(runs=runs, until_s=until_s)
