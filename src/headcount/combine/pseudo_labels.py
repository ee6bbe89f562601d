"""Joined."""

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
from headcount.wifi.method import WindowOptions
from headcount.wifi.room import METHOD
from headcount.wifi.windowing import WINDOW_S

MOST_PER_COUNT, MOST_PEOPLE = 600, 30
FEWEST_PER_COUNT, LATER_SHARE = 8, 0.3


class PseudoLabel(NamedTuple):
    """`time_s` is a Unix time."""

    time_s: float
    people: Count
    features: WindowFeatures


class Comparison(NamedTuple):
    """Mean absolute errors against the camera, on lessons later than any that either saw."""

    candidate: Model
    error: float
    current_error: float | None


def thinned(pseudo_labels: list[PseudoLabel]) -> list[PseudoLabel]:
    """Past its limit, a count loses every second one of its older half."""
    for count, number in Counter(lesson.people.count for lesson in pseudo_labels).items():
        if number > MOST_PER_COUNT:
            times_s = [each.time_s for each in pseudo_labels if each.people.count == count]
            dropped = set(times_s[: number // 2 : 2])
            pseudo_labels = [each for each in pseudo_labels if each.time_s not in dropped]
    return pseudo_labels


def compare_candidate(
    pseudo_labels: Sequence[PseudoLabel], current: Model | None, **card: Any
) -> Comparison | None:
    """None until two counts can be learnt, and two are seen after them."""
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
    np.savez(
        buffer := BytesIO(),
        format_version=1,
        people=np.array([(each.time_s, *each.people[:3]) for each in pseudo_labels]),
        features=np.array([each.features.values for each in pseudo_labels]),
        profiles=np.array([each.features.profile for each in pseudo_labels]),
    )
    return buffer.getvalue()


def from_bytes(content: bytes) -> list[PseudoLabel]:
    with np.load(BytesIO(content), allow_pickle=False) as stored:
        rows = zip(stored["seen"].tolist(), stored["features"], stored["profiles"], strict=True)
        return [
            PseudoLabel(s, Count(int(n), int(low), int(high)), WindowFeatures(*features))
            for (s, n, low, high), *features in rows
        ]


def _varies(pseudo_labels: Sequence[PseudoLabel]) -> bool:
    numbers = Counter(each.people.count for each in pseudo_labels)
    return sum(number >= FEWEST_PER_COUNT / 2 for number in numbers.values()) > 1


def _examples(pseudo_labels: Sequence[PseudoLabel]) -> list[Example]:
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
    counter = METHOD.start(model, WindowOptions())
    counts = (counter.count_from(each.features) or 0 for each in pseudo_labels)
    return fmean(
        abs(n - (each.people.count or 0)) for n, each in zip(counts, pseudo_labels, strict=True)
    )
