import re
from pathlib import Path
from typing import Annotated, Any

import typer

from headcount.cli.loading import loading
from headcount.cli.output import JsonOption, Table, print_record


def watch(
    video: Annotated[str, typer.Argument(help="A video or a live address, from a fixed camera.")],
    model: Annotated[Path | None, typer.Option(help="A novelty or behaviour model.")] = None,
    learn_s: Annotated[
        float | None,
        typer.Option(help="Take this much of the start as normal; by default, 10 s of movement."),
    ] = None,
    line: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X1,Y1,X2,Y2",
            help="Count those whose feet cross it. Drawn downwards, left to right is an entry.",
        ),
    ] = None,
    detections: Annotated[
        Path | None, typer.Option(help="Track these boxes, in MOTChallenge text.")
    ] = None,
    tracks: Annotated[Path | None, typer.Option(help="Write MOTChallenge text.")] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="FILE.mp4", help="Write the video with what was found.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Follow each person in a video, count line crossings, and flag abnormal movement."""
    with loading():
        from headcount.jobs import watching
        from headcount.jobs.events import events

    lines: list[Any] = [re.findall(r"[^\s,;()]+", each) for each in line or ()]
    files = {"detections": detections, "tracks": tracks, "draw": draw}
    moments = watching.watch(video, model=model, learn_s=learn_s, lines=lines, **files)
    if as_json:
        for moment in moments:
            print_record(moment)
        return
    table = Table("{:>8}  {:>8}  {}", "from (s)", "to (s)", "event")
    for event in events(moments):
        table.add(f"{event.start_s:.1f}", f"{event.end_s:.1f}", event.what)
