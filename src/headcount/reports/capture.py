"""`inspect --plot`: a whole capture's amplitudes, motion, spectrogram and packet rate."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import SubFigure

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import replacing
from headcount.reports.figures import BLUE, INK, RED, encoded, new_figure, shortened
from headcount.wifi.nodes import heard_by
from headcount.wifi.overview import FREQUENCIES_HZ, Overview, overview
from headcount.wifi.presence.breathing import FASTEST_PER_MIN, SLOWEST_PER_MIN
from headcount.wifi.presence.motion import LONGEST_SPAN_S
from headcount.wifi.selection import StreamSelector
from headcount.wifi.sources import windows_of
from headcount.wifi.survey import Survey

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")

# The colours span these changes of amplitude, and these powers over the noise. They are fixed, so
# that an empty room looks empty.
MOST_CHANGE = 0.2
MOST_DB = 15

# Boards are drawn side by side, up to this many.
MOST_BOARDS = 4


def plot_capture(source: Path, used: Survey, selector: StreamSelector, out: Path) -> None:
    """Writes four panels that share the capture's time, for each board that counting uses."""
    if (file_format := out.suffix[1:].lower()) not in FORMATS:
        raise UsageError(f"{out} must end in one of: {', '.join(FORMATS)}.")
    boards = dict(_overviews(source, used, selector)) if used.last_s >= LONGEST_SPAN_S else {}
    if not boards:
        raise HeadcountError(
            f"{source} has no {LONGEST_SPAN_S:g} s of packets to plot. "
            "Record for longer, or inspect it without a plot."
        )
    title = shortened(source.name, 80) + (" (simulated)" if used.simulated else "")
    if len(used.transmitters) > MOST_BOARDS:
        title += f": {len(boards)} of {len(used.transmitters)} boards. Choose with --transmitter"
    with new_figure(9 * len(boards), 8.5) as figure:
        figure.suptitle(title)
        parts = figure.subfigures(1, len(boards), squeeze=False)[0]
        for part, (name, whole) in zip(parts, boards.items(), strict=True):
            if len(used.transmitters) > 1:
                part.suptitle(name)
            _plot_board(part, whole, used.last_s)
        with replacing(out) as file:
            file.write(encoded(figure, file_format))


def _overviews(
    source: Path, used: Survey, selector: StreamSelector
) -> Iterator[tuple[str, Overview]]:
    for name in sorted(used.transmitters)[:MOST_BOARDS]:
        windows = windows_of(source, selector, length_s=1)
        own = map(partial(heard_by, name), windows) if len(used.transmitters) > 1 else windows
        if whole := overview(own, used.last_s):
            yield name, whole


def _plot_board(figure: SubFigure, whole: Overview, last_s: float) -> None:
    amplitude, motion, spectrum, rate = figure.subplots(4, sharex=True, height_ratios=[3, 2, 3, 1])
    figure.colorbar(_plot_amplitude(amplitude, whole), label="change", pad=0.01)
    figure.colorbar(_plot_spectrum(spectrum, whole), label="dB over the noise", pad=0.01)
    edges_s = whole.column_s * np.arange(len(whole.motion) + 1)
    motion.stairs(whole.unknown, edges_s, fill=True, color=INK, alpha=0.08, label="unknown")
    motion.stairs(whole.present, edges_s, fill=True, color=RED, alpha=0.15, label="present")
    motion.stairs(whole.motion, edges_s, fill=True, color=BLUE, label="motion")
    motion.set(title="Motion level", ylim=(0, 1))
    motion.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3)
    rate.stairs(whole.rate_hz, edges_s, fill=True, color=INK, alpha=0.5)
    rate.set(title="Packets a second", xlabel="time (s)", xlim=(0, np.floor(last_s)))


def _plot_amplitude(panel: Axes, whole: Overview) -> ScalarMappable:
    changes = whole.amplitude - np.nanmedian(whole.amplitude, axis=0)
    extent = 0, whole.column_s * len(whole.motion), 0.5, changes.shape[1] + 0.5
    panel.set(title="Amplitude of the strongest link, less its median", ylabel="subcarrier")
    limits = {"vmin": -MOST_CHANGE, "vmax": MOST_CHANGE}
    return panel.imshow(changes.T, "RdBu_r", aspect="auto", origin="lower", extent=extent, **limits)  # type: ignore[arg-type]


def _plot_spectrum(panel: Axes, whole: Overview) -> ScalarMappable:
    middles_s = whole.column_s * (np.arange(len(whole.motion)) + 0.5)
    shown = panel.pcolormesh(
        middles_s, FREQUENCIES_HZ, whole.spectrum_db.T, vmin=0, vmax=MOST_DB, rasterized=True
    )
    for per_min in (SLOWEST_PER_MIN, FASTEST_PER_MIN):
        panel.axhline(per_min / 60, color="white", linestyle=":", linewidth=1)
    title = "Spectrogram of the seconds before; breathing lies between the dotted lines"
    panel.set(title=title, ylabel="frequency (Hz)", yscale="log")
    panel.set_yticks(ticks_hz := [0.1, 0.2, 0.5, 1, 2, 5], map(str, ticks_hz))
    return shown
