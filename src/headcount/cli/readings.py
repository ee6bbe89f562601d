"""How `count` shows its readings: as a table, and for a live source with a meter beneath it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from headcount.cli.output import Table, as_words
from headcount.cli.terminal import printable
from headcount.core.records import Reading, range_text

if TYPE_CHECKING:
    from rich.console import RenderableType

# The meter's bar has this many characters.
BAR_WIDTH = 24


class CountTable:
    """Prints counts, and names each source in its first row only."""

    def __init__(self) -> None:
        header = "time (s)", "people", "90% range", "source and notes"
        self._table, self._source = Table("{:>8}  {:>7}  {:<12}  {}", *header), ""

    def show(self, reading: Reading) -> None:
        people = "unknown" if reading.count is None else reading.count
        measured = [f"{name}: {as_words(value)}" for name, value in reading.measurements.items()]
        notes = self._notes(reading, reading.activity, *measured)
        self._table.add(f"{reading.time_s:.2f}", people, range_text(reading), notes)

    def _notes(self, reading: Reading, *others: str | None) -> str:
        source = reading.source if reading.source != self._source else None
        self._source = reading.source
        return "  ".join(filter(None, [source, *others, *reading.flags]))


class PresenceTable(CountTable):
    """Prints whether anyone is there, in place of a count."""

    def __init__(self) -> None:
        super().__init__()
        header = "time (s)", "present", "moving", "motion", "breaths/min", "source and notes"
        self._table = Table("{:>8}  {:<7}  {:<7}  {:>6}  {:>11}  {}", *header)

    def show(self, reading: Reading) -> None:
        measured = reading.measurements
        motion, breaths = measured.get("motion"), measured.get("breaths_per_min")
        self._table.add(
            f"{reading.time_s:.2f}",
            *(_yes_or_no(measured.get(name)) for name in ("present", "moving")),
            "" if motion is None else f"{motion:.2f}",
            "" if breaths is None else f"{breaths:.1f}",
            self._notes(reading),
        )


@contextmanager
def shown_readings(
    *, of_presence: bool, caution: str, is_live: bool
) -> Iterator[Callable[[Reading], None]]:
    """Yields the function that shows each reading. A live source in a terminal gets a meter."""
    table = PresenceTable() if of_presence else CountTable()
    if caution:
        print(printable(caution), file=sys.stderr)
    if not (is_live and sys.stdout.isatty()):
        yield table.show
        return
    from rich.live import Live  # It is slow to import.

    with Live("Listening…", auto_refresh=False) as live:
        before: list[object] = []

        def show(reading: Reading) -> None:
            # The table keeps the changes, and the meter shows the present.
            now = [
                reading.count,
                reading.flags,
                *map(reading.measurements.get, ("present", "moving")),
            ]
            if now != before:
                before[:] = now
                table.show(reading)
            live.update(meter(reading), refresh=True)

        yield show


def meter(reading: Reading) -> "RenderableType":
    """Returns one line with a bar: of the motion if that is measured, and else of the count."""
    from rich.text import Text

    measured = reading.measurements
    if "motion" in measured:
        share, breaths = measured["motion"] or 0, measured.get("breaths_per_min")
        words = {True: "someone is there", False: "nobody", None: "listening"}[
            measured.get("present")
        ]
        words = "moving" if measured.get("moving") else words
        words += f", {breaths:.0f} breaths a minute" if breaths else ""
    else:
        share = (reading.count or 0) / max(reading.high or 0, 10)
        words = "unknown" if reading.count is None else f"{reading.count} ({range_text(reading)})"
    filled = round(BAR_WIDTH * share)
    bar = ("█" * filled, "green"), ("░" * (BAR_WIDTH - filled), "dim")
    return Text.assemble(
        f"{reading.time_s:>8.0f}  ", *bar, f"  {words}  ", (" ".join(reading.flags), "yellow")
    )


def _yes_or_no(value: object) -> str:
    return "unknown" if value is None else as_words(value)
