"""This module splits labelled samples into fixed folds, for `evaluate` and held-out figures."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from headcount.core.arrays import Booleans, Integers
from headcount.core.labels import Label

Split = Literal["group", "time", "random"]

# A time split trains on nothing this close to a test sample, since neighbours in time are alike.
GAP_S = 4.0


class Fold(NamedTuple):
    """Holds the indices of the samples to train on, and of those to test on."""

    training: Integers
    test: Integers


def make_folds(samples: Sequence[Label], split: Split, folds: int | None) -> list[Fold]:
    """Returns the folds of a split. With `folds` None, each group or sample is its own fold."""
    number = min(folds or len(samples), len(samples))
    fold_of = {"group": _by_group, "time": _by_time, "random": _at_random}[split](samples, number)
    made = []
    for fold in np.unique(fold_of):
        test = fold_of == fold
        barred = _near(samples, test) if split == "time" else test
        made.append(Fold(np.flatnonzero(~barred), np.flatnonzero(test)))
    return made


def strictest_split(samples: Sequence[Label]) -> Split:
    """Returns "group" if each class has several groups in each labels file, or else "time"."""
    classes = _members([(sample.table, sample.stratum) for sample in samples])
    several = all(len({samples[index].group for index in rows}) > 1 for rows in classes)
    return "group" if several else "time"


def joined(samples: Sequence[Label]) -> list[Label]:
    """Returns the samples with the neighbours from one row put back together as spans."""
    spans: list[Label] = []
    for sample in samples:
        if spans and follows(spans[-1], sample):
            spans[-1] = replace(spans[-1], end_s=sample.end_s)
        else:
            spans.append(sample)
    return spans


def follows(earlier: Label, later: Label) -> bool:
    """Tells whether `later` starts where `earlier` ends, and comes from the same row."""
    if earlier.end_s is None or (earlier.path, earlier.place) != (later.path, later.place):
        return False
    return math.isclose(earlier.end_s, later.start_s, abs_tol=1e-6)


def _members(keys: Sequence[Hashable]) -> list[list[int]]:
    """Returns the indices that share each key, in the order in which the keys first appear."""
    members = defaultdict(list)
    for index, key in enumerate(keys):
        members[key].append(index)
    return list(members.values())


def _by_group(samples: Sequence[Label], folds: int) -> Integers:
    """Returns each sample's fold, with every group kept whole in one fold."""
    # Dealing the groups in order of class spreads every class over the folds.
    groups = _members([sample.group for sample in samples])
    groups.sort(key=lambda rows: samples[rows[0]].stratum)
    fold_of = np.empty(len(samples), int)
    for turn, rows in enumerate(groups):
        fold_of[rows] = turn % folds
    return fold_of


def _by_time(samples: Sequence[Label], folds: int) -> Integers:
    """Returns each sample's fold, with each class in each file cut into consecutive blocks."""
    fold_of = np.empty(len(samples), int)
    for rows in _members([(sample.path, sample.stratum) for sample in samples]):
        rows.sort(key=lambda index: samples[index].start_s)
        fold_of[rows] = np.arange(len(rows)) * folds // len(rows)
    return fold_of


def _at_random(samples: Sequence[Label], folds: int) -> Integers:
    """Returns each sample's fold, from a shuffle with a fixed seed, stratified by class."""
    shuffled = np.random.default_rng(0).permutation(len(samples)).tolist()
    fold_of = np.empty(len(samples), int)
    fold_of[sorted(shuffled, key=lambda i: samples[i].stratum)] = np.arange(len(samples)) % folds
    return fold_of


def _near(samples: Sequence[Label], test: Booleans) -> Booleans:
    """Tells which samples are test samples, or within `GAP_S` of one in the same file."""
    starts_s = np.array([sample.start_s for sample in samples])
    ends_s = np.array([sample.end_s or sample.start_s for sample in samples])
    near = test.copy()
    reach_s = GAP_S - 1e-6
    for rows in map(np.array, _members([sample.path for sample in samples])):
        tested = rows[test[rows]]
        begun = np.searchsorted(np.sort(starts_s[tested]), ends_s[rows] + reach_s)
        over = np.searchsorted(np.sort(ends_s[tested]), starts_s[rows] - reach_s)
        near[rows] |= begun > over
    return near
