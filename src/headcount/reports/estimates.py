"""Plots of estimates against the truth."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from headcount.core.arrays import Floats
from headcount.core.scores import Outcome
from headcount.reports.figures import BLUE, INK, RED, encoded, name_files, new_figure


def _columns(outcomes: Sequence[Outcome]) -> Floats:
    rows = [(o.truth, o.reading.count, o.reading.low, o.reading.high) for o in outcomes]
    return np.array(rows, float).T


def scatter(outcomes: Sequence[Outcome]) -> bytes:
    truth, count, low, high = _columns(outcomes)
    missed = np.array([not outcome.covered for outcome in outcomes])
    with new_figure(7, 5) as figure:
        panel = figure.subplots()
        panel.vlines(truth, low, high, color=BLUE, alpha=0.2, label="90% range")
        panel.axline((0, 0), slope=1, color=INK, linewidth=0.8, label="truth")
        panel.plot(truth[~missed], count[~missed], ".", color=BLUE, label="estimate")
        panel.plot(truth[missed], count[missed], ".", color=RED, label="its range missed")
        panel.set(xlabel="true count", ylabel="estimate")
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        figure.legend(loc="outside upper right", ncols=4)
        return encoded(figure)


def timeline(outcomes: Sequence[Outcome]) -> bytes:
    ordered = sorted(outcomes, key=lambda o: (o.label.path, o.reading.time_s))
    truth, count, low, high = _columns(ordered)
    edges = np.arange(len(ordered) + 1)
    with new_figure(10, 3.8) as figure:
        panel = figure.subplots()
        panel.stairs(
            high + 0.2,
            edges,
            baseline=low - 0.2,
            fill=True,
            color=BLUE,
            alpha=0.2,
            label="90% range",
        )
        panel.stairs(truth, edges, baseline=None, color=INK, label="truth")
        middles = edges[1:] - 0.5
        panel.plot(middles, count, ".", color=BLUE, markersize=4, label="estimate")
        if (unknown := np.isnan(count)).any():
            panel.plot(middles[unknown], truth[unknown], "x", color=RED, label="unknown")
        name_files(panel, [outcome.label.path for outcome in ordered])
        panel.set(xlabel="windows in order of time, file by file", ylabel="people")
        panel.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        figure.legend(loc="outside upper right", ncols=4)
        return encoded(figure)
