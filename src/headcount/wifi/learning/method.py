"""A whole method, made from a `Learner`: its training, its checks and its processor."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from headcount.core.errors import HeadcountError
from headcount.core.labels import MODEL_LABELLED, Label
from headcount.core.method import Quantity, needs_training
from headcount.core.model import Model, arrays_of, check_shapes, new_model
from headcount.wifi import labelled
from headcount.wifi.learning.calibration import calibrate, fit, teacher_margins
from headcount.wifi.learning.counter import Classes, LearntCounter, WindowCounter, features_of
from headcount.wifi.learning.learner import Example, Learner
from headcount.wifi.learning.patterns import check_patterns
from headcount.wifi.method import WindowMethod, WindowOptions
from headcount.wifi.nodes import EachNode
from headcount.wifi.windowing import FEWEST_PACKETS, WINDOW_S

# The most pairs of count and activity that a model may have, which bounds the cost of a fit.
MOST_CLASSES = 500

# A room's pattern has 10 terms, and the last band of a link's eigenvalues starts at the 11th.
FEWEST_SUBCARRIERS = 11

log = logging.getLogger(__name__)


class LearntMethod(WindowMethod[WindowOptions]):
    """A method that learns a room's counts and activities from labelled windows."""

    gives = frozenset({Quantity.COUNT, Quantity.ACTIVITY})
    hears_all_nodes = True

    def __init__(self, name: str, learner: Learner) -> None:
        self.name, self.learner = name, learner

    def default_model(self) -> Model:
        raise needs_training(self.name)

    def start(self, model: Model, options: WindowOptions) -> EachNode:
        return EachNode(partial(self.counter, model), model.card.get("transmitters", ()))

    def counter(self, model: Model) -> LearntCounter:
        """Returns a new processor for one board."""
        return WindowCounter(self.learner, model)

    def train(self, labels: Sequence[Label]) -> Model:
        return self.train_on(labels, _check_classes)

    def train_on(
        self, labels: Sequence[Label], check: Callable[[Sequence[Label]], object]
    ) -> Model:
        """Returns a model fitted to labelled captures, whose spans `check` may refuse."""
        spans, surveys = labelled.checked(labels)
        check(spans)
        _check_one_radio(labels[0].table, shapes := labelled.packet_shapes(surveys))
        rate_hz = labelled.commonest_rate_hz(surveys)
        return self.fitted(
            *self._examples(spans, rate_hz),
            files=sorted(path.name for path in surveys),
            shapes=shapes,
            simulated=any(found.simulated for found in surveys.values()),
            rate_hz=rate_hz,
            transmitters=labelled.transmitters(surveys),
        )

    def fitted(
        self,
        disjoint: Sequence[Example],
        overlapping: Sequence[Example],
        *,
        files: Sequence[str],
        shapes: Sequence[Sequence[int]],
        **card: Any,
    ) -> Model:
        """Returns a model fitted to examples, and calibrated on those that it held out.

        A class is one state in one labels file, so that each room keeps its own.
        """
        class_keys = sorted({(example.label.state, example.label.table) for example in disjoint})
        disjoint, overlapping = _numbered(disjoint, class_keys), _numbered(overlapping, class_keys)
        states, labels = [state for state, _ in class_keys], [example.label for example in disjoint]
        classes = Classes(np.array([count for count, _ in states]), [a for _, a in states])
        calibration, held_out, doubted = calibrate(self.learner, disjoint, overlapping, classes)
        # The figures and ranges are against the labels as given. Only the last fit doubts them.
        too_low = _left_out(doubted, labels)
        trusted = [
            example for example in (*disjoint, *overlapping) if example.label.place not in too_low
        ]
        arrays = (
            fit(self.learner, trusted, len(class_keys)) | calibration | {"counts": classes.counts}
        )
        if any(label.teacher_range for label in labels):
            arrays["teacher_margins"] = teacher_margins(labels, classes.counts)
            held_out["against"] = f"{MODEL_LABELLED} counts, not the truth"
        if all(label.count is None for label in labels):
            card["activities_only"] = True
        return new_model(
            self.name,
            arrays,
            data={"files": files, "seconds": len(disjoint) * WINDOW_S},
            packet_shapes=[dict(zip(("rx", "tx", "subcarriers"), s, strict=True)) for s in shapes],
            classes=states,
            held_out=held_out,
            **card,
        )

    def check(self, model: Model) -> None:
        arrays, card = arrays_of(model), model.card
        class_count = len([str(activity) for _, activity in card["classes"]])
        shapes = {"counts": "classes", "tail": "", "drift_distance": ""}
        check_shapes(
            arrays, shapes | dict.fromkeys(self.learner.settings[0], ""), classes=class_count
        )
        if "teacher_margins" in arrays:
            check_shapes(arrays, {"teacher_margins": "classes sides"}, classes=class_count, sides=2)
        check_patterns(arrays)
        self.learner.check(arrays, class_count)
        facts: list[Any] = [card["rate_hz"], card["packet_shapes"][0]["subcarriers"], class_count]
        if min(facts) <= 0 or card["simulated"] not in (True, False):
            raise ValueError("its card is wrong")

    def _examples(
        self, spans: Sequence[Label], rate_hz: float
    ) -> tuple[list[Example], list[Example]]:
        """Returns the windows that follow one another, and those halfway between them."""
        starts_s = defaultdict(set)
        for sample in labelled.samples(spans):
            starts_s[sample.path].add(round(sample.start_s, 3))
        disjoint: list[Example] = []
        overlapping: list[Example] = []
        for label, window in labelled.labelled_windows(spans, hop_s=WINDOW_S / 2):
            if window.usable:
                features = features_of(self.learner, window, rate_hz)
                example = Example(label, features)
                is_disjoint = round(label.start_s, 3) in starts_s[label.path]
                (disjoint if is_disjoint else overlapping).append(example)
        _check_every_class_is_seen(spans, disjoint)
        return disjoint, overlapping


