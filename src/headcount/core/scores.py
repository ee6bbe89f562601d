"""How readings compare with the truth."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from headcount.core.boxes import from_centres, matches
from headcount.core.labels import Label
from headcount.core.records import Reading

# Sets draw the box of one face in different ways, so a loose IoU counts as a match.
BOX_OVERLAP = 0.3


class Outcome(NamedTuple):
    """A reading beside its label. A `silent` window had no packets, so nothing could count it."""

    label: Label
    reading: Reading
    silent: bool = False

    @property
    def truth(self) -> int:
        return self.label.state[0]

    @property
    def covered(self) -> bool:
        low, high = self.reading.low, self.reading.high
        return low is not None and high is not None and low <= self.truth <= high


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A method's figures on labelled data. A figure that does not apply is None.

    An unknown count is a miss in `exact`, `coverage` and `accuracy`, unless its window had no
    packets. `mae`, `rmse` and `mean_width` are over the known counts. `accuracy` is the share
    with both count and activity right. `f1` is of boxes, matched at an overlap (IoU) of 0.3.

    For alarms, `accuracy`, `precision`, `recall` and `f1` are of the abnormal flag, and `auc`,
    `eer` and `decidability` of the score. For density classes they are means over the classes.
    For a seated crowd, `final_mae`, `nmse` and `convergence_s` have one value for each span.
    For doors, `crossings` is the true total, `wrong` sums the errors of every row and direction,
    and `coverage` is the share of rows whose ranges held both totals.
    """

    method: str
    split: str | None
    samples: int
    unknown: int
    mae: float | None = None
    rmse: float | None = None
    exact: float | None = None
    coverage: float | None = None
    mean_width: float | None = None
    accuracy: float | None = None
    f1: float | None = None
    precision: float | None = None
    recall: float | None = None
    keyword_f1: float | None = None
    false_alarms: float | None = None
    auc: float | None = None
    eer: float | None = None
    decidability: float | None = None
    final_mae: float | None = None
    nmse: float | None = None
    convergence_s: float | None = None
    crossings: int | None = None
    wrong: int | None = None


def evaluation(outcomes: Sequence[Outcome], *, method: str, split: str | None) -> Evaluation:
    """Returns the figures of a counter. Rows with no true count weigh only in `accuracy`."""
    heard = [outcome for outcome in outcomes if not outcome.silent]
    scored = [outcome for outcome in heard if outcome.label.count is not None]
    errors = [o.reading.count - o.truth for o in scored if o.reading.count is not None]
    ranges = [(o.reading.low, o.reading.high) for o in scored]
    squared = _mean(error**2 for error in errors)
    with_activity = any(o.label.activity for o in heard) and any(o.reading.activity for o in heard)
    known = sum(o.reading.count is not None or o.reading.activity is not None for o in heard)
    return Evaluation(
        method=method,
        split=split,
        samples=len(outcomes),
        unknown=len(outcomes) - known,
        mae=_mean(map(abs, errors)),
        rmse=None if squared is None else math.sqrt(squared),
        exact=_mean(o.reading.count == o.truth for o in scored),
        coverage=_mean(o.covered for o in scored),
        mean_width=_mean(hi - lo for lo, hi in ranges if lo is not None and hi is not None),
        accuracy=_mean(map(_state_is_right, heard)) if with_activity else None,
        f1=_box_f1(scored),
    )


def figures(result: Evaluation) -> dict[str, Any]:
    """Returns the fields that apply, rounded for display and storage."""
    return {
        name: round(value, 4) if isinstance(value, float) else value
        for name, value in asdict(result).items()
        if value is not None or name == "split"
    }


def held_out_figures(outcomes: Sequence[Outcome], split: str) -> dict[str, Any]:
    """Returns a counter's figures as its model's card holds them."""
    return card_figures(evaluation(outcomes, method="", split=split))


def card_figures(result: Evaluation) -> dict[str, Any]:
    """Returns an evaluation as a model's card holds it."""
    return {k: v for k, v in figures(result).items() if k not in ("method", "unknown")}


def _box_f1(outcomes: Sequence[Outcome]) -> float | None:
    matched = boxes = 0
    for label, reading, _ in outcomes:
        truths = from_centres(label.marks)
        if reading.boxes is None or len(truths) != label.count or np.isnan(truths).any():
            return None
        found = np.reshape(reading.boxes, (-1, 4))
        matched += len(matches(truths, found, least_overlap=BOX_OVERLAP)[0])
        boxes += len(truths) + len(found)
    return 2 * matched / boxes if any(outcome.label.marks for outcome in outcomes) else None


def _state_is_right(outcome: Outcome) -> bool:
    activity_right = outcome.label.activity in ("", outcome.reading.activity)
    return outcome.label.count in (None, outcome.reading.count) and activity_right


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None
