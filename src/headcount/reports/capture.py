"""`inspect --plot`: the paper's two images of one window, and the packet rate."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import replacing
from headcount.reports.figures import BLUE, RED, encoded, new_figure, shortened
from headcount.wifi.capture import Block
from headcount.wifi.selection import StreamSelector, of_file
from headcount.wifi.sources import windows_of
from headcount.wifi.survey import Survey
from headcount.wifi.textures.features import FREQUENCIES, LEVELS, band_hz, even_amplitude, images
from headcount.wifi.windowing import FEWEST_PACKETS, WINDOW_S, Window

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")

# The packet rate has a bar for each second, up to this many.
MOST_BARS = 600


def plot_capture(source: Path, found: Survey, selector: StreamSelector, out: Path) -> None:
    """Writes a picture of one window's amplitude and wavelet images, over the packet rate."""
    if (file_format := out.suffix[1:].lower()) not in FORMATS:
        raise UsageError(f"{out} must end in one of: {', '.join(FORMATS)}.")
    window = _middle_window(source, found, selector)
    link = int(np.argmax(window.amplitude.mean(axis=(1, 2))))
    amplitude = even_amplitude(window, window.rate_hz)[link]
    pictures = images(amplitude, rate_hz=window.rate_hz, frequencies=FREQUENCIES)
    band = band_hz(window.rate_hz, FREQUENCIES)
    rows = [
        ("Amplitude image of the strongest link", "subcarrier", (0.5, len(amplitude) + 0.5)),
        ("Morlet image", "frequency (Hz)", (band[0], band[-1])),
    ]
    with new_figure(9, 7.5) as figure:
        *panels, rate_panel = figure.subplots(3)
        figure.suptitle(shortened(source.name, 80) + (" (simulated)" if found.simulated else ""))
        for panel, picture, (title, unit, span) in zip(panels, pictures, rows, strict=True):
            extent = (window.start_s, window.end_s, *span)
            shown = panel.imshow(
                picture, aspect="auto", origin="lower", extent=extent, vmin=0, vmax=LEVELS - 1
            )
            panel.set(title=title, xlabel="time (s)", ylabel=unit)
            figure.colorbar(shown, label="grey level", pad=0.01)
        _plot_rate(rate_panel, of_file(source, selector, warn=False), found, window)
        with replacing(out) as file:
            file.write(encoded(figure, file_format))


def _middle_window(source: Path, found: Survey, selector: StreamSelector) -> Window:
    """Returns the first usable window past the middle, or else the last one before it."""
    chosen = None
    for window in windows_of(source, selector):
        if window.usable:
            chosen = window
            if window.end_s >= found.last_s / 2:
                break
    if chosen is None:
        raise HeadcountError(
            f"{source} has no {WINDOW_S:g} s with {FEWEST_PACKETS} packets or more to plot. "
            "Record for longer, or inspect it without a plot."
        )
    return chosen


def _plot_rate(panel: Axes, blocks: Iterable[Block], found: Survey, window: Window) -> None:
    """Draws the packet rate over the whole capture, and marks the window that is shown."""
    edges_s = np.linspace(0, found.last_s, int(min(found.last_s, MOST_BARS)) + 1)
    packets = np.zeros(len(edges_s) - 1)
    for block in blocks:
        for capture in block.captures:
            packets += np.histogram(capture.time_s, edges_s)[0]
    panel.stairs(packets / np.diff(edges_s), edges_s, fill=True, color=BLUE)
    panel.axvspan(window.start_s, window.end_s, color=RED, alpha=0.45, linewidth=0)
    panel.set(xlabel="time (s)", ylabel="packets/s", xlim=(0, found.last_s))
    panel.set_title("Packet rate; the window above is in red")
