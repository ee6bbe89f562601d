"""A whole capture file, in memory."""

import logging
from collections import Counter, defaultdict
from pathlib import Path

from headcount.core.files import PathLike
from headcount.wifi.capture import Capture, commonest
from headcount.wifi.formats import named, stream

LIMIT_MB = 1024
CHUNK_BYTES = 2**26
"""Most files are one chunk, so their values are never copied."""

log = logging.getLogger(__name__)


def read(path: PathLike, *, transmitter: str | None = None) -> Capture:
    """Reads a whole capture file, and returns one transmitter's packets of the commonest shape.

    Args:
        path: The file, in any format that Headcount reads, of up to 1 GB.
        transmitter: The MAC address whose packets to take. By default it is the commonest.

    Example:
        >>> capture = headcount.wifi.read("day.dat")
        >>> abs(capture.csi[:, 0, 0]).shape[1]
        30
    """
    runs: dict[str, list[Capture]] = defaultdict(list)
    heard: Counter[str] = Counter()
    for block in stream(Path(path), limit_mb=LIMIT_MB, chunk_bytes=CHUNK_BYTES):
        for run in block.runs:
            runs[run.transmitter].append(Capture(run.time_s, run.csi))
            heard[run.transmitter] += len(run.time_s)
    chosen = heard.most_common(1)[0][0] if transmitter is None else named(transmitter, heard, path)
    capture = commonest(runs[chosen])
    assert capture is not None
    if others := heard.total() - len(capture.time_s):
        log.warning("%s: left out %d packet(s) of another shape or transmitter.", path, others)
    return capture
