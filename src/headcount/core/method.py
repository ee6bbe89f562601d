"""The one contract by which commands, Python functions, batches and the site run a method.

source -> samples -> method.start(model, options) -> processor.update(sample) -> results
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, Generic, TypeVar, get_type_hints

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.labels import Label
from headcount.core.model import Model, new_model
from headcount.core.results import Result, SampleT
from headcount.core.scores import Evaluation, evaluation
from headcount.core.sources import Source

# A video is counted this often, unless the user says otherwise.
EVERY_S = 1.0


class Quantity(StrEnum):
    """A part of a `Result` that a method fills in."""

    COUNT = "count"
    PRESENCE = "presence"
    ACTIVITY = "activity"
    POINTS = "points"
    BOXES = "boxes"
    TRACKS = "tracks"
    ALARM = "alarm"
    REGIONS = "regions"


@dataclass(frozen=True, kw_only=True)
class Options:
    """The choices for one run of a method. A subclass adds a typed field for each choice."""


OptionsT = TypeVar("OptionsT", bound=Options)


class Processor(ABC, Generic[SampleT]):
    """A method's running state for one source. It takes the samples in order of time."""

    @abstractmethod
    def update(self, sample: SampleT) -> Iterable[Result[SampleT]]:
        """Takes the next sample, and returns the results that are now ready.

        That is usually one result. A processor that must first see more returns none, and gives
        them later.
        """

    def finish(self) -> Iterable[Result[SampleT]]:
        """Returns the results that were still held back when the source ended."""
        return ()

    def run(self, samples: Iterable[SampleT]) -> Iterator[Result[SampleT]]:
        """Yields the results of all of a source's samples."""
        for sample in samples:
            yield from self.update(sample)
        yield from self.finish()


class Method(ABC, Generic[SampleT, OptionsT]):
    """A way to turn samples into results. Only `start` and the attributes need to be written.

    Subclass `FrameMethod` or `WindowMethod`, which know how to read their samples.
    """

    name: str
    """The name of its entry point, which its models' cards also hold."""
    reads: tuple[str, ...]
    """The kinds of source that it takes: photo, video or capture."""
    window_s: float = 0
    """The length of each window of packets that it takes. A frame has none."""
    hop_s: float | None = None
    """The time from one window to the next, if they overlap."""
    hears_all_nodes: bool = False
    """Whether its windows hold the `other_nodes`, where several boards send to one port."""
    options: type[OptionsT]
    gives: frozenset[Quantity] = frozenset({Quantity.COUNT})
    measurements: tuple[str, ...] = ()
    """The names under which its results hold whatever else it measures."""
    caution: str = ""
    """A sentence that a table of its results opens with."""
    learns_from_cameras: bool = False
    """Whether a site's cameras can teach it, so that it may start there with no model."""

    @abstractmethod
    def start(self, model: Model, options: OptionsT) -> Processor[SampleT]:
        """Returns a new processor, for one source."""

    @abstractmethod
    def read(
        self, source: Source, model: Model, options: OptionsT, *, every_s: float
    ) -> Iterable[SampleT]:
        """Returns a source's samples. Of a video, one frame is taken in each `every_s`."""

    @abstractmethod
    def samples(self, labels: Sequence[Label]) -> list[Label]:
        """Cuts the labels into the smallest parts that a split may separate."""

    @abstractmethod
    def score(self, labels: Sequence[Label], model: Model, options: OptionsT) -> Iterator[Any]:
        """Yields each label beside what the model makes of it, seeing nothing outside its span."""

    def evaluation(self, scored: Sequence[Any], /, *, split: str | None) -> Evaluation:
        """Returns the figures of what `score` gave."""
        return evaluation(scored, method=self.name, split=split)

    def default_model(self) -> Model:
        """Returns the model to use when none is named. It is empty if the method needs none."""
        return new_model(self.name, {})

    def train(self, labels: Sequence[Label]) -> Model:
        """Returns a model fitted to the labels."""
        raise UsageError(f"The method {self.name} is not trained. Use it as it is.")

    def adapt(self, base: Model, labels: Sequence[Label]) -> Model:
        """Returns a model of another place, adjusted to the few labels of a new one."""
        raise UsageError(f"The method {self.name} cannot adapt a model. Train it afresh.")

    def check(self, model: Model) -> None:
        """Raises KeyError, TypeError or ValueError if a loaded model is not whole."""

    def too_short(self, source: Source) -> HeadcountError:
        """Returns the error for a source that ended before it gave any result."""
        return HeadcountError(f"{source} is too short for {self.name} to give a result.")

    def accepts(self, option: str) -> bool:
        """Tells whether it has an option of this name."""
        return any(field.name == option for field in fields(self.options))

    def chosen_options(self, typed: Mapping[str, object] | None = None, **given: Any) -> OptionsT:
        """Returns its options, with the default for each that is None or absent.

        The values in `typed` came from a user as text or TOML, and are converted to their types.
        """
        chosen = {name: value for name, value in given.items() if value is not None}
        for name in (*chosen, *(typed or ())):
            if not self.accepts(name):
                raise UsageError(f"The method {self.name} has no {name} to choose.")
        for name, value in (typed or {}).items():
            chosen[name] = _converted(name, value, get_type_hints(self.options)[name])
        return self.options(**chosen)


def needs_training(method: str) -> UsageError:
    """Returns the error of a method that ships no model, and was given none."""
    return UsageError(
        f"The method {method} is trained on your own recordings, so it needs a model. "
        f"Make one with: headcount train {method} LABELS --out FILE"
    )


def _converted(name: str, value: object, kind: type) -> object:
    import pydantic  # It is slow to import, and few runs need it.

    try:
        return pydantic.TypeAdapter(kind).validate_python(value)
    except pydantic.ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise UsageError(f"The option {name} cannot be {value!r}. {cause}.") from None
    except pydantic.PydanticUserError:
        raise UsageError(f"The option {name} has an argument of its own. Use that.") from None
