"""What a capture or a model holds."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike
from headcount.core.model import Model
from headcount.core.sources import InMemory
from headcount.jobs.inputs import kind_of
from headcount.jobs.models import load_model
from headcount.jobs.outputs import check_output
from headcount.methods import method_names
from headcount.wifi.capture import Capture
from headcount.wifi.formats import format_of, stream
from headcount.wifi.formats.layouts import Layout
from headcount.wifi.selection import StreamSelector, blocks_in_memory, of_file, of_recording
from headcount.wifi.survey import Survey, advice, survey


def inspect(
    source: PathLike | Capture | Model,
    *,
    plot: PathLike | None = None,
    transmitter: str | None = None,
    rate_hz: float | None = None,
    array: str | None = None,
    axes: str | None = None,
) -> dict[str, Any]:
    """Returns what a capture holds and whether it is fit for counting, or a model's card.

    Args:
        source: A capture or a model, its file, or the name of a method that ships a model.
        plot: A picture file that receives a capture file's amplitude, motion and spectrogram.
        transmitter: The MAC address whose packets the advice and the plot are of.
        rate_hz: The packets a second, for a file of arrays that has no clock.
        array: The name of the array that holds the CSI, where that cannot be told.
        axes: Its axes in turn, such as "packet,rx,tx,subcarrier", where they cannot be told.

    Example:
        >>> headcount.inspect(headcount.simulate(1, seconds=10, rate_hz=50))["packets"]
        501
        >>> headcount.inspect("heads")["method"]
        'heads'
    """
    layout = Layout(rate_hz=rate_hz, array=array, axes=axes)
    selector = StreamSelector(transmitter, all_nodes=True, layout=layout)
    if isinstance(source, str | os.PathLike):
        return _of_file(Path(source), None if plot is None else Path(plot), selector)
    if plot:
        raise UsageError("Only a capture's file can be plotted.")
    if isinstance(source, Model):
        return dict(source.card)
    if not isinstance(source, Capture):
        raise UsageError(f"Give a capture, a model or a file, not a {type(source).__name__}.")
    given = InMemory("capture", "capture", source)
    found = survey(blocks_in_memory(given))
    used = survey(of_recording(given, selector, warn=False), find_strays=True)
    return {"format": None} | _fields(found, used)


def _of_file(path: Path, plot: Path | None, selector: StreamSelector) -> dict[str, Any]:
    """Returns what `inspect` does for a file, or for the name of a method that ships a model."""
    if str(path) in method_names() and not path.is_file():
        return dict(load_model(path).card)
    kind = kind_of(path)
    if kind == "model":
        if plot:
            raise UsageError(f"{path} is a model, and only a capture can be plotted.")
        return dict(load_model(path).card)
    if kind in ("photo", "video"):
        raise HeadcountError(
            f"{path} is a {kind}, not a WiFi capture or a model. Try: headcount count"
        )
    if plot:
        check_output(plot, "picture", inputs=[path])
    found = survey(stream(path, layout=selector.layout))
    used = survey(of_file(path, selector, warn=False), find_strays=True)
    if plot:
        from headcount.reports.capture import plot_capture  # Matplotlib is slow to import

        plot_capture(path, used, selector, plot)
    return {"format": format_of(path).name} | _fields(found, used)


def _fields(found: Survey, used: Survey) -> dict[str, Any]:
    """Returns the fields that `inspect` shows, from surveys of all packets and of those used."""
    subcarriers: Counter[str] = Counter()
    links: Counter[str] = Counter()
    for (rx, tx, width), packets in found.shapes.most_common():
        subcarriers[str(width)] += packets
        links[f"{rx}x{tx}"] += packets
    return {
        "packets": found.packets,
        "skipped": found.skipped + used.spoiled,
        "duration_s": round(found.last_s, 6) if found.last_s or found.packets == 1 else None,
        "rate_hz": found.rate_hz and round(found.rate_hz, 2),
        "subcarriers": dict(subcarriers),
        "links": dict(links),
        "transmitters": dict(found.transmitters.most_common()),
        "gaps": found.gaps,
        "simulated": found.simulated,
        "advice": advice(found, used),
    }
