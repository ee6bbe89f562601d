"""`headcount record` saves a live radio's packets."""

import signal
import sys
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from headcount.cli.output import JsonOption, print_fields
from headcount.core.sources import as_input


def record(
    source: Annotated[str, typer.Argument(help="serial:///dev/ttyUSB0 or udp://0.0.0.0:5500")],
    out: Annotated[Path, typer.Option(help="A new file.")],
    seconds: Annotated[float | None, typer.Option(help="Without it, until Ctrl-C.")] = None,
    delay_s: Annotated[float, typer.Option(help="Wait first, so that you can leave the room.")] = 0,
    people: Annotated[int | None, typer.Option(min=0, help="How many are there.")] = None,
    activity: Annotated[str | None, typer.Option(help="What they do.")] = None,
    labels: Annotated[Path | None, typer.Option(help="A labels file to add a row to.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Save a live radio's packets, and label them."""
    from headcount.jobs import recording

    def report(time_s: float, packets: int, rate_hz: float) -> None:
        words = f"{time_s:5.0f} s  {packets:9,} packets  {rate_hz:5.0f} packets/s"
        print(words, end="\r" if sys.stderr.isatty() else "\n", file=sys.stderr, flush=True)

    def interrupt(*_: object) -> None:
        # Python drops an exception that is raised in a finaliser.
        stop.set()
        raise KeyboardInterrupt

    stop = Event()
    before = {each: signal.signal(each, interrupt) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        saved = recording.record(
            as_input(source),
            out,
            seconds=seconds,
            delay_s=delay_s,
            people=people,
            activity=activity,
            labels=labels,
            report=report,
            stop=stop,
        )
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
        print(file=sys.stderr)
    print_fields(saved, as_json=as_json)
