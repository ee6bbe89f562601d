"""This module is the `train` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.output import JsonOption, TransmitterOption, print_fields, print_json


def train(
    method: Annotated[
        str, typer.Argument(help="A method, such as wifi, people, heads or novelty.")
    ],
    labels: Annotated[
        list[Path],
        typer.Argument(
            help="Labels files, one for each room. For people, also videos, or YOLO or COCO sets."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    adapt: Annotated[
        Path | None,
        typer.Option(help="A wifi model to adapt to this room. For the shipped one, give: wifi"),
    ] = None,
    transmitter: TransmitterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model on labelled recordings, and test it on parts held out."""
    from headcount.jobs.labels import as_labels
    from headcount.jobs.outputs import check_output
    from headcount.jobs.training import trained
    from headcount.methods import find_method

    find_method(method)
    rows = [replace(row, transmitter=transmitter or row.transmitter) for row in as_labels(labels)]
    check_output(
        out, "model", inputs=[*labels, *filter(None, [adapt]), *(row.path for row in rows)]
    )
    model = trained(method, rows, adapt)
    model.save(out)
    if as_json:
        print_json(model.card)
    else:
        simulated = "simulated " if model.card.get("simulated") else ""
        print(f"Saved {out}. On held-out {simulated}data:")
        print_fields(model.card.get("held_out") or {"samples": 0}, as_json=False)
