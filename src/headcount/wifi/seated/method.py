from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from headcount.core.errors import UsageError
from headcount.core.labels import Label
from headcount.core.landmarks import Landmarks
from headcount.core.method import Source, name_of
from headcount.core.model import Model, arrays_of, check_shapes, shipped_model
from headcount.core.readings import Flag, Reading
from headcount.core.scores import Outcome
from headcount.wifi.learning import examples
from headcount.wifi.seated import autoencoder, training
from headcount.wifi.seated.counter import SeatedCounter
from headcount.wifi.seated.matching import DIVERGENCES
from headcount.wifi.seated.scores import Fit, seated_evaluation
from headcount.wifi.selection import Wish
from headcount.wifi.sources import readings_of

SHIPPED_PATH = Path(__file__).with_name("seated.model")


@dataclass(frozen=True)
class SeatedMethod:
    """`filmed` gives the landmarks of a row that is not a capture."""

    filmed: Callable[[Label], Landmarks]
    evaluation = staticmethod(seated_evaluation)

    def shipped(self) -> Model:
        return shipped_model(SHIPPED_PATH)

    def train(self, labels: Sequence[Label]) -> Model:
        return training.train(labels, self.filmed)

    def check(self, model: Model) -> None:
        arrays, card = arrays_of(model), model.card
        shapes = autoencoder.SHAPES | {"person_hz": "steps", "empty_hz": "empty_steps"}
        check_shapes(arrays, shapes, inputs=autoencoder.INPUTS)
        sizes = len(arrays["person_hz"]), len(arrays["empty_hz"]), float(arrays["top_hz"])
        if min(*sizes, card["rate_hz"]) <= 0 or {card["uncalibrated"], card["simulated"]} - {0, 1}:
            raise ValueError("its prior is empty")
        if not 0 <= card.get("masking", 0) <= 1:
            raise ValueError("its masking is not from 0 to 1")

    def counter(self, model: Model, source: str) -> SeatedCounter:
        if (name := model.card.get("divergence")) not in DIVERGENCES:
            raise UsageError(f"There is no divergence {name!r}. Choose: {', '.join(DIVERGENCES)}.")
        return SeatedCounter(model, source)

    def count(self, source: Source, model: Model, *, every_s: float) -> Iterator[Reading]:
        name, flags = name_of(source), (Flag.LEARNING.value,)
        too_short = Reading(
            source=name, time_s=0, method=model.method, count=None, low=None, high=None, flags=flags
        )
        return readings_of(source, model, self.counter(model, name).reading, too_short)

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        return examples.checked(labels)[0]

    def score(self, labels: Sequence[Label], model: Model) -> Iterator[Fit]:
        spans, counters = examples.checked(labels)[0], {}
        for label, window in examples.labelled_windows(spans, Wish.of(model)):
            if (key := (label.path, label.place)) not in counters:
                counters[key] = self.counter(model, str(label.path))
            counter = counters[key]
            outcome = Outcome(label, counter.reading(window), silent=window.capture is None)
            yield Fit(outcome, counter.edges_hz, counter.observed, counter.fitted)
