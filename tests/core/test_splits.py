from pathlib import Path

import pytest

from headcount.core.labels import Label
from headcount.core.splits import joined, make_folds, strictest_split

SAMPLES = [
    Label(path=Path(name), count=count, start_s=4.0 * i, end_s=4.0 * i + 4, group=name, place=name)
    for name, count in [("a", 0), ("b", 0), ("c", 1), ("d", 1)]
    for i in range(10)
]


@pytest.mark.parametrize("split", ["group", "time", "random"])
@pytest.mark.parametrize("folds", [2, 5, None])
def test_every_sample_is_tested_once_and_never_trained_on(split, folds):
    made = make_folds(SAMPLES, split, folds)
    assert sorted(index for fold in made for index in fold.test) == list(range(40))
    assert not any(set(fold.test) & set(fold.training) for fold in made)


def test_a_group_stays_on_one_side_and_each_class_on_both():
    for fold in make_folds(SAMPLES, "group", 2):
        training, test = ([SAMPLES[index] for index in side] for side in fold)
        assert not {s.group for s in training} & {s.group for s in test}
        assert {s.count for s in training} == {s.count for s in test} == {0, 1}


def test_a_time_split_leaves_a_gap_on_both_sides():
    training, test = make_folds(SAMPLES[:10], "time", 5)[2]
    assert [(s.start_s, s.end_s) for s in joined([SAMPLES[i] for i in test])] == [(16, 24)]
    spans = joined([SAMPLES[i] for i in training])
    assert [(s.start_s, s.end_s) for s in spans] == [(0, 12), (28, 40)]


def test_a_class_with_one_group_forces_a_time_split():
    assert (strictest_split(SAMPLES), strictest_split(SAMPLES[:30])) == ("group", "time")
