"""This module makes the tables and plots of the report on a method that counts."""

from base64 import b64encode
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from headcount.camera.frame import at_most
from headcount.camera.frames import frames_of
from headcount.core.arrays import Floats
from headcount.core.records import Flag
from headcount.core.scores import Evaluation, Outcome, evaluation, figures
from headcount.reports.drawing import as_jpeg, drawn
from headcount.reports.figures import (
    BLUE,
    INK,
    RED,
    encoded,
    name_files,
    new_figure,
    seconds_in_turn,
)

# With more different counts than this, a table is too large to read, so they are put in bands.
MOST_ROWS = 26
# A confusion matrix of more columns than this is dropped if three quarters of it are empty.
ALWAYS_SHOWN_COLUMNS = 10
# The least count of each band. Bands widen with the count, as the errors do.
BANDS = [0, 1, 5, 20, 50, 100, 200, 500, 1000]
# The photos are held in the page itself, so they are few and small.
WORST_PHOTOS = 8
THUMBNAIL_PIXELS = 720 * 480


def count_page(result: Evaluation, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Returns the values that the report's template shows, with pictures in Base64."""
    of_photos = all(outcome.reading.time_s == 0 for outcome in outcomes)
    return {
        "simulated": any(Flag.SIMULATED in outcome.reading.flags for outcome in outcomes),
        "flags": Counter(flag for o in outcomes for flag in o.reading.flags).most_common(),
        "plot": b64encode(
            _scatter_plot(outcomes) if of_photos else _timeline_plot(outcomes)
        ).decode(),
        "of_photos": of_photos,
        "worst": _worst_photos(outcomes) if of_photos else [],
        "confusions": _confusions(outcomes, with_activity=result.accuracy is not None),
        "by_truth": {
            name: figures(evaluation(part, method=result.method, split=result.split))
            for name, part in _by_truth(outcomes).items()
        },
    }


def _by_truth(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """Returns the outcomes of each true count, or of each band of counts if there are many."""
    counts = sorted({outcome.truth for outcome in outcomes})
    starts = counts if len(counts) <= MOST_ROWS else BANDS
    parts = defaultdict(list)
    for outcome in outcomes:
        parts[bisect_right(starts, outcome.truth)].append(outcome)
    named = {}
    for _, part in sorted(parts.items()):
        least, most = min(o.truth for o in part), max(o.truth for o in part)
        named[f"{least}–{most}" if least < most else str(least)] = part
    return named


def _worst_photos(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    """Returns the photos with the largest errors, drawn with what was found in them."""
    wrong = [outcome for outcome in outcomes if outcome.reading.count != outcome.truth]
    wrong.sort(key=lambda outcome: -abs((outcome.reading.count or 0) - outcome.truth))
    shown = []
    for label, reading, _ in wrong[:WORST_PHOTOS]:
        frame = next(frames_of(label.source, every_s=0, enough_pixels=THUMBNAIL_PIXELS))
        picture = drawn(replace(frame, rgb=at_most(frame.rgb, THUMBNAIL_PIXELS)), reading)
        name, encoded_picture = label.path.name, b64encode(as_jpeg(picture)).decode()
        shown.append({"name": name, "truth": label.count, "picture": encoded_picture})
    return shown


def _confusions(outcomes: Sequence[Outcome], *, with_activity: bool) -> dict[str, Any]:
    """Returns the confusion matrices of counts, if they are few, and of activities."""

    def table(pair: Callable[[Outcome], tuple[Any, Any]]) -> dict[str, Any]:
        cells = Counter(pair(outcome) for outcome in outcomes if not outcome.silent)
        totals = Counter(truth for truth, _ in cells.elements())
        names = sorted({name for cell in cells for name in cell}, key=lambda n: (n is None, n))
        return {"cells": cells, "totals": totals, "rows": sorted(totals), "columns": names}

    tables = {"count": table(lambda o: (o.truth, o.reading.count))}
    cells, _, rows, columns = tables["count"].values()
    is_sparse = len(columns) > ALWAYS_SHOWN_COLUMNS and len(cells) < len(rows) * len(columns) / 4
    if len(columns) > MOST_ROWS or is_sparse:
        del tables["count"]
    if with_activity:
        tables["activity"] = table(
            lambda o: (o.label.activity or "(none)", o.reading.activity or "(none)")
        )
    return tables


def _scatter_plot(outcomes: Sequence[Outcome]) -> bytes:
    """Returns a PNG of each estimate and its range against the true count."""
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


def _timeline_plot(outcomes: Sequence[Outcome]) -> bytes:
    """Returns a PNG of the estimates, ranges and true counts in order of time, file by file."""
    ordered = sorted(outcomes, key=lambda o: (o.label.path, o.reading.time_s))
    truth, count, low, high = _columns(ordered)
    paths = [outcome.label.path for outcome in ordered]
    edges = seconds_in_turn(paths, [outcome.reading.time_s for outcome in ordered])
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
        middles = (edges[1:] + edges[:-1]) / 2
        panel.plot(middles, count, ".", color=BLUE, markersize=4, label="estimate")
        if (unknown := np.isnan(count)).any():
            panel.plot(middles[unknown], truth[unknown], "x", color=RED, label="unknown")
        name_files(panel, paths, edges)
        panel.set(ylabel="people")
        panel.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        figure.legend(loc="outside upper right", ncols=4)
        return encoded(figure)


def _columns(outcomes: Sequence[Outcome]) -> Floats:
    """Returns the rows of truths, counts, lows and highs, with NaN for what is unknown."""
    rows = [(o.truth, o.reading.count, o.reading.low, o.reading.high) for o in outcomes]
    return np.array(rows, float).T
