"""`headcount simulate` writes a simulated capture."""

from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.output import JsonOption, print_fields


def simulate(
    people: Annotated[int, typer.Option(help="How many are in the room.")],
    out: Annotated[Path, typer.Option(help="The capture to write.")],
    activity: Annotated[
        list[str] | None,
        typer.Option(
            help="walking (the default), sitting (still), raising-hand or fidgeting. "
            "Repeat it to mix them: they are dealt to the people in turn."
        ),
    ] = None,
    seconds: float = 60,
    rate_hz: Annotated[float, typer.Option(help="Packets a second, up to 1000.")] = 100,
    room: Annotated[int, typer.Option(help="Fixes the room's geometry.")] = 0,
    seed: Annotated[int, typer.Option(help="Fixes the people and the noise.")] = 0,
    passer_by_s: Annotated[float, typer.Option(help="Seconds of someone walking past.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Write a simulated capture, as an Intel 5300 log."""
    from headcount.jobs.outputs import check_output
    from headcount.wifi.simulation import recording

    check_output(out, "capture")
    scene = recording.Scene(people, seconds, activity or ["walking"], passer_by_s)
    packets = recording.simulate(out, [scene], rate_hz=rate_hz, room=room, seed=seed)
    print_fields({"file": str(out), "packets": packets, "simulated": True}, as_json=as_json)
