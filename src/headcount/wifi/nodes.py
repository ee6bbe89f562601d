"""One result for a room from several boards, each of which sees only its own part of it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from headcount.core.method import Processor
from headcount.core.results import Result
from headcount.wifi.selection import MOST_NODES
from headcount.wifi.windowing import Window


def heard_by(node: str, window: Window) -> Window:
    """Returns one board's part of a window, which is a gap if that board was silent."""
    return _by_node(window).get(node, _as_gap(window))


def _by_node(window: Window) -> dict[str | None, Window]:
    return {w.capture.transmitter: w for w in (window, *window.other_nodes) if w.capture}


def _as_gap(window: Window) -> Window:
    return replace(window, capture=None, other_nodes=())


class EachNode(Processor[Window]):
    """Runs a processor for each board, and gives the result of the one that sees most.

    Among boards that see someone, those that are `preferred` come first.
    """

    def __init__(
        self, new_processor: Callable[[], Processor[Window]], preferred: Collection[str] = ()
    ) -> None:
        self._new_processor, self._preferred = new_processor, preferred
        self._processors: dict[str | None, Processor[Window]] = {}
        self._unclaimed: Processor[Window] | None = new_processor()

    def update(self, window: Window) -> list[Result[Window]]:
        heard, gap = _by_node(window), _as_gap(window)
        for node in heard:
            self._claim(node)
        if self._unclaimed:
            return list(self._unclaimed.update(gap))
        best = max(self._results(heard, gap), key=self._rank, default=None)
        return (
            []
            if best is None
            else [best if best.sample is window else replace(best, sample=window)]
        )

    def _claim(self, node: str | None) -> None:
        """Gives a board a processor, and forgets the board that has been silent for longest."""
        known = self._processors.pop(node, None)
        self._processors[node] = known or self._unclaimed or self._new_processor()
        self._unclaimed = None
        if len(self._processors) > MOST_NODES:
            del self._processors[next(iter(self._processors))]

    def _results(self, heard: dict[str | None, Window], gap: Window) -> Iterator[Result[Window]]:
        for node, processor in self._processors.items():
            yield from processor.update(heard.get(node, gap))

    def _rank(self, result: Result[Window]) -> tuple[object, ...]:
        capture, measured = result.sample.capture, result.measurements
        return (
            bool(result.occupied),
            capture is not None,
            capture is not None and capture.transmitter in self._preferred,
            measured.get("motion") or 0,
            measured.get("breaths_per_min") is not None,
            result.occupied is not None,
            result.count or 0,
        )
