"""What a capture or a model holds."""

from collections import Counter
from pathlib import Path
from typing import Any

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import check_writable
from headcount.jobs.inputs import kind_of
from headcount.jobs.models import chosen_model, load_model
from headcount.methods import METHODS
from headcount.wifi.survey import Survey, survey


def inspect(path: Path, *, plot: Path | None = None) -> dict[str, Any]:
    if str(path) in METHODS and not path.exists():
        return dict(chosen_model(None, str(path)).card)
    kind = kind_of(path)
    if kind == "model":
        if plot:
            raise UsageError(f"{path} is a model, and only a capture can be plotted.")
        return dict(load_model(path).card)
    if kind != "capture":
        raise HeadcountError(f"{path} is not a WiFi capture or a model that Headcount reads.")
    if plot:
        check_writable(plot, inputs=[path])
    found = survey(path)
    if plot:
        from headcount.reports.capture import plot_capture  # Matplotlib is slow to import

        plot_capture(path, found, plot)
    return _fields(found)


def _fields(found: Survey) -> dict[str, Any]:
    subcarriers: Counter[str] = Counter()
    links: Counter[str] = Counter()
    for (rx, tx, tones), packets in found.shapes.most_common():
        subcarriers[str(tones)] += packets
        links[f"{rx}x{tx}"] += packets
    return {
        "format": found.format,
        "packets": found.packets,
        "skipped": found.skipped,
        "duration_s": found.last_s or None,
        "rate_hz": found.rate_hz and round(found.rate_hz, 2),
        "subcarriers": dict(subcarriers),
        "links": dict(links),
        # An Intel 5300's CSI records carry no address.
        "transmitters": {"unknown": found.packets},
        "gaps": found.gaps,
        "simulated": found.simulated,
    }
