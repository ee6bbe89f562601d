"""What held-out windows decide: the setting, the ranges, the limit of drift, and bad labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from headcount.core.arrays import Arrays, Floats, Integers
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.progress import progress
from headcount.core.ranges import calibrated_tail
from headcount.core.records import Reading
from headcount.core.scores import Outcome, held_out_figures
from headcount.core.splits import Split, follows, make_folds, strictest_split
from headcount.wifi.learning.counter import PROVEN, Classes
from headcount.wifi.learning.learner import Example, Learner
from headcount.wifi.learning.patterns import fit_patterns, nearest_pattern
from headcount.wifi.windowing import WINDOW_S

# The number of folds into which training windows are split, to be held out in turn.
FOLDS = 3

# The limit of drift is set from this quantile of the held-out distances from the room's pattern.
DRIFT_QUANTILE = 0.95

# The limit is this multiple of that quantile.
DRIFT_MARGIN = 1.3

# The limit is never below this. A training window's distance is about 1, and a crowd in another
# room can come as near as 1.6.
LEAST_DRIFT_DISTANCE = 1.4

# What is unproven is used only if it cuts the held-out error to this share, and by this much.
MOST_ERROR_SHARE = 0.7
LEAST_GAIN = 0.005

SAME_RECORDINGS = (
    "other parts of the same recordings, by movement alone; "
    "record each count again on another day for a true figure"
)

# Labels are doubted only where a class has this many rows, so that two others can outvote one.
FEWEST_ROWS = 3

# A row is doubted if its held-out windows put more than this belief on one person more, or fewer.
LEAST_BELIEF = 0.5


class HeldOut(NamedTuple):
    """The results for each window, from a fit that never saw it.

    `beliefs` is (settings, windows, classes). `distances` are from the nearest pattern.
    """

    examples: list[Example]
    folds: Integers
    beliefs: Floats
    distances: Floats


def fit(learner: Learner, examples: Sequence[Example], class_count: int) -> Arrays:
    """Returns the arrays of the room's patterns and of the learner's classifier."""
    return fit_patterns(examples) | learner.fit(examples, class_count)


def calibrate(
    learner: Learner, disjoint: Sequence[Example], overlapping: Sequence[Example], classes: Classes
) -> tuple[Arrays, dict[str, Any], dict[str, int]]:
    """Returns arrays for the model, figures for its card, and the rows that look one person off.

    `disjoint` windows follow one another. Each of `overlapping` straddles two, and only trains. The
    setting is chosen by the squared error in its belief of the true class.
    """
    split = strictest_split([example.label for example in disjoint])
    held = _hold_out(learner, disjoint, overlapping, split, len(classes.counts))
    states = list(zip(classes.counts.tolist(), classes.activities, strict=True))
    right = np.array([[state == e.label.state for state in states] for e in held.examples])
    errors = ((1 - (held.beliefs * right).sum(axis=2)) ** 2).mean(axis=1)
    is_cautious = [learner.unproven.items() <= each.items() for each in learner.settings]
    best, cautious = int(errors.argmin()), int(np.where(is_cautious, errors, np.inf).argmin())
    if errors[best] > min(MOST_ERROR_SHARE * errors[cautious], errors[cautious] - LEAST_GAIN):
        best = cautious
    proven = cautious if split == "time" else best
    truths = np.array([example.label.state[0] for example in held.examples])
    figures = held_out_figures(_outcomes(held, proven, classes, truths), split)
    if split == "time" and learner.unproven:
        figures["against"] = SAME_RECORDINGS

    usual = np.quantile(np.append(held.distances[np.isfinite(held.distances)], 0), DRIFT_QUANTILE)
    numbers = learner.settings[best] | {
        "tail": calibrated_tail(held.beliefs[best], classes.counts, truths),
        "drift_distance": max(DRIFT_MARGIN * usual, LEAST_DRIFT_DISTANCE),
    }
    if proven != best:
        tail = calibrated_tail(held.beliefs[proven], classes.counts, truths)
        numbers |= {PROVEN + k: v for k, v in (learner.settings[proven] | {"tail": tail}).items()}
    return _as_arrays(numbers), figures, _doubted_rows(learner, disjoint, classes, best)


def _outcomes(held: HeldOut, setting: int, classes: Classes, truths: Integers) -> list[Outcome]:
    outcomes, beliefs = [], held.beliefs[setting]
    for fold in np.unique(held.folds):
        # A fold's ranges come from the other folds, or the coverage would be right by definition.
        others = held.folds != fold
        tail = calibrated_tail(beliefs[others], classes.counts, truths[others])
        for row in np.flatnonzero(~others):
            estimate = asdict(classes.estimate(beliefs[row], tail=tail))
            reading = Reading(source="", time_s=0, method="", **estimate)
            outcomes.append(Outcome(held.examples[row].label, reading))
    return outcomes


def _doubted_rows(
    learner: Learner, disjoint: Sequence[Example], classes: Classes, setting: int
) -> dict[str, int]:
    """Returns 1 for the place of each row that looks like one person more, and -1 for one fewer.

    A row can be judged only by a fit that saw none of it, and saw others of its count.
    """
    rows = Counter(
        class_index
        for class_index, _ in {(example.class_index, example.label.place) for example in disjoint}
    )
    if median(rows.values()) < FEWEST_ROWS:
        return {}
    by_row = [replace(e, label=replace(e.label, group=e.label.place)) for e in disjoint]
    held = _hold_out(learner, by_row, [], "group", len(classes.counts))
    return {
        place: step
        for step in (-1, 1)
        for place in _rows_off_by(step, held.examples, held.beliefs[setting], classes.counts)
    }


def _as_arrays(numbers: dict[str, float]) -> Arrays:
    return {name: np.array(value, float) for name, value in numbers.items()}


def _hold_out(
    learner: Learner,
    disjoint: Sequence[Example],
    overlapping: Sequence[Example],
    split: Split,
    class_count: int,
) -> HeldOut:
    """Fits a model to each fold's training windows, and returns its results on the others."""
    tested, folds, distances = [], [], []
    beliefs: list[list[Floats]] = [[] for _ in learner.settings]
    made = make_folds([example.label for example in disjoint], split, FOLDS)
    for number, fold in enumerate(progress(made, "Testing on held-out windows")):
        training = _with_overlapping([disjoint[index] for index in fold.training], overlapping)
        if len(training) <= len({example.class_index for example in training}):
            continue
        arrays = fit(learner, training, class_count)
        test = []
        for example in (disjoint[index] for index in fold.test):
            match = nearest_pattern(arrays, example.features.profile)
            test.append(replace(example, features=example.features.matched(*match)))
            distances.append(match.distance)
        for page, setting in zip(beliefs, learner.settings, strict=True):
            page += _filtered(learner, arrays | _as_arrays(setting), test)
        tested += test
        folds += [number] * len(test)
    if len(set(folds)) < 2:
        raise HeadcountError(
            f"{disjoint[0].label.table} labels too little to test a model on. "
            "Label at least 20 s for each count; two minutes is better."
        )
    return HeldOut(tested, np.array(folds), np.array(beliefs), np.array(distances))


