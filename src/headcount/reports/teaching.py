"""`label`'s page: both signals on one clock, the spans kept, and what to record next."""

from base64 import b64encode
from pathlib import Path

import numpy as np

from headcount.camera.occupancy import Occupancy
from headcount.combine.alignment import STEP_S, Alignment
from headcount.combine.spans import Span, seconds_by_count, what_to_record
from headcount.core.arrays import Floats
from headcount.reports.figures import BLUE, INK, encoded, new_figure
from headcount.reports.templates import write_page

# A long capture's levels are thinned to this many points to be drawn.
MOST_POINTS = 4000


def write_check(
    path: Path, title: str, radio: Floats, seen: Occupancy, clock: Alignment, spans: list[Span]
) -> None:
    """Writes the page on which a user checks the alignment and the spans of `label`."""
    seconds, plot = seconds_by_count(spans), b64encode(_signals(radio, seen, clock, spans)).decode()
    shown = {"seconds": sorted(seconds.items()), "to_record": what_to_record(seconds)}
    write_page(path, "teaching.html", title=title, clock=clock, spans=spans, plot=plot, **shown)


def _signals(radio: Floats, seen: Occupancy, clock: Alignment, spans: list[Span]) -> bytes:
    """Returns a picture of the radio's movement and the camera's count, on the capture's clock."""
    with new_figure(10, 4.6) as figure:
        above, below = figure.subplots(2, sharex=True)
        steps = np.arange(0, len(radio), len(radio) // MOST_POINTS + 1)
        above.plot(steps * STEP_S, radio[steps], color=INK, linewidth=0.8)
        above.set(ylabel="WiFi movement (log)")
        video_s = np.arange(len(seen.counts)) * STEP_S
        below.plot(clock.capture_s(video_s), seen.counts, color=INK, linewidth=0.8)
        below.set(ylabel="people on camera", xlabel="the capture's time (s)")
        below.yaxis.get_major_locator().set_params(integer=True)
        bars = [(span.start_s, span.end_s - span.start_s) for span in spans]
        for panel in (above, below):
            kept = panel.broken_barh(
                bars,
                (0, 1),
                transform=panel.get_xaxis_transform(),
                color=BLUE,
                alpha=0.15,
                linewidth=0,
            )
        figure.legend([kept], ["spans kept"], loc="outside upper right")
        return encoded(figure)
