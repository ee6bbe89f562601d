from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.output import JsonOption, print_fields, print_json
from headcount.core.files import check_writable
from headcount.methods import METHODS, find_method


def train(
    method: Annotated[str, typer.Argument(help=f"One of: {', '.join(METHODS)}.")],
    labels: Annotated[list[Path], typer.Argument(help="Labels files, one for each room.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    as_json: JsonOption = False,
) -> None:
    """Train a model on labelled recordings, and test it on parts held out."""
    from headcount.core.labels import read_labels

    trainer, rows = find_method(method), read_labels(labels)
    check_writable(out, inputs=[*labels, *(row.path for row in rows)])
    model = trainer.train(rows)
    model.save(out)
    if as_json:
        print_json(model.card)
    else:
        simulated = "simulated " if model.card.get("simulated") else ""
        print(f"Saved {out}. On held-out {simulated}data:")
        print_fields(model.card["held_out"], as_json=False)