def _with_overlapping(disjoint: list[Example], overlapping: Sequence[Example]) -> list[Example]:
    """Returns the disjoint windows, and each overlapping one that lies within two of them."""

    def key(example: Example, shift_s: float = 0) -> tuple[object, ...]:
        return example.label.path, example.label.place, round(example.label.start_s + shift_s, 3)

    kept = set(map(key, disjoint))
    return disjoint + [
        e for e in overlapping if {key(e, -WINDOW_S / 2), key(e, WINDOW_S / 2)} <= kept
    ]


def _filtered(learner: Learner, arrays: Arrays, examples: Sequence[Example]) -> list[Floats]:
    """Returns each example's belief.

    The filter starts anew wherever one does not follow the last.
    """
    beliefs = []
    for index, example in enumerate(examples):
        if index == 0 or not follows(examples[index - 1].label, example.label):
            count_filter = learner.count_filter(arrays)
        beliefs.append(count_filter.belief(example.features))
    return beliefs


def _rows_off_by(
    step: int, examples: Sequence[Example], beliefs: Floats, counts: Integers
) -> set[str]:
    """Returns the rows that look `step` people off, if enough others of their class do not."""
    rows, class_of = defaultdict(list), {}
    for example, belief in zip(examples, beliefs, strict=True):
        rows[example.label.place].append(belief[counts == example.label.state[0] + step].sum())
        class_of[example.label.place] = example.class_index
    suspects = {place for place, shares in rows.items() if np.mean(shares) > LEAST_BELIEF}
    sound = Counter(class_index for place, class_index in class_of.items() if place not in suspects)
    return {place for place in suspects if sound[class_of[place]] >= FEWEST_ROWS - 1}


def teacher_margins(labels: Sequence[Label], counts: Integers) -> Integers:
    """Returns how far below and above each class a camera's range usually ran, as (classes, 2)."""
    margins = defaultdict(list)
    for label in labels:
        if label.teacher_range:
            margins[label.count].append(np.abs(np.subtract(label.teacher_range, label.state[0])))
    usual = [np.median(margins[count] or [np.zeros(2)], axis=0) for count in counts]
    return np.ceil(usual).astype(int)
