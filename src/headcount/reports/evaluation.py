"""`evaluate --report`: one self-contained page."""

from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.ticker import MaxNLocator

from headcount.core.files import replacing
from headcount.core.readings import Flag
from headcount.core.scores import Evaluation, Outcome, evaluation, figures
from headcount.reports.figures import BLUE, INK, RED, encoded, new_figure, shortened

MOST_NAMED_FILES = 24

_pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


def write_report(path: Path, result: Evaluation, outcomes: Sequence[Outcome]) -> None:
    by_truth = defaultdict(list)
    for outcome in outcomes:
        by_truth[outcome.truth].append(outcome)
    page = _pages.get_template("evaluation.html").render(
        result=figures(result),
        tables=sorted({Path(outcome.label.table).name for outcome in outcomes}),
        simulated=any(Flag.SIMULATED in outcome.reading.flags for outcome in outcomes),
        flags=Counter(flag for outcome in outcomes for flag in outcome.reading.flags),
        timeline=b64encode(_timeline(outcomes)).decode(),
        confusions=_confusions(outcomes, with_activity=result.accuracy is not None),
        by_truth={
            truth: figures(evaluation(by_truth[truth], method=result.method, split=result.split))
            for truth in sorted(by_truth)
        },
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _confusions(outcomes: Sequence[Outcome], *, with_activity: bool) -> dict[str, Any]:
    def table(pair: Callable[[Outcome], tuple[Any, Any]]) -> dict[str, Any]:
        cells = Counter(pair(outcome) for outcome in outcomes if not outcome.silent)
        totals = Counter(truth for truth, _ in cells.elements())
        names = sorted({name for cell in cells for name in cell}, key=lambda n: (n is None, n))
        return {"cells": cells, "totals": totals, "rows": sorted(totals), "columns": names}

    tables = {"count": table(lambda o: (o.truth, o.reading.count))}
    if with_activity:
        tables["activity"] = table(
            lambda o: (o.label.activity or "(none)", o.reading.activity or "(none)")
        )
    return tables


def _timeline(outcomes: Sequence[Outcome]) -> bytes:
    ordered = sorted(outcomes, key=lambda o: (o.label.path, o.reading.time_s))
    rows = [(o.truth, o.reading.count, o.reading.low, o.reading.high) for o in ordered]
    truth, count, low, high = np.array(rows, float).T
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
        firsts = {o.label.path: index for index, o in reversed(list(enumerate(ordered)))}
        if 1 < len(firsts) <= MOST_NAMED_FILES:
            names = [shortened(path.name, 18) for path in firsts]
            panel.set_xticks(list(firsts.values()), names, rotation=-30, ha="left")
            panel.grid(axis="x", alpha=0.3)
        panel.set(xlabel="windows in order of time, file by file", ylabel="people")
        panel.set_xlim(0, len(ordered))
        panel.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        figure.legend(loc="outside upper right", ncols=4)
        return encoded(figure)
