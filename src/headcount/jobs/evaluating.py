"""Scoring a model, or a method under a split, on labelled data."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from headcount.camera.detector import DetectFunction
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike
from headcount.core.labels import Label
from headcount.core.method import Method, Options
from headcount.core.model import Model
from headcount.core.progress import progress
from headcount.core.scores import Evaluation
from headcount.core.splits import Split, joined, make_folds
from headcount.jobs.labels import Labels, as_labels
from headcount.jobs.models import chosen_model
from headcount.jobs.outputs import check_output
from headcount.methods import find_method

# A split has this many folds unless the user says otherwise.
FOLDS = 5

log = logging.getLogger(__name__)


def evaluate(
    labels: Labels,
    *more: Labels,
    model: Model | PathLike | None = None,
    method: str | None = None,
    split: Split | None = None,
    folds: int | Literal["all"] | None = None,
    detector: PathLike | Model | DetectFunction | None = None,
    texture: bool = False,
    report: PathLike | None = None,
) -> Evaluation:
    """Scores a model on labelled recordings, or trains and scores a method within them.

    Args:
        labels: Labels files or rows, as `train` takes them.
        more: Further labels.
        model: The model to score, or its file.
        method: The name of a method. Without a `split`, its shipped model is scored.
        split: Trains and tests within the labels, holding out by "group", "time" or "random".
        folds: The split's number of folds, or "all" for one for each group. By default it is 5.
        detector: For labels of doors, the detector as `watch` takes it. A `model` or a `method`
            that detects people can stand in its place.
        texture: For `crowd`, scores the Gabor filters and SVMs in place of the network.
        report: An HTML page to write, with plots.

    Example:
        >>> headcount.evaluate([{"file": "hall.jpg", "count": 4}], method="heads").mae
        1.0
    """
    rows = as_labels(labels, *more)
    if report is not None:
        stored = [Path(each) for each in (model, detector) if isinstance(each, str | os.PathLike)]
        read = {path for row in rows for path in (Path(row.table), row.path)}
        check_output(Path(report), "web page", inputs=[*stored, *read])
    # Labels that have counts as well as doors score a model's or a method's counts.
    has_other_facts = any(r.count is not None or r.marks or r.abnormal is not None for r in rows)
    if any(row.door for row in rows) and not (has_other_facts and (model or method)):
        if split or folds or texture:
            raise UsageError("Doors are scored as they are, with no split, folds or texture.")
        result, outcomes = _of_doors(rows, detector, model, method)
    elif detector is not None:
        raise UsageError("A detector is scored on doors: labels with line, entered and exited.")
    else:
        _check_split(model, method, split, folds)
        chosen = None if split else chosen_model(model, method)
        scorer = find_method(chosen.method if chosen else str(method))
        options = scorer.chosen_options(texture=texture or None)
        if chosen:
            outcomes = list(scorer.score(rows, chosen, options))
        else:
            assert split
            number = None if folds == "all" else folds or FOLDS
            outcomes = list(_across_folds(scorer, options, rows, split, number))
        if not outcomes:
            raise HeadcountError(
                f"{rows[0].table} has no span long enough to score. Label longer spans."
            )
        result = scorer.evaluation(outcomes, split=split)
    if report is not None:
        from headcount.reports.pages import write_report  # Matplotlib is slow to import.

        write_report(Path(report), result, outcomes, _in_words(model or detector, result.method))
    return result


def _in_words(given: object, method: str) -> str:
    """Returns the name of the model or the detector that was scored."""
    if isinstance(given, str | os.PathLike):
        return Path(given).name
    return f"a {method} model from Python" if given else f"the shipped {method} model"


def _of_doors(
    rows: Sequence[Label], *named: PathLike | Model | DetectFunction | None
) -> tuple[Evaluation, list[Any]]:
    """Scores the one detector among `named`, or the default, against the doors' true totals."""
    from headcount.camera.detectors import DEFAULT_DETECTOR, detector_factory
    from headcount.camera.doors import door_evaluation, score_doors

    chosen, *others = [each for each in named if each is not None] or [DEFAULT_DETECTOR]
    if others:
        raise UsageError("Give one detector, model or method.")
    outcomes = list(score_doors(rows, detector_factory(chosen)))
    name = chosen.method if isinstance(chosen, Model) else getattr(chosen, "__name__", str(chosen))
    return door_evaluation(outcomes, method=name), outcomes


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
    method: Method[Any, Any],
    options: Options,
    labels: Sequence[Label],
    split: Split,
    folds: int | None,
) -> Iterator[object]:
    samples = method.samples(labels)
    made = make_folds(samples, split, folds) if samples else []
    for number, fold in enumerate(progress(made, "Folds"), 1):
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
        if known and (unknown := {sample.count or 0 for sample in test} - known):
            log.warning(
                "Fold %d tests a count of %s, which it has no other recording to learn from. "
                "Record each count twice, or split by time.",
                *(number, " and ".join(sorted(map(str, unknown)))),
            )
        yield from method.score(joined(test), model, options)
