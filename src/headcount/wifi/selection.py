"""The choice, from all that a radio hears, of one transmitter's data subcarriers for a method."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Integers
from headcount.core.errors import UsageError
from headcount.core.model import Model
from headcount.core.sources import InMemory
from headcount.wifi.capture import NODE, UNKNOWN, Block, Capture, blocks_of, canonical_address
from headcount.wifi.formats import checked_transmitter, format_of, stream
from headcount.wifi.formats.layouts import Layout

# A wider channel is thinned to this many, because neighbouring subcarriers say nearly the same.
MOST_SUBCARRIERS = 64

# The most streams that are remembered. Phones that pass by make up addresses without end.
MOST_STREAMS = 1000

# A sensor hears at most this many boards, which bounds its cost.
MOST_NODES = 16

# Packets that are left out are mentioned once they make up this share of a capture.
NOTABLE_SHARE = 0.02

log = logging.getLogger(__name__)


class Stream(NamedTuple):
    """The packets of one transmitter that give a method the same number of subcarriers."""

    transmitter: str
    subcarriers: int


class StreamSelector(NamedTuple):
    """The rule that picks one stream or, with `all_nodes`, one for each board.

    It must be of `transmitter`, if that is given. `remembered` transmitters and `subcarriers` are
    what a model was trained on, and are preferred if they are heard. `layout` is for a file of
    arrays.
    """

    transmitter: str | None = None
    remembered: tuple[str, ...] = ()
    subcarriers: int | None = None
    all_nodes: bool = False
    layout: Layout | None = None

    @classmethod
    def of(
        cls,
        model: Model,
        transmitter: str | None = None,
        *,
        all_nodes: bool = False,
        layout: Layout | None = None,
    ) -> "StreamSelector":
        """Returns the selector for a model, with the transmitter that the user chose, if any."""
        shape, remembered = model.card.get("packet_shapes", [{}])[0], model.card.get("transmitters")
        # A model that a site taught under format version 1 may name its transmitter.
        chosen = transmitter or model.card.get("transmitter")
        return cls(chosen, tuple(remembered or ()), shape.get("subcarriers"), all_nodes, layout)

    def best(self, heard: Counter[Stream]) -> Stream | None:
        """Returns the preferred stream with the most packets, or None if none is allowed."""
        must = self.transmitter and canonical_address(self.transmitter)
        return max(
            (each for each in heard if each.transmitter == (must or each.transmitter)),
            key=lambda f: (f.transmitter in self.remembered, f[1] == self.subcarriers, heard[f]),
            default=None,
        )

    def chosen(self, heard: Counter[Stream]) -> list[Stream]:
        """Returns the best stream, and then that of each other board that a method can use."""
        if (best := self.best(heard)) is None:
            return []
        by_node = {best.transmitter: best}
        if self.all_nodes and not self.transmitter and best.transmitter.startswith(NODE):
            for each, _ in heard.most_common():
                if self.subcarriers in (None, each.subcarriers):
                    by_node.setdefault(each.transmitter, each)
        return [*by_node.values()][:MOST_NODES]


def of_file(path: Path, selector: StreamSelector, *, warn: bool = True) -> Iterator[Block]:
    """Returns a file's blocks, with only the data subcarriers of its best stream."""
    heard: Counter[Stream] = Counter({Stream(UNKNOWN, 30): 0})
    if format_of(path).name != "intel5300":  # which has only ever one stream
        heard = _streams_in(stream(path, layout=selector.layout, warn=False))
    chosen = _chosen(heard, selector, path, warn=warn)
    return (_only(block, chosen) for block in stream(path, layout=selector.layout, warn=warn))


def of_recording(
    source: Path | InMemory, selector: StreamSelector, *, warn: bool = True
) -> Iterator[Block]:
    """Returns the selected packets of a file, or those of a `Capture` in memory."""
    if isinstance(source, Path):
        return of_file(source, selector, warn=warn)
    chosen = _chosen(_streams_in(blocks_in_memory(source)), selector, f"The {source}", warn=warn)
    return (_only(block, chosen) for block in blocks_in_memory(source))


def blocks_in_memory(source: InMemory) -> Iterator[Block]:
    """Returns every packet of a `Capture` in memory, in blocks."""
    if not isinstance(source.value, Capture):
        raise UsageError(f"The {source} gives pictures, and a WiFi model counts captures.")
    return blocks_of(source.value, f"The {source}")


class LiveSelection:
    """Keeps, of a live radio's packets, those of the best stream that has been heard so far."""

    def __init__(self, selector: StreamSelector) -> None:
        self._selector, self._heard = selector, Counter[Stream]()

    def of(self, block: Block) -> Block:
        """Returns the next block with only the data subcarriers of the best stream."""
        _tally(self._heard, block)
        return _only(block, self._selector.chosen(self._heard))


def _streams_in(blocks: Iterable[Block]) -> Counter[Stream]:
    """Returns the number of packets of each stream."""
    heard: Counter[Stream] = Counter()
    for block in blocks:
        _tally(heard, block)
    return heard


def _chosen(
    heard: Counter[Stream], selector: StreamSelector, source: object, *, warn: bool
) -> list[Stream]:
    """Returns the streams to count. A transmitter that the user chose must have been heard."""
    if selector.transmitter:
        checked_transmitter(selector.transmitter, Counter(s.transmitter for s in heard), source)
    chosen = selector.chosen(heard)
    others = heard.total() - sum(heard[each] for each in chosen)
    if warn and others > NOTABLE_SHARE * heard.total():
        log.warning(
            "%s: counting from %s, and leaving out %d packet(s) of other transmitters or widths.",
            *(source, ", ".join(each.transmitter for each in chosen), others),
        )
    return chosen


def _tally(heard: Counter[Stream], block: Block) -> None:
    """Adds a block's packets to the count of each stream, and forgets the rarest of too many."""
    for capture in block.captures:
        heard[_stream_of(capture)] += len(capture.time_s)
    if len(heard) > MOST_STREAMS:
        for rare, _ in heard.most_common()[MOST_STREAMS // 2 :]:
            del heard[rare]


def _counted_indices(capture: Capture) -> Integers | None:
    """Returns the positions on the last axis that a method gets, or None for all of them."""
    indices = capture.data_indices
    if indices is None:
        if capture.csi.shape[3] <= MOST_SUBCARRIERS:
            return None
        indices = np.arange(capture.csi.shape[3])
    return indices[:: math.ceil(len(indices) / MOST_SUBCARRIERS)]


def _stream_of(capture: Capture) -> Stream:
    indices = _counted_indices(capture)
    width = capture.csi.shape[3] if indices is None else len(indices)
    return Stream(capture.transmitter or UNKNOWN, width)


def _thinned(capture: Capture) -> Capture:
    """Returns a capture with only the subcarriers that a method gets."""
    if (indices := _counted_indices(capture)) is None:
        return capture
    return replace(
        capture,
        csi=np.ascontiguousarray(capture.csi[..., indices]),
        subcarriers=None if capture.subcarriers is None else capture.subcarriers[indices],
        data_indices=None,
    )


def _only(block: Block, chosen: list[Stream]) -> Block:
    """Returns a block with the chosen packets, whose clock has still run as far as before."""
    captures = [_thinned(each) for each in block.captures if _stream_of(each) in chosen]
    return block._replace(captures=captures, until_s=block.end_s)
