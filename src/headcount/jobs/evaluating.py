"""Scoring a model, or a method under a split, on labelled data."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, get_args

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike, check_writable
from headcount.core.labels import Label, as_paths, read_labels
from headcount.core.method import Method
from headcount.core.model import Model
from headcount.core.progress import track
from headcount.core.scores import Evaluation
from headcount.core.splits import Split, joined, make_folds
from headcount.jobs.models import chosen_model
from headcount.methods import find_method

FOLDS = 5

log = logging.getLogger(__name__)


def evaluate(
    labels: PathLike | Iterable[PathLike],
    *more: PathLike,
    model: Model | PathLike | None = None,
    method: str | None = None,
    split: Split | None = None,
    folds: int | Literal["all"] | None = None,
    report: PathLike | None = None,
) -> Evaluation:
    """Scores `model` on labels files. With `split`, trains and tests `method` within them.

    `report` names an HTML page to write.
    """
    _check_split(model, method, split, folds)
    tables = [*as_paths(labels), *map(Path, more)]
    chosen = None if split else chosen_model(model, method)
    name = chosen.method if chosen else str(method)
    scorer, rows = find_method(name), read_labels(tables)
    if report is not None:
        stored = [] if model is None or isinstance(model, Model) else [Path(model)]
        check_writable(Path(report), inputs=[*tables, *stored, *(row.path for row in rows)])

    if chosen:
        outcomes = list(scorer.score(rows, chosen))
    else:
        assert split
        outcomes = list(
            _across_folds(scorer, rows, split, None if folds == "all" else folds or FOLDS)
        )
    if not outcomes:
        raise HeadcountError(f"{tables[0]} has no span long enough to score. Label longer spans.")
    result = scorer.evaluation(outcomes, method=name, split=split)
    if report is not None:
        from headcount.reports.pages import write_report  # Matplotlib is slow to import

        write_report(Path(report), result, outcomes)
    return result


def _check_split(model: object, method: str | None, split: str | None, folds: object) -> None:
    if model is None and method is None:
        raise UsageError("Give the model or the method to evaluate.")
    if split is None and folds is not None:
        raise UsageError("Folds belong to a split. Give one: group, time or random.")
    if split is not None and split not in get_args(Split):
        raise UsageError(f"There is no split {split!r}. Choose group, time or random.")
    if split is not None and model is not None:
        raise UsageError("A split trains its own models, so give a method and not a model.")
    if folds not in (None, "all") and not (isinstance(folds, int) and folds >= 2):
        raise UsageError(f"Folds must be 2 or more, or 'all', not {folds!r}.")


def _across_folds(
    method: Method, labels: Sequence[Label], split: Split, folds: int | None
) -> Iterator[object]:
    samples = method.samples(labels)
    made = make_folds(samples, split, folds) if samples else []
    for number, fold in enumerate(track(made, "Folds"), 1):
        try:
            if len(fold.training) == 0:
                raise HeadcountError("Nothing is left to train on.")
            model = method.train(joined([samples[index] for index in fold.training]))
        except HeadcountError as error:
            raise HeadcountError(
                f"{labels[0].table} cannot be split by {split}. In fold {number}: {error}"
            ) from error
        test = [samples[index] for index in fold.test]
        known = {count for count, _ in model.card.get("classes", ())}
        if known and (unknown := {sample.count for sample in test} - known):
            log.warning(
                "Fold %d tests a count of %s, which it has no other recording to learn from. "
                "Record each count twice, or split by time.",
                *(number, " and ".join(sorted(map(str, unknown)))),
            )
        yield from method.score(joined(test), model)
