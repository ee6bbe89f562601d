"""This module gives every plot one style. No figure touches pyplot, so none needs a display."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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


def name_files(panel: Axes, paths: Sequence[Path]) -> None:
    """Marks where each file begins, on an axis that has one unit for each of `paths`."""
    firsts = {path: index for index, path in reversed(list(enumerate(paths)))}
    if 1 < len(firsts) <= MOST_NAMED_FILES:
        names = [shortened(path.name, 18) for path in firsts]
        panel.set_xticks(list(firsts.values()), names, rotation=-30, ha="left")
        panel.grid(axis="x", alpha=0.3)
    panel.set_xlim(0, len(paths))


def shortened(text: str, most: int = 40) -> str:
    """Returns text that can be drawn, cut to its last `most` characters with an ellipsis."""
    text = text.encode(errors="replace").decode()
    return text if len(text) <= most else "…" + text[1 - most :]
