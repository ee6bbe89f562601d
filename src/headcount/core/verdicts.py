"""This module compares alarms with the truth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Booleans, Floats
from headcount.core.labels import Label
from headcount.core.scores import Evaluation


class Verdict(NamedTuple):
    """Holds a method's decision on one labelled sample. `score` is None if nothing was seen."""

    label: Label
    time_s: float
    score: float | None
    abnormal: bool


def scores_and_truths(verdicts: Sequence[Verdict]) -> tuple[Floats, Booleans]:
    """Returns the scores that are known, and whether each one's sample is truly abnormal."""
    known = [verdict for verdict in verdicts if verdict.score is not None]
    return np.array([v.score for v in known]), np.array([v.label.abnormal for v in known], bool)


def roc(scores: Floats, truths: Booleans) -> tuple[Floats, Floats]:
    """Returns the false and true positive rates of the ROC curve, as the threshold falls."""
    from sklearn.metrics import roc_curve

    return roc_curve(truths, scores)[:2]


def alarm_evaluation(verdicts: Sequence[Verdict], *, method: str, split: str | None) -> Evaluation:
    """Returns the figures of a method's alarms.

    The area under the ROC curve, the equal error rate and the decidability (d') need both normal
    and abnormal samples with a score, and are otherwise None.
    """
    flagged = np.array([verdict.abnormal for verdict in verdicts])
    abnormal = np.array([verdict.label.abnormal for verdict in verdicts], bool)
    hits, (scores, truths) = (flagged & abnormal).sum(), scores_and_truths(verdicts)
    auc = eer = decidability = None
    if truths.any() and not truths.all():
        false_rate, true_rate = roc(scores, truths)
        auc = float(np.trapezoid(true_rate, false_rate))
        eer = float(np.interp(1, false_rate + true_rate, false_rate))
        apart = abs(scores[truths].mean() - scores[~truths].mean())
        decidability = _share(apart, math.sqrt((scores[truths].var() + scores[~truths].var()) / 2))
    return Evaluation(
        method=method,
        split=split,
        samples=len(verdicts),
        unknown=len(verdicts) - len(scores),
        accuracy=float((flagged == abnormal).mean()),
        f1=_share(2 * hits, flagged.sum() + abnormal.sum()) if abnormal.any() else None,
        precision=_share(hits, flagged.sum()) if abnormal.any() else None,
        recall=_share(hits, abnormal.sum()),
        false_alarms=_share(flagged.sum() - hits, (~abnormal).sum()),
        auc=auc,
        eer=eer,
        decidability=decidability,
    )


def _share(part: float, whole: float) -> float | None:
    """Returns a ratio, or None if `whole` is 0."""
    return float(part / whole) if whole else None
