"""What every method that takes windows of packets has in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.method import Method, Options, Processor
from headcount.core.model import Model
from headcount.core.scores import Outcome
from headcount.core.sources import Source
from headcount.wifi import labelled
from headcount.wifi.formats.layouts import Layout
from headcount.wifi.selection import StreamSelector
from headcount.wifi.sources import windows_of
from headcount.wifi.windowing import WINDOW_S, Window


@dataclass(frozen=True, kw_only=True)
class WindowOptions(Options):
    """The options of every method for radios. `transmitter` picks one sender's packets.

    The others say how to read a file of arrays, where that cannot be told.
    """

    transmitter: str | None = None
    rate_hz: float | None = None
    array: str | None = None
    axes: str | None = None

    @property
    def layout(self) -> Layout:
        return Layout(rate_hz=self.rate_hz, array=self.array, axes=self.axes)


WindowOptionsT = TypeVar("WindowOptionsT", bound=WindowOptions)


class WindowMethod(Method[Window, WindowOptionsT]):
    """A method that takes windows of `window_s`, one for each `hop_s`.

    With no `hop_s`, each window begins where the last one ended.
    """

    reads = ("capture",)
    options = WindowOptions  # type: ignore[assignment]
    window_s = WINDOW_S

    def read(
        self, source: Source, model: Model, options: WindowOptionsT, *, every_s: float
    ) -> Iterator[Window]:
        selector = StreamSelector.of(
            model, options.transmitter, all_nodes=self.hears_all_nodes, layout=options.layout
        )
        return windows_of(source, selector, length_s=self.window_s, hop_s=self.hop_s)

    def too_short(self, source: Source) -> HeadcountError:
        return HeadcountError(
            f"{source} is shorter than the {self.window_s:g} s that one count needs. "
            "Record for longer."
        )

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        return labelled.samples(labelled.checked(labels)[0], self.window_s)

    def score(
        self, labels: Sequence[Label], model: Model, options: WindowOptionsT
    ) -> Iterator[object]:
        """Yields an outcome for each labelled window. A processor starts anew for each span."""
        running: dict[tuple[Path, str], tuple[Processor[Window], float]] = {}
        for label, window in self.labelled_windows(labels, model, options):
            processor, due_s = running.get((label.path, label.place), (None, 0.0))
            if processor is None or abs(window.start_s - due_s) > 1e-6:
                processor = self.start(model, options)
            next_s = window.start_s + (self.hop_s or self.window_s)
            running[label.path, label.place] = processor, next_s
            for result in processor.update(window):
                reading = result.reading(str(label.path), self.name)
                yield Outcome(label, reading, silent=window.capture is None)

    def labelled_windows(
        self, labels: Sequence[Label], model: Model, options: WindowOptionsT
    ) -> Iterator[tuple[Label, Window]]:
        """Yields each whole window of each labelled span, with a label that spans it."""
        rows = [replace(row, transmitter=options.transmitter or row.transmitter) for row in labels]
        spans = labelled.checked(rows)[0]
        selector = StreamSelector.of(model, all_nodes=self.hears_all_nodes)
        return labelled.labelled_windows(spans, selector, length_s=self.window_s, hop_s=self.hop_s)
