"""Of all that a radio hears, what a counter gets: one transmitter's data subcarriers."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from headcount.core.model import Model
from headcount.wifi.capture import UNKNOWN, Block, Run
from headcount.wifi.formats import format_of, named, plain_address, stream

MOST_TONES, MOST_FEEDS = 64, 1000

log = logging.getLogger(__name__)


class Feed(NamedTuple):
    transmitter: str
    subcarriers: int


class Wish(NamedTuple):
    """`transmitter` is a must. The others are what a model knows, and are taken if heard."""

    transmitter: str | None = None
    remembered: tuple[str, ...] = ()
    subcarriers: int | None = None

    @classmethod
    def of(cls, model: Model) -> "Wish":
        shape, remembered = model.card.get("packet_shapes", [{}])[0], model.card.get("transmitters")
        return cls(model.card.get("transmitter"), tuple(remembered or ()), shape.get("subcarriers"))

    def best(self, heard: Counter[Feed]) -> Feed | None:
        must = self.transmitter and plain_address(self.transmitter)
        return max(
            (feed for feed in heard if feed.transmitter == (must or feed.transmitter)),
            key=lambda f: (f.transmitter in self.remembered, f[1] == self.subcarriers, heard[f]),
            default=None,
        )


def of_file(path: Path, wish: Wish, *, warn: bool = True) -> Iterator[Block]:
    heard: Counter[Feed] = Counter({Feed(UNKNOWN, 30): 0})
    if format_of(path).name != "intel5300":  # which has only ever one feed
        heard.clear()
        for block in stream(path, warn=False):
            _hear(heard, block)
    if wish.transmitter:
        named(wish.transmitter, Counter(feed.transmitter for feed in heard), path)
    chosen = wish.best(heard)
    assert chosen is not None
    if warn and (others := heard.total() - heard[chosen]):
        log.warning(
            "%s: counting from %s, and leaving out %d packet(s) of other transmitters or widths.",
            *(path, chosen.transmitter, others),
        )
    return (_only(block, chosen) for block in stream(path, warn=warn))


def of_live(blocks: Iterable[Block], wish: Wish) -> Iterator[Block]:
    """The best of what has been heard so far."""
    heard: Counter[Feed] = Counter()
    for block in blocks:
        _hear(heard, block)
        yield _only(block, wish.best(heard))


def _hear(heard: Counter[Feed], block: Block) -> None:
    for run in block.runs:
        heard[_feed(run)] += len(run.time_s)
    if len(heard) > MOST_FEEDS:  # phones that pass by make up addresses without end
        for feed, _ in heard.most_common()[MOST_FEEDS // 2 :]:
            del heard[feed]


def _places(run: Run) -> np.ndarray | None:
    """Neighbouring subcarriers say nearly the same, so a wide channel is thinned."""
    return None if run.tones is None else run.tones[:: -(-len(run.tones) // MOST_TONES)]


def _feed(run: Run) -> Feed:
    places = _places(run)
    return Feed(run.transmitter, run.csi.shape[3] if places is None else len(places))


def _only(block: Block, chosen: Feed | None) -> Block:
    runs = [
        run
        if run.tones is None
        else Run(run.time_s, np.ascontiguousarray(run.csi[..., _places(run)]), run.transmitter)
        for run in block.runs
        if _feed(run) == chosen
    ]
    return block._replace(runs=runs, until_s=block.end_s)