def _left_out(doubted: Mapping[str, int], labels: Sequence[Label]) -> set[str]:
    """Warns of the doubted rows, and returns those in which a camera seems to have missed one."""
    missed = {row.place for row in labels if row.teacher_range and doubted.get(row.place) == 1}
    for place, step in sorted(doubted.items()):
        fate = "is left out" if place in missed else "is kept, but check it"
        way = "more" if step > 0 else "fewer"
        log.warning("%s %s: it looks like one person %s than it says.", place, fate, way)
    return missed


def _numbered(
    found: Sequence[Example], class_keys: list[tuple[tuple[int, str], str]]
) -> list[Example]:
    """Returns the examples with their classes, sorted so that the order of rows changes nothing."""
    numbered = [
        replace(e, class_index=class_keys.index((e.label.state, e.label.table))) for e in found
    ]
    return sorted(numbered, key=lambda e: (e.class_index, e.label.path, e.label.start_s))


def _check_classes(spans: Sequence[Label]) -> None:
    """Raises an error unless the labels have from 2 to `MOST_CLASSES` classes of one kind."""
    uncounted = [span for span in spans if span.count is None]
    if 0 < len(uncounted) < len(spans):
        raise uncounted[0].error(
            "it has no count, though other rows have. Give every row a count, or none."
        )
    class_keys = {(span.state, span.table) for span in spans}
    if len({state for state, _ in class_keys}) < 2:
        raise HeadcountError(
            f"{spans[0].table} has only one count and activity, so there is nothing to tell "
            "apart. Add recordings of other counts, the empty room among them, or start from "
            "the shipped model with: --adapt wifi"
        )
    if len(class_keys) > MOST_CLASSES:
        raise HeadcountError(
            f"{spans[0].table} has {len(class_keys)} pairs of count and activity, past the limit "
            f"of {MOST_CLASSES}. Use fewer activities."
        )


def _check_every_class_is_seen(spans: Sequence[Label], found: Sequence[Example]) -> None:
    """Raises an error for a class with no usable window, and warns of such a row."""
    seen = {(example.label.state, example.label.table) for example in found}
    used = {example.label.place for example in found}
    cause = f"it has no window of {WINDOW_S:g} s with {FEWEST_PACKETS} packets or more."
    for span in spans:
        if (span.state, span.table) not in seen:
            raise span.error(f"{cause} Label a longer span, or record at a higher rate.")
    for place in dict.fromkeys(span.place for span in spans if span.place not in used):
        log.warning("%s is left out: %s", place, cause)


def _check_one_radio(table: str, shapes: Sequence[tuple[int, ...]]) -> None:
    """Raises an error unless all captures have the same subcarriers, and enough of them."""
    if (fewest := min(shape[2] for shape in shapes)) < FEWEST_SUBCARRIERS:
        raise HeadcountError(
            f"{table} has a capture of {fewest} subcarriers, and a room is learnt from "
            f"{FEWEST_SUBCARRIERS} or more. Give csi[packet, rx, tx, subcarrier], in that order."
        )
    if len(widths := sorted({str(shape[2]) for shape in shapes})) > 1:
        raise HeadcountError(
            f"{table} mixes captures of {' and '.join(widths)} usable subcarriers. "
            "Train a model for each kind of radio and channel width."
        )
