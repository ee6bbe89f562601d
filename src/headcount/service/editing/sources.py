"""A source is tried before a sensor is given it: it shows a picture or packets, or says why not."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import takewhile
from pathlib import Path
from typing import Any

from headcount.camera.live import Camera
from headcount.core.errors import HeadcountError
from headcount.core.sources import Address, Input
from headcount.service.cameras import data_address, sketch
from headcount.service.feeds import Feeds
from headcount.service.setup import source_of
from headcount.wifi.capture import UNKNOWN, Block
from headcount.wifi.formats import stream
from headcount.wifi.live import Listener, live_blocks

# A camera gets this long for its first picture, and a radio is listened to for the second time.
PICTURE_WITHIN_S = 15.0
LISTEN_S = 4.0
POLL_S = 0.25


def tried(typed: str, folder: Path, feeds: Feeds) -> dict[str, Any]:
    """Returns what a source gives. One that a sensor has open is not opened again."""
    source, kind = source_of(typed, folder)
    if kind == "capture":
        return _packets(source, feeds)
    with ExitStack() as opened:
        camera = feeds.camera_at(source) or opened.enter_context(closing(Camera(source)))
        end_s = time.monotonic() + PICTURE_WITHIN_S
        while not (frame := camera.newest(wait_s=POLL_S)):
            if camera.fault or time.monotonic() > end_s:
                raise HeadcountError(
                    f"It gives no picture: {camera.fault or 'it does not answer'}."
                )
    return {"kind": "camera", "size": frame.size, "picture": data_address(sketch(frame, None))}


def _packets(source: Input, feeds: Feeds) -> dict[str, Any]:
    if not isinstance(source, Address):
        return _rates([next(block for block in stream(source) if block.captures)], None)
    if feed := feeds.radios.get(source):
        with feed.tapped() as blocks:
            time.sleep(LISTEN_S)
        return _rates(blocks, feed.fault)
    with closing(Listener(source)) as listener:
        blocks = [] if listener.fault else [*_for_a_while(live_blocks(listener))]
        return _rates(blocks, listener.fault)


def _for_a_while(blocks: Iterator[Block]) -> Iterator[Block]:
    end_s = time.monotonic() + LISTEN_S
    yield next(blocks)
    yield from takewhile(lambda _: time.monotonic() < end_s, blocks)


def _rates(blocks: Iterable[Block], fault: str | None) -> dict[str, Any]:
    """Returns the packets a second of each transmitter, the busiest first."""
    if not (captures := [capture for block in blocks for capture in block.captures]):
        cause = fault or "check the sender, and the port or baud rate"
        raise HeadcountError(f"No packet came: {cause}.")
    heard = Counter[str]()
    for capture in captures:
        heard[capture.transmitter or UNKNOWN] += len(capture.time_s)
    length_s = max(c.time_s[-1] for c in captures) - min(c.time_s[0] for c in captures)
    rates = {name: round(packets / max(length_s, 1)) for name, packets in heard.most_common()}
    return {"kind": "radio", "packets_per_s": rates}
