"""One look for every plot. No figure touches pyplot, so none needs a display."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.figure import Figure

INK, BLUE, RED = "#1f2933", "#2166ac", "#c8442c"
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
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure(figsize=(width_in, height_in), dpi=130, layout="constrained")


def encoded(figure: Figure, file_format: str = "png") -> bytes:
    figure.savefig(buffer := BytesIO(), format=file_format)
    return buffer.getvalue()


def shortened(text: str, most: int = 40) -> str:
    text = text.encode(errors="replace").decode()
    return text if len(text) <= most else "…" + text[1 - most :]
