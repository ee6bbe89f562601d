"""A whole capture file, in memory."""

import logging
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from headcount.core.arrays import Complexes, Floats
from headcount.core.files import PathLike
from headcount.wifi.capture import Capture, in_order_of_time
from headcount.wifi.formats import CHUNK_BYTES, named, stream

LIMIT_MB = 1024
SPARE, MOST_AHEAD = 1.2, 64

log = logging.getLogger(__name__)


class _Pile:
    """Packets of one shape. Filling one large array is twice as quick as joining small ones."""

    def __init__(self) -> None:
        self._times_s: list[Floats] = []
        self._csi: Complexes = np.empty(0, np.complex64)
        self.packets = 0

    def add(self, run: Capture, *, runs_to_come: float) -> None:
        end = self.packets + len(run.csi)
        if end > len(self._csi):
            room = max(2 * self.packets, end + round(len(run.csi) * runs_to_come))
            before = self._csi[: self.packets].reshape(-1, *run.csi.shape[1:])
            self._csi = np.empty((room, *run.csi.shape[1:]), np.complex64)
            self._csi[: self.packets] = before
        self._csi[self.packets : end], self.packets = run.csi, end
        self._times_s.append(run.time_s)

    def capture(self) -> Capture:
        return in_order_of_time(np.concatenate(self._times_s), self._csi[: self.packets])


def read(path: PathLike, *, transmitter: str | None = None) -> Capture:
    """A whole capture file: the commonest packet shape of `transmitter`, or of the commonest one.

    >>> capture = read("office.dat")  # doctest: +SKIP
    >>> amplitude = abs(capture.csi[:, 0, 0])  # doctest: +SKIP
    """
    piles: dict[str, dict[tuple[int, ...], _Pile]] = defaultdict(lambda: defaultdict(_Pile))
    heard: Counter[str] = Counter()
    for number, block in enumerate(stream(Path(path), limit_mb=LIMIT_MB)):
        ahead = np.clip(SPARE * (Path(path).stat().st_size / CHUNK_BYTES - number), 0, MOST_AHEAD)
        for run in block.runs:
            piles[run.transmitter][run.csi.shape[1:]].add(run, runs_to_come=ahead)
            heard[run.transmitter] += len(run.time_s)
    chosen = heard.most_common(1)[0][0] if transmitter is None else named(transmitter, heard, path)
    _, pile = max(piles[chosen].items(), key=lambda item: (item[1].packets, item[0]))
    if others := heard.total() - pile.packets:
        log.warning("%s: left out %d packet(s) of another shape or transmitter.", path, others)
    return pile.capture()
