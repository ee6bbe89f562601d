"""A radio's windows with a camera's counts, kept in bounded space. They hold no picture."""

from collections import Counter
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from headcount.core.labels import Label
from headcount.core.model import Model
from headcount.core.records import Count
from headcount.wifi.learning.learner import Example, WindowFeatures
from headcount.wifi.room import METHOD
from headcount.wifi.windowing import WINDOW_S, Window

# At most this many windows are kept of each count: 40 minutes.
MOST_PER_COUNT = 600

# A camera's count above this teaches nothing, which bounds the number of classes.
MOST_PEOPLE = 30

# A count is learnt once it has this many windows, and is tested with half as many.
FEWEST_PER_COUNT = 8

# This share of the windows, the latest, tests a candidate and does not train it.
LATER_SHARE = 0.3


class PseudoLabel(NamedTuple):
    """One window's features, with the people whom a camera counted in it, at a Unix time."""

    time_s: float
    people: Count
    features: WindowFeatures


class Comparison(NamedTuple):
    """A new model, and its and the current one's mean absolute errors against the camera.

    Both are tested on windows that are later than any that either saw.
    """

    candidate: Model
    error: float
    current_error: float | None


def thinned(pseudo_labels: list[PseudoLabel]) -> list[PseudoLabel]:
    """Returns the labels.

    A count that is past its limit loses every second one of its older half.
    """
    for count, number in Counter(lesson.people.count for lesson in pseudo_labels).items():
        if number > MOST_PER_COUNT:
            times_s = [each.time_s for each in pseudo_labels if each.people.count == count]
            dropped = set(times_s[: number // 2 : 2])
            pseudo_labels = [each for each in pseudo_labels if each.time_s not in dropped]
    return pseudo_labels


def compare_candidate(
    pseudo_labels: Sequence[PseudoLabel], current: Model | None, **card: Any
) -> Comparison | None:
    """Fits a model to the earlier labels, and tests it and the current one on the later.

    Returns None until two counts can be learnt, and two are seen after them.
    """
    first_later = round(len(pseudo_labels) * (1 - LATER_SHARE))
    # What is tested must show more than one count, so it reaches back until it does.
    while first_later > 0 and not _varies(pseudo_labels[first_later:]):
        first_later -= 1
    earlier = pseudo_labels[: max(first_later - 1, 0)]
    taught_s = current.card.get("taught_until_s", 0) if current else 0
    later = [each for each in pseudo_labels[first_later:] if each.time_s > taught_s]
    numbers = Counter(each.people.count for each in earlier)
    earlier = [each for each in earlier if numbers[each.people.count] >= FEWEST_PER_COUNT]
    if not (_varies(earlier) and _varies(later)):
        return None
    candidate = METHOD.fitted(_examples(earlier), [], taught_until_s=earlier[-1].time_s, **card)
    return Comparison(
        candidate, _error(candidate, later), _error(current, later) if current else None
    )


def to_bytes(pseudo_labels: Sequence[PseudoLabel]) -> bytes:
    """Returns the labels as the content of an .npz file."""
    np.savez(
        buffer := BytesIO(),
        format_version=1,
        seen=np.array([(each.time_s, *each.people[:3]) for each in pseudo_labels]),
        features=np.array([each.features.values for each in pseudo_labels]),
        profiles=np.array([each.features.profile for each in pseudo_labels]),
    )
    return buffer.getvalue()


def from_bytes(content: bytes) -> list[PseudoLabel]:
    """Returns the labels that `to_bytes` stored."""
    with np.load(BytesIO(content), allow_pickle=False) as stored:
        rows = zip(stored["seen"].tolist(), stored["features"], stored["profiles"], strict=True)
        return [
            PseudoLabel(s, Count(int(n), int(low), int(high)), WindowFeatures(*features))
            for (s, n, low, high), *features in rows
        ]


def _varies(pseudo_labels: Sequence[PseudoLabel]) -> bool:
    """Tells whether two counts or more have enough windows to be tested."""
    numbers = Counter(each.people.count for each in pseudo_labels)
    return sum(number >= FEWEST_PER_COUNT / 2 for number in numbers.values()) > 1


def _examples(pseudo_labels: Sequence[PseudoLabel]) -> list[Example]:
    """Returns the labels as examples to train on. Each run of one count stands as one row."""
    examples, place = [], ""
    for index, (_, (count, low, high, _), features) in enumerate(pseudo_labels):
        if index == 0 or pseudo_labels[index - 1].people.count != count:
            place = f"Lesson {index + 1}"
        label = Label(
            path=Path(),
            count=count,
            start_s=index * WINDOW_S,
            end_s=(index + 1) * WINDOW_S,
            teacher_range=(low or 0, high or 0),
            place=place,
        )
        examples.append(Example(label, features))
    return examples


def _error(model: Model, pseudo_labels: Sequence[PseudoLabel]) -> float:
    """Returns a model's mean absolute error against the camera, over the labels in turn."""
    counter = METHOD.counter(model)
    counts = (
        counter.result_from(Window(0, None), each.features).count or 0 for each in pseudo_labels
    )
    return fmean(
        abs(n - (each.people.count or 0)) for n, each in zip(counts, pseudo_labels, strict=True)
    )
