"""`wifi-seated`, which sizes a seated crowd by how often someone in it fidgets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headcount.core.arrays import Arrays
from headcount.core.errors import UsageError
from headcount.core.labels import Label
from headcount.core.landmarks import Landmarks
from headcount.core.model import Model, arrays_of, check_shapes, shipped_model
from headcount.core.scores import Evaluation, Outcome
from headcount.wifi import labelled
from headcount.wifi.method import WindowMethod, WindowOptions
from headcount.wifi.seated import autoencoder, clarity, training
from headcount.wifi.seated.counter import SeatedCounter
from headcount.wifi.seated.matching import DIVERGENCES
from headcount.wifi.seated.radios import by_radio
from headcount.wifi.seated.scores import Fit, seated_evaluation

SHIPPED_PATH = Path(__file__).with_name("seated.model")


@dataclass(frozen=True, kw_only=True)
class SeatedOptions(WindowOptions):
    """The options of `wifi-seated`. `divergence` compares observed and predicted bandwidths."""

    divergence: str = "kl"

    def __post_init__(self) -> None:
        if self.divergence not in DIVERGENCES:
            choices = ", ".join(DIVERGENCES)
            raise UsageError(f"There is no divergence {self.divergence!r}. Choose: {choices}.")


class SeatedMethod(WindowMethod[SeatedOptions]):
    """The seated counter. `filmed` finds the landmarks of a labelled row that is not a capture."""

    name = "wifi-seated"
    options = SeatedOptions

    def __init__(self, filmed: Callable[[Label], Landmarks]) -> None:
        self._filmed = filmed

    def default_model(self) -> Model:
        return shipped_model(SHIPPED_PATH)

    def start(self, model: Model, options: SeatedOptions) -> SeatedCounter:
        return SeatedCounter(model, options.divergence)

    def train(self, labels: Sequence[Label]) -> Model:
        return training.train(labels, self._filmed)

    def check(self, model: Model) -> None:
        for each in by_radio(model):
            self._check_prior(arrays_of(each), each.card)

    def _check_prior(self, arrays: Arrays, card: Mapping[str, Any]) -> None:
        shapes = autoencoder.SHAPES | {"person_hz": "steps", "empty_hz": "empty_steps"}
        check_shapes(arrays, shapes, inputs=autoencoder.INPUTS)
        sizes = len(arrays["person_hz"]), len(arrays["empty_hz"]), float(arrays["top_hz"])
        if min(*sizes, card["rate_hz"]) <= 0 or {card["uncalibrated"], card["simulated"]} - {0, 1}:
            raise ValueError("its prior is empty")
        if clarity.GAINS in arrays:
            check_shapes(arrays, {clarity.GAINS: "rows ratios"}, rows=3, ratios=len(clarity.RATIOS))
            if abs(arrays[clarity.GAINS]).max() >= clarity.LARGEST_IN_GAINS:
                raise ValueError("its gains are too large")
        if not 0 <= card.get("masking", 0) <= 1:
            raise ValueError("its masking is not from 0 to 1")
        if not min(card.get("speed_ratios", [1])) > 0:
            raise ValueError("its speed ratios are not above 0")

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        return labelled.checked(labels)[0]

    def score(self, labels: Sequence[Label], model: Model, options: SeatedOptions) -> Iterator[Fit]:
        """Yields each labelled window's outcome, with the distributions behind it."""
        counters = {}
        for label, window in self.labelled_windows(labels, model, options):
            if (key := (label.path, label.place)) not in counters:
                counters[key] = self.start(model, options)
            counter = counters[key]
            [result] = counter.update(window)
            reading = result.reading(str(label.path), self.name)
            outcome = Outcome(label, reading, silent=window.capture is None)
            yield Fit(outcome, counter.edges_hz, counter.observed, counter.fitted)

    def evaluation(self, scored: Sequence[Fit], /, *, split: str | None) -> Evaluation:
        return seated_evaluation(scored, method=self.name, split=split)
