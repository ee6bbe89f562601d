"""What held-out windows teach: the best setting, the ranges, and how far a room may drift."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from headcount.core.arrays import Arrays, Floats, Integers
from headcount.core.errors import HeadcountError
from headcount.core.progress import progress
from headcount.core.ranges import calibrated_tail
from headcount.core.records import Reading
from headcount.core.scores import Outcome, held_out_figures
from headcount.core.splits import Split, follows, make_folds, strictest_split
from headcount.wifi.learning.counter import Classes
from headcount.wifi.learning.examples import Example
from headcount.wifi.learning.learner import Learner
from headcount.wifi.learning.patterns import fit_patterns, nearest_pattern
from headcount.wifi.learning.teachers import FEWEST_ROWS, too_low
from headcount.wifi.windowing import WINDOW_S

FOLDS = 3
DRIFT_QUANTILE, DRIFT_MARGIN, LEAST_DRIFT_DISTANCE = 0.95, 1.3, 2.0


class HeldOut(NamedTuple):
    """One row per window, from a fit that never saw it. `beliefs` has a page per setting."""

    examples: list[Example]
    folds: Integers
    beliefs: Floats
    distances: Floats


def fit(learner: Learner, examples: Sequence[Example], kinds: int) -> Arrays:
    return fit_patterns(examples) | learner.fit(examples, kinds)


def calibrate(
    learner: Learner, whole: Sequence[Example], between: Sequence[Example], classes: Classes
) -> tuple[Arrays, dict[str, Any], set[str]]:
    """Arrays for the model, figures for its card, and the rows that look one person too low.

    `whole` windows follow one another. Each of `between` straddles two, and only trains.
    """
    split = strictest_split([example.label for example in whole])
    held = _hold_out(learner, whole, between, split, len(classes.counts))
    states = list(zip(classes.counts.tolist(), classes.activities, strict=True))
    right = np.array([[state == e.label.state for state in states] for e in held.examples])
    best = int(np.argmin(((1 - (held.beliefs * right).sum(axis=2)) ** 2).mean(axis=1)))
    beliefs = held.beliefs[best]
    truths = np.array([example.label.state[0] for example in held.examples])

    outcomes = []
    for fold in np.unique(held.folds):
        # A fold's ranges come from the other folds, or the coverage would be right by definition.
        others = held.folds != fold
        tail = calibrated_tail(beliefs[others], classes.counts, truths[others])
        for row in np.flatnonzero(~others):
            estimate = asdict(classes.estimate(beliefs[row], tail=tail))
            reading = Reading(source="", time_s=0, method="", **estimate)
            outcomes.append(Outcome(held.examples[row].label, reading))

    usual = np.quantile(np.append(held.distances[np.isfinite(held.distances)], 0), DRIFT_QUANTILE)
    numbers = learner.settings[best] | {
        "tail": calibrated_tail(beliefs, classes.counts, truths),
        "drift_distance": max(DRIFT_MARGIN * usual, LEAST_DRIFT_DISTANCE),
    }
    suspects = _too_low(learner, whole, classes, best)
    return _as_arrays(numbers), held_out_figures(outcomes, split), suspects


def _too_low(
    learner: Learner, whole: Sequence[Example], classes: Classes, setting: int
) -> set[str]:
    """A row can be judged only by a fit that saw none of it, and others of its count."""
    rows = Counter(kind for kind, _ in {(example.kind, example.label.place) for example in whole})
    if median(rows.values()) < FEWEST_ROWS:
        return set()
    by_row = [replace(e, label=replace(e.label, group=e.label.place)) for e in whole]
    held = _hold_out(learner, by_row, [], "group", len(classes.counts))
    return too_low(held.examples, held.beliefs[setting], classes.counts)


def _as_arrays(numbers: dict[str, float]) -> Arrays:
    return {name: np.array(value, float) for name, value in numbers.items()}


def _hold_out(
    learner: Learner,
    whole: Sequence[Example],
    between: Sequence[Example],
    split: Split,
    kinds: int,
) -> HeldOut:
    tested, folds, distances = [], [], []
    beliefs: list[list[Floats]] = [[] for _ in learner.settings]
    made = make_folds([example.label for example in whole], split, FOLDS)
    for number, fold in enumerate(progress(made, "Testing on held-out windows")):
        training = _with_those_between([whole[index] for index in fold.training], between)
        if len(training) <= len({example.kind for example in training}):
            continue
        arrays = fit(learner, training, kinds)
        test = []
        for example in (whole[index] for index in fold.test):
            match = nearest_pattern(arrays, example.clues.profile)
            test.append(replace(example, clues=example.clues.in_order(match.order)))
            distances.append(match.distance)
        for page, setting in zip(beliefs, learner.settings, strict=True):
            page += _follow(learner, arrays | _as_arrays(setting), test)
        tested += test
        folds += [number] * len(test)
    if len(set(folds)) < 2:
        raise HeadcountError(
            f"{whole[0].label.table} labels too little to test a model on. "
            "Label at least 20 s for each count; two minutes is better."
        )
    return HeldOut(tested, np.array(folds), np.array(beliefs), np.array(distances))


def _with_those_between(whole: list[Example], between: Sequence[Example]) -> list[Example]:
    def key(example: Example, shift_s: float = 0) -> tuple[object, ...]:
        return example.label.path, example.label.place, round(example.label.start_s + shift_s, 3)

    kept = set(map(key, whole))
    return whole + [e for e in between if {key(e, -WINDOW_S / 2), key(e, WINDOW_S / 2)} <= kept]


def _follow(learner: Learner, arrays: Arrays, examples: Sequence[Example]) -> list[Floats]:
    beliefs = []
    for index, example in enumerate(examples):
        if index == 0 or not follows(examples[index - 1].label, example.label):
            follower = learner.follower(arrays)
        beliefs.append(follower.belief(example.clues))
    return beliefs
