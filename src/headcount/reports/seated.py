"""What the report on a seated crowd adds to that on any counter."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np

from headcount.core.scores import Evaluation
from headcount.reports.counts import count_page
from headcount.reports.figures import BLUE, RED, encoded, new_figure, shortened
from headcount.wifi.seated.scores import Fit, by_span

# At most this many spans are drawn, evenly chosen, in rows of this many.
MOST_PANELS = 12
COLUMNS = 3


def seated_page(result: Evaluation, fits: Sequence[Fit]) -> dict[str, Any]:
    """Returns the values for a counter's page, with a plot of the spans' final distributions."""
    finals = [span[-1] for span in by_span(fits)]
    shown = finals[:: -(-len(finals) // MOST_PANELS) or 1]
    page = count_page(result, [fit.outcome for fit in fits])
    return page | {"fits": shown and b64encode(_distributions(shown)).decode()}


def _distributions(fits: Sequence[Fit]) -> bytes:
    """Returns a picture of each fit's observed and fitted shares of the bandwidths."""
    rows = -(-len(fits) // COLUMNS)
    with new_figure(10, 0.5 + 2.2 * rows) as figure:
        for number, fit in enumerate(fits, 1):
            panel, bins = figure.add_subplot(rows, COLUMNS, number), np.arange(len(fit.fitted))
            bars = panel.bar(bins + 0.5, fit.observed, color=BLUE, alpha=0.5)
            [dots] = panel.plot(bins + 0.5, fit.fitted, ".-", color=RED)
            panel.set_xticks(bins[1::2], [f"{hz:.0f}" for hz in fit.edges_hz[::2]])
            counts = f"truly {fit.label.count}, fitted {fit.outcome.reading.count}"
            panel.set_title(f"{shortened(fit.label.path.name, 20)}: {counts}")
            panel.set(xlabel="bandwidth (Hz)", ylabel="share of the time")
        figure.legend([bars[0], dots], ["observed", "fitted"], loc="outside upper right", ncols=2)
        return encoded(figure)
