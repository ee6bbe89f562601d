"""Labelled spans, cut into windows."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from headcount.core.arrays import Floats, Integers
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label, by_file
from headcount.core.progress import track
from headcount.wifi.selection import Wish, of_file
from headcount.wifi.survey import Survey, survey
from headcount.wifi.windows import END_SLACK_S, WINDOW_S, Window, cut_windows, no_clock


class Clues(NamedTuple):
    """What one window shows. `profile` has a row for each link, and `features` may have too."""

    features: Floats
    profile: Floats

    def in_order(self, links: Integers) -> "Clues":
        features = self.features[links] if self.features.ndim == 2 else self.features
        return Clues(features, self.profile[links])


@dataclass(frozen=True, eq=False)
class Example:
    """`label` spans the window. `kind` numbers its class: one state in one labels file."""

    label: Label
    clues: Clues
    kind: int = 0


def checked(labels: Sequence[Label]) -> tuple[list[Label], dict[Path, Survey]]:
    """The labels with known ends, and what each of their files holds."""
    spans, surveys = [], {}
    for path, rows in track(by_file(labels).items(), "Checking captures"):
        try:
            found = surveys[path] = survey(of_file(path, Wish(rows[0].transmitter), warn=False))
            if not found.last_s:
                raise no_clock(path)
        except HeadcountError as error:
            raise rows[0].error(str(error)) from error
        spans += _without_repeats([row.within(found.last_s + END_SLACK_S) for row in rows])
    return spans, surveys


def samples(spans: Sequence[Label]) -> list[Label]:
    """Each whole window of each span."""
    return [
        _part(span, span.start_s + index * WINDOW_S)
        for span in spans
        for index in range(int((_end_s(span) - span.start_s + 1e-6) // WINDOW_S))
    ]


def labelled_windows(
    spans: Sequence[Label], wish: Wish | None = None, *, hop_s: float = WINDOW_S
) -> Iterator[tuple[Label, Window]]:
    """Each window with a label that spans it, from one pass over each file."""
    for path, rows in track(by_file(spans).items(), "Reading captures"):
        times = [(row.start_s, _end_s(row)) for row in rows]
        blocks = of_file(path, (wish or Wish())._replace(transmitter=rows[0].transmitter))
        for index, window in cut_windows(blocks, path, times, hop_s=hop_s):
            yield _part(rows[index], window.start_s), window


def commonest_rate_hz(surveys: dict[Path, Survey]) -> float:
    """The median file's rate while it had a signal."""
    rates = sorted(s.packets / max(s.last_s - s.gaps_s, WINDOW_S / 2) for s in surveys.values())
    return round(rates[len(rates) // 2], 1)


def transmitters(surveys: dict[Path, Survey]) -> list[str]:
    return sorted({name for found in surveys.values() for name in found.transmitters})


def packet_shapes(surveys: dict[Path, Survey]) -> list[tuple[int, ...]]:
    return [shape for shape, _ in Counter(s.shape for s in surveys.values()).most_common()]


def _part(span: Label, start_s: float) -> Label:
    return replace(span, start_s=start_s, end_s=start_s + WINDOW_S)


def _end_s(span: Label) -> float:
    return math.inf if span.end_s is None else span.end_s


def _without_repeats(rows: Sequence[Label]) -> list[Label]:
    """One file's rows in order of time. No moment may count twice, or fall in two folds."""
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
