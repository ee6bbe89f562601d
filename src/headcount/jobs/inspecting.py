"""What a capture or a model holds."""

from collections import Counter
from pathlib import Path
from typing import Any

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import check_writable
from headcount.jobs.inputs import kind_of
from headcount.jobs.models import chosen_model, load_model
from headcount.methods import METHODS
from headcount.wifi.advice import advice
from headcount.wifi.formats import format_of, stream
from headcount.wifi.selection import Wish, of_file
from headcount.wifi.survey import Survey, survey


def inspect(
    path: Path, *, plot: Path | None = None, transmitter: str | None = None
) -> dict[str, Any]:
    if str(path) in METHODS and not path.exists():
        return dict(chosen_model(None, str(path)).card)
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
        check_writable(plot, inputs=[path])
    found, wish = survey(stream(path)), Wish(transmitter)
    only_one = len(found.transmitters) == len(found.shapes) == 1 and not transmitter
    used = found if only_one else survey(of_file(path, wish, warn=False))
    if plot:
        from headcount.reports.capture import plot_capture  # Matplotlib is slow to import

        plot_capture(path, found, wish, plot)
    return {"format": format_of(path).name} | _fields(found) | {"advice": advice(found, used)}


def _fields(found: Survey) -> dict[str, Any]:
    subcarriers: Counter[str] = Counter()
    links: Counter[str] = Counter()
    for (rx, tx, tones), packets in found.shapes.most_common():
        subcarriers[str(tones)] += packets
        links[f"{rx}x{tx}"] += packets
    return {
        "packets": found.packets,
        "skipped": found.skipped,
        "duration_s": round(found.last_s, 6) if found.last_s or found.packets == 1 else None,
        "rate_hz": found.rate_hz and round(found.rate_hz, 2),
        "subcarriers": dict(subcarriers),
        "links": dict(links),
        "transmitters": dict(found.transmitters.most_common()),
        "gaps": found.gaps,
        "simulated": found.simulated,
    }
