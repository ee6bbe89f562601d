"""This fills the report on alarms."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np

from headcount.core.scores import Evaluation
from headcount.core.verdicts import Verdict, roc, scores_and_truths
from headcount.reports.figures import (
    BLUE,
    INK,
    RED,
    encoded,
    name_files,
    new_figure,
    seconds_in_turn,
)


def alarm_page(result: Evaluation, verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """Returns the template's values: two PNG figures in base64. With no AUC, `roc` is False."""
    return {
        "roc": result.auc is not None and b64encode(_roc(result, verdicts)).decode(),
        "timeline": b64encode(_timeline(verdicts)).decode(),
    }


def _roc(result: Evaluation, verdicts: Sequence[Verdict]) -> bytes:
    """Returns a PNG of the ROC curve, with a dot at the model's own threshold."""
    with new_figure(4.6, 4.2) as figure:
        panel = figure.subplots()
        panel.plot(*roc(*scores_and_truths(verdicts)), color=BLUE, label="every threshold")
        panel.plot([0, 1], [0, 1], ":", color=INK, linewidth=0.8, label="chance")
        panel.plot(
            result.false_alarms or 0, result.recall or 0, "o", color=RED, label="the model's"
        )
        panel.set(xlabel="normal samples flagged", ylabel="abnormal samples flagged")
        panel.legend(loc="lower right")
        return encoded(figure)


def _timeline(verdicts: Sequence[Verdict]) -> bytes:
    """Returns a PNG of every sample's score in order of time, over the truly abnormal spans."""
    ordered = sorted(verdicts, key=lambda verdict: (verdict.label.path, verdict.time_s))
    scores, paths = np.array([v.score for v in ordered], float), [v.label.path for v in ordered]
    edges = seconds_in_turn(paths, [verdict.time_s for verdict in ordered])
    flagged, middles = np.array([v.abnormal for v in ordered]), (edges[1:] + edges[:-1]) / 2
    with new_figure(10, 3.8) as figure:
        panel = figure.subplots()
        top = 1.05 * np.nanmax([*scores, 1])
        truths = [top * bool(verdict.label.abnormal) for verdict in ordered]
        panel.stairs(truths, edges, fill=True, color=RED, alpha=0.12, label="truly abnormal")
        for chosen, colour, name in ((~flagged, BLUE, "score"), (flagged, RED, "flagged")):
            panel.plot(middles[chosen], scores[chosen], ".", color=colour, markersize=3, label=name)
        name_files(panel, paths, edges)
        panel.set(ylabel="score", ylim=(0, top))
        figure.legend(loc="outside upper right", ncols=3, markerscale=3)
        return encoded(figure)
