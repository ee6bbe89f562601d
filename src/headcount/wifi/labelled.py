"""Labelled spans of captures, checked and cut into windows."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from headcount.core.errors import HeadcountError
from headcount.core.labels import Label, by_file
from headcount.core.progress import progress
from headcount.wifi.formats.layouts import Layout
from headcount.wifi.selection import StreamSelector, of_recording
from headcount.wifi.survey import Survey, survey
from headcount.wifi.windowing import END_SLACK_S, WINDOW_S, Window, WindowCutter, no_clock


def checked(labels: Sequence[Label]) -> tuple[list[Label], dict[Path, Survey]]:
    """Returns the labels with known ends and no overlaps, and a survey of each of their files."""
    spans, surveys = [], {}
    for path, rows in progress(by_file(labels).items(), "Checking captures"):
        try:
            selector = _for_row(StreamSelector(), rows[0])
            found = surveys[path] = survey(of_recording(rows[0].source, selector, warn=False))
            if not found.last_s:
                raise no_clock(path)
        except HeadcountError as error:
            raise rows[0].error(str(error)) from error
        spans += _without_repeats([row.within(found.last_s + END_SLACK_S) for row in rows])
    return spans, surveys


def samples(spans: Sequence[Label], length_s: float = WINDOW_S) -> list[Label]:
    """Returns a label for each whole window of each span."""
    return [
        _part(span, span.start_s + index * length_s, length_s)
        for span in spans
        for index in range(int((_end_s(span) - span.start_s + 1e-6) // length_s))
    ]


def labelled_windows(
    spans: Sequence[Label],
    selector: StreamSelector | None = None,
    *,
    length_s: float = WINDOW_S,
    hop_s: float | None = None,
) -> Iterator[tuple[Label, Window]]:
    """Yields each window with a label that spans it, from one pass over each file."""
    for path, rows in progress(by_file(spans).items(), "Reading captures"):
        times = [(row.start_s, _end_s(row)) for row in rows]
        chosen = _for_row(selector or StreamSelector(), rows[0])
        cutter = WindowCutter(path, times, length_s=length_s, hop_s=hop_s)
        for index, window in cutter.cut(of_recording(rows[0].source, chosen)):
            yield _part(rows[index], window.start_s, length_s), window


def commonest_rate_hz(surveys: dict[Path, Survey]) -> float:
    """Returns the median file's packets a second, while it had a signal."""
    rates = sorted(s.packets / max(s.last_s - s.gaps_s, WINDOW_S / 2) for s in surveys.values())
    return round(rates[len(rates) // 2], 1)


def transmitters(surveys: dict[Path, Survey]) -> list[str]:
    """Returns the address of every transmitter in the files, in order."""
    return sorted({name for found in surveys.values() for name in found.transmitters})


def packet_shapes(surveys: dict[Path, Survey]) -> list[tuple[int, ...]]:
    """Returns each file's commonest (rx, tx, subcarriers) once, the commonest first."""
    return [shape for shape, _ in Counter(s.shape for s in surveys.values()).most_common()]


def _for_row(selector: StreamSelector, row: Label) -> StreamSelector:
    layout = Layout(rate_hz=row.rate_hz, array=row.array, axes=row.axes)
    return selector._replace(transmitter=row.transmitter, layout=layout)


def _part(span: Label, start_s: float, length_s: float) -> Label:
    return replace(span, start_s=start_s, end_s=start_s + length_s)


def _end_s(span: Label) -> float:
    return math.inf if span.end_s is None else span.end_s


def _without_repeats(rows: Sequence[Label]) -> list[Label]:
    """Returns one file's rows in order of time, with overlapping ones merged.

    No moment may count twice, or fall in two folds.
    """
    kept: list[Label] = []
    for row in sorted(rows, key=lambda row: (row.start_s, _end_s(row))):
        state = row.state
        if kept and row.start_s < _end_s(before := kept[-1]) - 1e-6:
            if state != before.state:
                raise row.error(f"its span overlaps {before.place}, which says something else.")
            kept[-1] = replace(before, end_s=max(_end_s(before), _end_s(row)))
        else:
            kept.append(row)
    return kept
