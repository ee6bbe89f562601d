"""One reader per capture tool. A file's format comes from its content, never from its name."""

import gzip
import logging
import math
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from headcount.core.arrays import Arrays
from headcount.core.errors import HeadcountError
from headcount.core.files import HEAD_BYTES, head_of, open_input
from headcount.wifi.capture import Block, blocks_of, canonical_address
from headcount.wifi.formats import (
    arrays,
    atheros,
    esp32,
    feitcsi,
    intel5300,
    nexmon,
    pcap,
    picoscenes,
    ruview,
)
from headcount.wifi.formats.base import (
    ARRAY_LIMIT_MB,
    ArrayFormat,
    BaseParser,
    Format,
    LiveDatagrams,
    LiveLines,
)
from headcount.wifi.formats.layouts import Layout, capture_in

# A file is streamed in chunks of this size, which bounds the memory that it takes.
CHUNK_BYTES = 2**20
GZIP_MAGIC = b"\x1f\x8b\x08"

log = logging.getLogger(__name__)

# The first that recognises a file reads it, so the surest signs come first. Nexmon takes any pcap
# file, so another format in pcap goes above it.
FORMATS: list[Format | ArrayFormat] = [
    *arrays.FORMATS,
    picoscenes.FORMAT,
    ruview.FORMAT,
    ruview.JSON_FORMAT,
    nexmon.PCAP_FORMAT,
    nexmon.PCAPNG_FORMAT,
    intel5300.FORMAT,
    esp32.TOOL_FORMAT,
    esp32.ESP_CSI_FORMAT,
    feitcsi.FORMAT,
    atheros.FORMAT,
    arrays.CSV_FORMAT,
]


def checked_transmitter(transmitter: str, heard: Counter[str], source: object) -> str:
    """Returns a typed address as the readers give it, or an error if it was not heard."""
    if (address := canonical_address(transmitter)) not in heard:
        others = ", ".join(name for name, _ in heard.most_common(8))
        raise HeadcountError(f"{source} has no packet from {address}. Choose one of: {others}.")
    return address


def format_in(head: bytes) -> Format | ArrayFormat | None:
    """Returns the format of a file that starts with these bytes, even if gzipped, or None."""
    if head.startswith(GZIP_MAGIC):
        with suppress(zlib.error):
            head = zlib.decompressobj(31).decompress(head, HEAD_BYTES)
    return next((candidate for candidate in FORMATS if candidate.recognises(head)), None)


def live_format_in(received: bytes) -> LiveDatagrams | LiveLines | None:
    """Returns how to store what a live radio sent, or None if no format recognises it."""
    declared = (each.live for each in FORMATS if isinstance(each, Format) and each.live)
    return next((live for live in declared if live.recognises(received)), None)


def is_capture(head: bytes) -> bool:
    """Tells whether a file that starts with these bytes is a capture."""
    return format_in(head) is not None


def is_of_arrays(head: bytes) -> bool:
    """Tells whether a file that starts with these bytes holds CSI as arrays."""
    return isinstance(format_in(head), ArrayFormat)


def format_of(path: Path) -> Format | ArrayFormat:
    """Returns a file's format, or raises an error that says what the file is instead."""
    if found := format_in(head := head_of(path)):
        return found
    if re.search(rb"\d\d:\d\d:\d\d\.\d+ .*IP ", head[:4096]):
        raise HeadcountError(
            f"{path} is tcpdump's text listing, not a capture. Record again with: tcpdump -w FILE"
        )
    titles = ", ".join(sorted({each.title for each in FORMATS}))
    raise HeadcountError(
        f"{path} is not a WiFi capture in a format that Headcount reads: {titles}."
    )


def stream(
    path: Path,
    *,
    layout: Layout | None = None,
    limit_mb: float = math.inf,
    chunk_bytes: int | None = None,
    warn: bool = True,
) -> Iterator[Block]:
    """Yields a file's packets, in bounded memory unless it holds arrays.

    At its end, warns of anything that was skipped.
    """
    if isinstance(found := format_of(path), ArrayFormat):
        yield from blocks_of(capture_in(_arrays(path, found), layout or Layout(), path), path)
        return
    skipped = clock_resets = 0
    any_packets = False
    for block in _blocks(path, found.parser(), limit_mb, chunk_bytes or CHUNK_BYTES):
        skipped += block.skipped
        clock_resets += block.clock_resets
        any_packets |= bool(block.captures)
        yield block
    if not any_packets:
        cause = "is cut short or damaged" if skipped else "has no CSI in it"
        raise HeadcountError(f"{path} {cause}: {found.without_csi}")
    if warn and skipped:
        log.warning("%s: skipped %d cut or damaged record(s).", path, skipped)
    if warn and clock_resets:
        log.warning(
            "%s: its clock steps back %d time(s). Time carries on from the packet before.",
            *(path, clock_resets),
        )


def _arrays(path: Path, found: ArrayFormat) -> Arrays:
    with open_input(path, limit_mb=ARRAY_LIMIT_MB) as file:
        content = file.read()
    try:
        if content.startswith(GZIP_MAGIC):
            unpacking = zlib.decompressobj(31)
            content = unpacking.decompress(content, ARRAY_LIMIT_MB * 2**20)
            if not unpacking.eof:
                raise ValueError(f"it is cut short, or past the limit of {ARRAY_LIMIT_MB:,} MB")
        return found.arrays(content)
    except Exception as error:  # Each library fails on a damaged file in ways of its own.
        raise HeadcountError(f"{path} cannot be read as {found.title}: {error}.") from error


def _blocks(path: Path, parser: BaseParser, limit_mb: float, chunk_bytes: int) -> Iterator[Block]:
    """Yields a block for each chunk of a file, which is unpacked if it is gzipped."""
    with open_input(path) as file:
        packed, size = file.read(3) == GZIP_MAGIC, path.stat().st_size
        chunk_bytes = min(chunk_bytes, max(size + 1, CHUNK_BYTES))
        file.seek(0)
        take, total = gzip.GzipFile(fileobj=file).read1 if packed else file.read, 0
        while True:
            chunk, cut = _filled(take, chunk_bytes)
            if max(total := total + len(chunk), size) > limit_mb * 2**20:
                raise HeadcountError(f"{path} is past the limit of {limit_mb:,} MB here.")
            if cut or len(chunk) < chunk_bytes:
                block = parser.finish(chunk)
                yield block._replace(skipped=block.skipped or int(cut))
                return
            yield parser.feed(chunk, complete=False)


def _filled(take: Callable[[int], bytes], missing: int) -> tuple[bytes, bool]:
    """Returns the next `missing` bytes or all that are left, and whether an archive was cut."""
    parts = []
    try:
        while missing and (part := take(missing)):
            parts.append(part)
            missing -= len(part)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return b"".join(parts), True
    return b"".join(parts), False


def started_s(path: Path) -> float | None:
    """Returns the Unix time of a capture's start, or None if it has only the radio's own clock."""
    if not (head := head_of(path)).startswith((*pcap.MAGICS, pcap.NG_MAGIC)):
        captures = (each for block in stream(path, warn=False) for each in block.captures)
        return next(captures).epoch_s
    ticks_us = pcap.Reader().datagrams(head, complete=True).ticks_us
    return float(ticks_us[0] / 1e6) if len(ticks_us) else None
