"""Of all that a radio hears, what a counter gets: one transmitter's data subcarriers."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from headcount.core.errors import UsageError
from headcount.core.model import Model
from headcount.core.sources import InMemory
from headcount.wifi.capture import UNKNOWN, Block, Capture, Run
from headcount.wifi.formats import canonical_address, checked_transmitter, format_of, stream

MOST_SUBCARRIERS, MOST_STREAMS = 64, 1000

log = logging.getLogger(__name__)


class Stream(NamedTuple):
    transmitter: str
    subcarriers: int


class StreamSelector(NamedTuple):
    """`transmitter` is a must. The others are what a model knows, and are taken if heard."""

    transmitter: str | None = None
    remembered: tuple[str, ...] = ()
    subcarriers: int | None = None

    @classmethod
    def of(cls, model: Model, transmitter: str | None = None) -> "StreamSelector":
        """Returns the selector for a model, with the transmitter that the user chose, if any."""
        shape, remembered = model.card.get("packet_shapes", [{}])[0], model.card.get("transmitters")
        # A model that a site taught under format version 1 may name its transmitter.
        chosen = transmitter or model.card.get("transmitter")
        return cls(chosen, tuple(remembered or ()), shape.get("subcarriers"))

    def best(self, heard: Counter[Stream]) -> Stream | None:
        must = self.transmitter and canonical_address(self.transmitter)
        return max(
            (feed for feed in heard if feed.transmitter == (must or feed.transmitter)),
            key=lambda f: (f.transmitter in self.remembered, f[1] == self.subcarriers, heard[f]),
            default=None,
        )


def of_file(path: Path, selector: StreamSelector, *, warn: bool = True) -> Iterator[Block]:
    heard: Counter[Stream] = Counter({Stream(UNKNOWN, 30): 0})
    if format_of(path).name != "intel5300":  # which has only ever one feed
        heard.clear()
        for block in stream(path, warn=False):
            _hear(heard, block)
    if selector.transmitter:
        checked_transmitter(selector.transmitter, Counter(feed.transmitter for feed in heard), path)
    chosen = selector.best(heard)
    assert chosen is not None
    if warn and (others := heard.total() - heard[chosen]):
        log.warning(
            "%s: counting from %s, and leaving out %d packet(s) of other transmitters or widths.",
            *(path, chosen.transmitter, others),
        )
    return (_only(block, chosen) for block in stream(path, warn=warn))


def of_recording(
    source: Path | InMemory, selector: StreamSelector, *, warn: bool = True
) -> Iterator[Block]:
    """Returns the selected packets of a file, or those of a `Capture` in memory."""
    if isinstance(source, Path):
        return of_file(source, selector, warn=warn)
    if not isinstance(capture := source.value, Capture):
        raise UsageError(f"The {source} gives pictures, and a WiFi model counts captures.")
    return iter([Block([Run(capture.time_s - capture.time_s[0], capture.csi)])])


class LiveSelection:
    """Keeps, of a live radio's packets, those of the best stream that has been heard so far."""

    def __init__(self, selector: StreamSelector) -> None:
        self._selector, self._heard = selector, Counter[Stream]()

    def of(self, block: Block) -> Block:
        _hear(self._heard, block)
        return _only(block, self._selector.best(self._heard))


def _hear(heard: Counter[Stream], block: Block) -> None:
    for run in block.captures:
        heard[_feed(run)] += len(run.time_s)
    if len(heard) > MOST_STREAMS:  # phones that pass by make up addresses without end
        for feed, _ in heard.most_common()[MOST_STREAMS // 2 :]:
            del heard[feed]


def _places(run: Run) -> np.ndarray | None:
    """Neighbouring subcarriers say nearly the same, so a wide channel is thinned."""
    return None if run.tones is None else run.tones[:: -(-len(run.tones) // MOST_SUBCARRIERS)]


def _feed(run: Run) -> Stream:
    places = _places(run)
    return Stream(run.transmitter, run.csi.shape[3] if places is None else len(places))


def _only(block: Block, chosen: Stream | None) -> Block:
    captures = [
        run
        if run.tones is None
        else Run(run.time_s, np.ascontiguousarray(run.csi[..., _places(run)]), run.transmitter)
        for run in block.captures
        if _feed(run) == chosen
    ]
    return block._replace(captures=captures, until_s=block.end_s)
