"""A whole method, made from a learner."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.labels import Label
from headcount.core.method import Source
from headcount.core.model import Model, arrays_of, check_shapes, new_model
from headcount.core.readings import Reading
from headcount.core.scores import Outcome, evaluation
from headcount.wifi.formats import stream
from headcount.wifi.learning import examples
from headcount.wifi.learning.calibration import calibrate, fit
from headcount.wifi.learning.counter import Classes, Counter, clues_of
from headcount.wifi.learning.examples import Example
from headcount.wifi.learning.learner import Learner
from headcount.wifi.learning.patterns import check_patterns
from headcount.wifi.windows import FEWEST_PACKETS, WINDOW_S, cut_windows

MOST_CLASSES = 500

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WindowMethod:
    name: str
    learner: Learner

    evaluation = staticmethod(evaluation)

    def shipped(self) -> None:
        return None

    def train(self, labels: Sequence[Label]) -> Model:
        spans, surveys = examples.checked(labels)
        kinds = _kinds(spans)
        rate_hz = examples.commonest_rate_hz(surveys)
        whole, between = self._examples(spans, kinds, rate_hz)
        states = [state for state, _ in kinds]
        classes = Classes(np.array([count for count, _ in states]), [a for _, a in states])
        calibration, held_out = calibrate(self.learner, whole, between, classes)
        arrays = fit(self.learner, whole + between, len(kinds)) | calibration
        return new_model(
            self.name,
            arrays | {"counts": classes.counts},
            data={
                "files": sorted(path.name for path in surveys),
                "seconds": len(whole) * WINDOW_S,
            },
            simulated=any(found.simulated for found in surveys.values()),
            packet_shapes=[
                dict(zip(("rx", "tx", "subcarriers"), shape, strict=True))
                for shape in examples.packet_shapes(surveys)
            ],
            rate_hz=rate_hz,
            classes=states,
            held_out=held_out,
        )

    def check(self, model: Model) -> None:
        arrays, card = arrays_of(model), model.card
        kinds = len([str(activity) for _, activity in card["classes"]])
        shapes = {"counts": "classes", "tail": "", "drift_distance": ""}
        check_shapes(arrays, shapes | dict.fromkeys(self.learner.settings[0], ""), classes=kinds)
        check_patterns(arrays)
        self.learner.check(arrays, kinds)
        facts: list[Any] = [card["rate_hz"], card["packet_shapes"][0]["subcarriers"], kinds]
        if min(facts) <= 0 or card["simulated"] not in (True, False):
            raise ValueError("its card is wrong")

    def count(self, source: Source, model: Model, *, every_s: float) -> Iterator[Reading]:
        if not isinstance(source, Path):
            raise UsageError(f"An array is taken as a picture, and {self.name} counts captures.")
        counter, window = Counter(self.learner, model, str(source)), None
        for _, window in cut_windows(stream(source), source):
            yield counter.reading(window)
        if window is None:
            raise HeadcountError(
                f"{source} is shorter than the {WINDOW_S:g} s that one count needs. "
                "Record for longer."
            )

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        return examples.samples(examples.checked(labels)[0])

    def score(self, labels: Sequence[Label], model: Model) -> Iterator[Outcome]:
        running: dict[tuple[Path, str], tuple[Counter, float]] = {}
        for label, window in examples.labelled_windows(examples.checked(labels)[0]):
            counter, due_s = running.get((label.path, label.place), (None, 0.0))
            if counter is None or abs(window.start_s - due_s) > 1e-6:
                counter = Counter(self.learner, model, str(label.path))
            running[label.path, label.place] = counter, window.end_s
            yield Outcome(label, counter.reading(window), silent=window.capture is None)

    def _examples(
        self, spans: Sequence[Label], kinds: list[tuple[tuple[int, str], str]], rate_hz: float
    ) -> tuple[list[Example], list[Example]]:
        """The windows that follow one another, and those halfway between them."""
        starts_s = defaultdict(set)
        for sample in examples.samples(spans):
            starts_s[sample.path].add(round(sample.start_s, 3))
        whole: list[Example] = []
        between: list[Example] = []
        for label, window in examples.labelled_windows(spans, hop_s=WINDOW_S / 2):
            if window.usable:
                clues = clues_of(self.learner, window, rate_hz)
                example = Example(label, clues, kinds.index((label.state, label.table)))
                is_whole = round(label.start_s, 3) in starts_s[label.path]
                (whole if is_whole else between).append(example)
        _check_every_class_is_seen(spans, whole)
        # Rows in another order must give the same model.
        for found in (whole, between):
            found.sort(key=lambda e: (e.kind, e.label.path, e.label.start_s))
        return whole, between


def _kinds(spans: Sequence[Label]) -> list[tuple[tuple[int, str], str]]:
    """A class is one state in one labels file, so that each room keeps its own."""
    kinds = sorted({(span.state, span.table) for span in spans})
    if len({state for state, _ in kinds}) < 2:
        raise HeadcountError(
            f"{spans[0].table} has only one count and activity, so there is nothing to tell "
            "apart. Add recordings of other counts, the empty room among them."
        )
    if len(kinds) > MOST_CLASSES:
        raise HeadcountError(
            f"{spans[0].table} has {len(kinds)} pairs of count and activity, past the limit of "
            f"{MOST_CLASSES}. Use fewer activities."
        )
    return kinds


def _check_every_class_is_seen(spans: Sequence[Label], found: Sequence[Example]) -> None:
    seen = {(example.label.state, example.label.table) for example in found}
    used = {example.label.place for example in found}
    cause = f"it has no window of {WINDOW_S:g} s with {FEWEST_PACKETS} packets or more."
    for span in spans:
        if (span.state, span.table) not in seen:
            raise span.error(f"{cause} Label a longer span, or record at a higher rate.")
    for place in dict.fromkeys(span.place for span in spans if span.place not in used):
        log.warning("%s is left out: %s", place, cause)
