"""The paper's figures, which follow each recording to its end."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from headcount.core.arrays import Floats
from headcount.core.labels import Label
from headcount.core.scores import Evaluation, Outcome, evaluation
from headcount.wifi.windowing import WINDOW_S


@dataclass(frozen=True, eq=False)
class Fit:
    """An outcome, with each bin's share of the bandwidths: observed, and for its count."""

    outcome: Outcome
    edges_hz: Floats
    observed: Floats
    fitted: Floats

    @property
    def label(self) -> Label:
        """The label that spans its window."""
        return self.outcome.label


def by_span(fits: Sequence[Fit]) -> list[list[Fit]]:
    """Returns the fits that have a count, in a list for each labelled span."""
    spans = defaultdict(list)
    for fit in fits:
        if fit.outcome.reading.count is not None:
            spans[fit.label.path, fit.label.place].append(fit)
    return list(spans.values())


def convergence_s(counts: Sequence[int | None]) -> float:
    """Returns the last time that the count was unknown, or over one from the final count."""
    far = [n is None or counts[-1] is None or abs(n - counts[-1]) > 1 for n in counts]
    return WINDOW_S * max((number for number, is_far in enumerate(far, 1) if is_far), default=0)


def seated_evaluation(fits: Sequence[Fit], *, method: str, split: str | None) -> Evaluation:
    """Returns the usual figures, with the paper's final MAE, NMSE and time to converge."""
    result = evaluation([fit.outcome for fit in fits], method=method, split=split)
    if not (finals := [span[-1].outcome for span in by_span(fits)]):
        return result
    counts = defaultdict(list)
    for label, reading, _ in (fit.outcome for fit in fits):
        counts[label.path, label.place].append(reading.count)
    errors = [((o.reading.count or 0) - o.truth, o.truth) for o in finals]
    shares = [(error / truth) ** 2 for error, truth in errors if truth]
    return replace(
        result,
        final_mae=fmean(abs(error) for error, _ in errors),
        nmse=fmean(shares) if shares else None,
        convergence_s=fmean(map(convergence_s, counts.values())),
    )
