"""This module is the `evaluate` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from headcount.cli.output import JsonOption, print_fields


def evaluate(
    labels: Annotated[list[Path], typer.Argument(help="Labels files.")],
    model: Annotated[Path | None, typer.Option(help="The model to score.")] = None,
    method: Annotated[str | None, typer.Option(help="A method, such as heads or wifi.")] = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="group|time|random", help="Train and test within the labels."),
    ] = None,
    folds: Annotated[
        str | None, typer.Option(metavar="N|all", help="The split's folds; 5 if not given.")
    ] = None,
    detector: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="For doors: as `watch` takes it.")
    ] = None,
    texture: Annotated[
        bool, typer.Option("--texture", help="For crowd: score the Gabor filters and SVMs.")
    ] = False,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page with plots.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on labelled recordings, or a method under a split."""
    from headcount.core.scores import figures
    from headcount.jobs import evaluating

    # The job checks these, for Python users too.
    unchecked: dict[str, Any] = {
        "split": split,
        "folds": int(folds) if folds and folds.isdecimal() else folds,
    }
    result = evaluating.evaluate(
        labels,
        model=model,
        method=method,
        detector=detector,
        texture=texture,
        report=report,
        **unchecked,
    )
    print_fields(figures(result), as_json=as_json)
