"""This module gives every plot one style. No figure touches pyplot, so none needs a display."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from headcount.core.arrays import Floats

# The names of more files than this would overlap on an axis, so none is then shown.
MOST_NAMED_FILES = 24

INK = "#1f2933"
BLUE = "#2166ac"
RED = "#c8442c"
STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # users' names stay text, dollar signs and all
}


@contextmanager
def new_figure(width_in: float, height_in: float) -> Iterator[Figure]:
    """Yields a figure of this size in inches. Draw and encode it inside, where the style holds."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure(figsize=(width_in, height_in), dpi=130, layout="constrained")


def encoded(figure: Figure, file_format: str = "png") -> bytes:
    """Returns a figure as the bytes of a picture file."""
    figure.savefig(buffer := BytesIO(), format=file_format)
    return buffer.getvalue()


def seconds_in_turn(paths: Sequence[Path], times_s: Sequence[float]) -> Floats:
    """Returns the edges of sorted samples on one axis of seconds, on which file follows file."""
    steps_s, is_same_file = np.diff(times_s), np.array([a == b for a, b in pairwise(paths)], bool)
    is_step = is_same_file & (steps_s > 0)
    usual_s = float(np.median(steps_s[is_step])) if is_step.any() else 1.0
    first_s = max(times_s[0] - usual_s, 0) if is_same_file.all() else 0
    return np.cumsum([first_s, usual_s, *np.where(is_step, steps_s, usual_s)])


def name_files(panel: Axes, paths: Sequence[Path], edges_s: Floats) -> None:
    """Labels an axis of `seconds_in_turn`, and marks above it where each file begins."""
    firsts = {path: edges_s[index] for index, path in reversed(list(enumerate(paths)))}
    if 1 < len(firsts) <= MOST_NAMED_FILES:
        names = [shortened(path.name, 18) for path in firsts]
        panel.secondary_xaxis("top").set_xticks([*firsts.values()], names, rotation=30, ha="left")
        for start_s in firsts.values():
            panel.axvline(start_s, color=INK, alpha=0.15, linewidth=0.8)
    label = "time (s), one file after another" if len(firsts) > 1 else "time (s)"
    panel.set(xlim=(edges_s[0], edges_s[-1]), xlabel=label)


def shortened(text: str, most: int = 40) -> str:
    """Returns text that can be drawn, cut to its last `most` characters with an ellipsis."""
    text = text.encode(errors="replace").decode()
    return text if len(text) <= most else "…" + text[1 - most :]
