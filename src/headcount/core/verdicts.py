"""How alarms compare with the truth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Booleans, Floats
from headcount.core.labels import Label
from headcount.core.scores import Evaluation


class Verdict(NamedTuple):
    """`score` is None where the camera showed nothing to judge."""

    label: Label
    time_s: float
    score: float | None
    abnormal: bool


def scores_and_truths(verdicts: Sequence[Verdict]) -> tuple[Floats, Booleans]:
    known = [verdict for verdict in verdicts if verdict.score is not None]
    return np.array([v.score for v in known]), np.array([v.label.abnormal for v in known], bool)


def roc(scores: Floats, truths: Booleans) -> tuple[Floats, Floats]:
    """The shares of normal and of abnormal samples that are flagged, as the threshold falls."""
    from sklearn.metrics import roc_curve

    return roc_curve(truths, scores)[:2]


def alarm_evaluation(verdicts: Sequence[Verdict], *, method: str, split: str | None) -> Evaluation:
    flagged = np.array([verdict.abnormal for verdict in verdicts])
    abnormal = np.array([verdict.label.abnormal for verdict in verdicts], bool)
    hits, (scores, truths) = (flagged & abnormal).sum(), scores_and_truths(verdicts)
    auc = eer = decidability = None
    if truths.any() and not truths.all():
        false, true = roc(scores, truths)
        auc, eer = float(np.trapezoid(true, false)), float(np.interp(1, false + true, false))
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
    return float(part / whole) if whole else None
