"""One reader per capture tool. A file's format comes from its content, never from its name."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from headcount.core.errors import HeadcountError
from headcount.core.files import PathLike, head_of, reading
from headcount.wifi.capture import Block, Capture, commonest
from headcount.wifi.formats import intel5300

WHOLE_FILE_LIMIT_MB = 1024

log = logging.getLogger(__name__)


class Format(NamedTuple):
    name: str
    recognises: Callable[[bytes], bool]
    blocks: Callable[[BinaryIO], Iterator[Block]]


FORMATS = [Format("intel5300", intel5300.recognises, intel5300.blocks)]


def read(path: PathLike) -> Capture:
    """A whole capture file, keeping the packets of its commonest shape.

    >>> capture = read("office.dat")  # doctest: +SKIP
    >>> amplitude = abs(capture.csi[:, 0, 0])  # doctest: +SKIP
    """
    blocks = stream(Path(path), limit_mb=WHOLE_FILE_LIMIT_MB)
    capture = commonest(capture for block in blocks for capture in block.captures)
    assert capture is not None
    return capture


def is_capture(head: bytes) -> bool:
    return any(candidate.recognises(head) for candidate in FORMATS)


def format_of(path: Path) -> Format:
    head = head_of(path)
    for candidate in FORMATS:
        if candidate.recognises(head):
            return candidate
    raise HeadcountError(
        f"{path} is not a WiFi capture in a format that Headcount reads. "
        "Give an Intel 5300 log, as the CSI Tool's log_to_file writes it."
    )


def stream(path: Path, *, limit_mb: int | None = None, warn: bool = True) -> Iterator[Block]:
    """A file's packets, in bounded memory. At its end, warns of anything that was skipped."""
    blocks = format_of(path).blocks
    skipped = clock_resets = 0
    any_packets = False
    with reading(path, limit_mb=limit_mb) as file:
        for block in blocks(file):
            skipped += block.skipped
            clock_resets += block.clock_resets
            any_packets |= bool(block.captures)
            yield block
    if not any_packets:
        raise HeadcountError(f"{path} is cut short: it has no whole packet. Record it again.")
    if warn and skipped:
        log.warning("%s: skipped %d cut or damaged record(s).", path, skipped)
    if warn and clock_resets:
        log.warning(
            "%s: its clock steps back %d time(s). Time carries on from the packet before.",
            *(path, clock_resets),
        )
