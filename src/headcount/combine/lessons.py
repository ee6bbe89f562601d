"""A radio's windows with a camera's counts, in bounded space. They hold no picture."""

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
from headcount.wifi.learning.examples import Clues, Example
from headcount.wifi.method import WindowOptions
from headcount.wifi.room import METHOD
from headcount.wifi.windowing import WINDOW_S

MOST_PER_COUNT, MOST_PEOPLE = 600, 30
FEWEST_PER_COUNT, LATER_SHARE = 8, 0.3


class Lesson(NamedTuple):
    """`time_s` is a Unix time."""

    time_s: float
    seen: Count
    clues: Clues


class Trial(NamedTuple):
    """Mean absolute errors against the camera, on lessons later than any that either saw."""

    candidate: Model
    error: float
    current_error: float | None


def thinned(lessons: list[Lesson]) -> list[Lesson]:
    """Past its limit, a count loses every second one of its older half."""
    for count, number in Counter(lesson.seen.count for lesson in lessons).items():
        if number > MOST_PER_COUNT:
            alike = [each.time_s for each in lessons if each.seen.count == count]
            dropped = set(alike[: number // 2 : 2])
            lessons = [each for each in lessons if each.time_s not in dropped]
    return lessons


def trial(lessons: Sequence[Lesson], current: Model | None, **card: Any) -> Trial | None:
    """None until two counts can be learnt, and two are seen after them."""
    first_later = round(len(lessons) * (1 - LATER_SHARE))
    # What is tested must show more than one count, so it reaches back until it does.
    while first_later > 0 and not _varies(lessons[first_later:]):
        first_later -= 1
    earlier = lessons[: max(first_later - 1, 0)]
    taught_s = current.card.get("taught_until_s", 0) if current else 0
    later = [each for each in lessons[first_later:] if each.time_s > taught_s]
    numbers = Counter(each.seen.count for each in earlier)
    earlier = [each for each in earlier if numbers[each.seen.count] >= FEWEST_PER_COUNT]
    if not (_varies(earlier) and _varies(later)):
        return None
    candidate = METHOD.fitted(_examples(earlier), [], taught_until_s=earlier[-1].time_s, **card)
    return Trial(candidate, _error(candidate, later), _error(current, later) if current else None)


def to_bytes(lessons: Sequence[Lesson]) -> bytes:
    np.savez(
        buffer := BytesIO(),
        format_version=1,
        seen=np.array([(each.time_s, *each.seen[:3]) for each in lessons]),
        features=np.array([each.clues.features for each in lessons]),
        profiles=np.array([each.clues.profile for each in lessons]),
    )
    return buffer.getvalue()


def from_bytes(content: bytes) -> list[Lesson]:
    with np.load(BytesIO(content), allow_pickle=False) as stored:
        rows = zip(stored["seen"].tolist(), stored["features"], stored["profiles"], strict=True)
        return [
            Lesson(s, Count(int(n), int(low), int(high)), Clues(*clues))
            for (s, n, low, high), *clues in rows
        ]


def _varies(lessons: Sequence[Lesson]) -> bool:
    numbers = Counter(each.seen.count for each in lessons)
    return sum(number >= FEWEST_PER_COUNT / 2 for number in numbers.values()) > 1


def _examples(lessons: Sequence[Lesson]) -> list[Example]:
    examples, place = [], ""
    for index, (_, (count, low, high, _), clues) in enumerate(lessons):
        if index == 0 or lessons[index - 1].seen.count != count:
            place = f"Lesson {index + 1}"
        label = Label(
            path=Path(),
            count=count,
            start_s=index * WINDOW_S,
            end_s=(index + 1) * WINDOW_S,
            teacher_range=(low or 0, high or 0),
            place=place,
        )
        examples.append(Example(label, clues))
    return examples


def _error(model: Model, lessons: Sequence[Lesson]) -> float:
    counter = METHOD.start(model, WindowOptions())
    counts = (counter.count_from(each.clues) or 0 for each in lessons)
    return fmean(abs(n - (each.seen.count or 0)) for n, each in zip(counts, lessons, strict=True))
