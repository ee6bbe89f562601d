"""The method `wifi`, and its model from other rooms with what little is known of a new one.

The new room gets a small model of its own. Counts that it was not shown come from the other
rooms' levels of movement, moved towards those of the nearest counts that it was shown.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from headcount.core.arrays import Arrays, Floats, Integers
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.labels import Label
from headcount.core.model import Model, arrays_of, check_shapes, new_model, shipped_model, under
from headcount.core.records import Flag
from headcount.core.results import Result
from headcount.wifi.learning.counter import LearntCounter, WindowCounter
from headcount.wifi.learning.learner import WindowFeatures
from headcount.wifi.learning.method import LearntMethod
from headcount.wifi.room.rough import RoughCounter, check_rough, level_of
from headcount.wifi.windowing import Window

SHIPPED_PATH = Path(__file__).with_name("wifi.model")

# The prefix under which an adapted model keeps the arrays of the other rooms' model.
BASE = "base/"

# The deviation of the part of a log level's shift between rooms that all counts share.
ALL_COUNTS_SPREAD = 0.05

# The deviation of the part that only nearby counts share.
NEAR_COUNTS_SPREAD = 0.15

# The deviation of the part that belongs to one recording, which is the process's noise.
RECORDING_SPREAD = 0.15

# The kernel's length scale, in the log of the ratio of two counts.
NEAR_LOG_RATIO = 0.5


class AdaptedCounter(LearntCounter):
    """Runs the new room's model and the other rooms' together, and picks between them."""

    def __init__(self, own: WindowCounter, base: LearntCounter, model: Model) -> None:
        self._own, self._base = own, base
        self._shown = set(arrays_of(model)["counts"].tolist())
        self._most = int(arrays_of(model)[f"{BASE}counts"].max())

    def update(self, window: Window) -> list[Result[Window]]:
        return [self._either(*self._own.update(window), *self._base.update(window))]

    def result_from(self, window: Window, features: WindowFeatures) -> Result[Window]:
        return self._either(
            *(each.result_from(window, features) for each in (self._own, self._base))
        )

    def _either(self, own: Result[Window], base: Result[Window]) -> Result[Window]:
        """Returns the new room's result where it can be trusted, and else the base's."""
        is_rough = Flag.UNCALIBRATED in base.flags
        if own.count is None or base.count is None or not (is_rough or Flag.DRIFTED in base.flags):
            return base
        if is_rough and own.count == 0 < base.count:  # Only the shipped model senses breathing.
            return base
        # The new room's model takes any count that it was not shown for one that it was.
        knows_neighbours = {own.count - 1, min(own.count + 1, self._most)} <= self._shown
        agrees = base.count in self._shown and abs(base.count - own.count) < 2
        if Flag.DRIFTED in own.flags or not (knows_neighbours or agrees):
            return base
        flags = tuple(f for f in own.flags if f != Flag.AT_LIMIT or own.count >= self._most)
        doubt = () if knows_neighbours or own.count == 0 else (base.low, base.high)
        ends = [end for end in (own.low, own.high, *doubt) if end is not None]
        return replace(own, low=min(ends), high=max(ends), flags=flags)


class AdaptingMethod(LearntMethod):
    """A learnt method whose models can be carried to a new room with few labels."""

    learns_from_cameras = True

    def default_model(self) -> Model:
        return shipped_model(SHIPPED_PATH)

    def train(self, labels: Sequence[Label]) -> Model:
        """Returns a model fitted to the labels.

        A labels file with only the empty room, beside fuller ones, is taken as a new room to adapt
        to.
        """
        counts = defaultdict(set)
        for label in labels:
            counts[label.table].add(label.count)
        new = [label for label in labels if counts[label.table] == {0}]
        if new and any(0 in each and len(each) > 1 for each in counts.values()):
            return self.adapt(super().train([row for row in labels if row not in new]), new)
        return super().train(labels)

    def adapt(self, base: Model, labels: Sequence[Label]) -> Model:
        """Returns one model that holds a new room's own, and `base` with its levels shifted."""
        if base.method != self.name:
            raise UsageError(f"Only a {self.name} model can be adapted, not a {base.method} one.")
        if base.card.get("activities_only") or any(label.count is None for label in labels):
            raise UsageError("Adapting needs counts, both in the model and in every row.")
        base, own = _base_of(base) or base, self.train_on(labels, len)
        ours, theirs = arrays_of(own), dict(arrays_of(base))
        if _is_rough(base):
            levels = level_of(ours["gauges"], theirs["gauge_offset"])
            theirs["levels"] = theirs["levels"] + _level_shifts(ours["counts"], levels, theirs)
        else:
            _check_same_radio(labels[0].table, own, base)
            theirs["level_shift"] = _level_shifts(ours["counts"], ours["levels"], theirs)
        transmitters = sorted({*own.card["transmitters"], *base.card.get("transmitters", ())})
        card = {**own.card, "transmitters": transmitters, "base": base.card}
        if len(ours["counts"]) == 1:  # a model of one class cannot be wrong
            card["held_out"] = {"split": None, "samples": 0}
        shown = ", ".join(map(str, np.unique(ours["counts"])))
        against = f"only the counts {shown}; check the others with evaluate"
        if caveat := card["held_out"].get("against"):
            against += f". Those are {caveat}"
        card["held_out"] |= {"against": against}
        return new_model(arrays=ours | {BASE + name: x for name, x in theirs.items()}, **card)

    def check(self, model: Model) -> None:
        if _is_rough(model):
            check_rough(arrays_of(model))
            return
        super().check(model)
        if base := _base_of(model):
            self.check(base)
        if base and not _is_rough(base):
            check_shapes(arrays_of(base), dict.fromkeys(("levels", "level_shift"), "classes two"))

    def counter(self, model: Model) -> LearntCounter:
        if _is_rough(model):
            return RoughCounter(model)
        own, base = WindowCounter(self.learner, model), _base_of(model)
        return AdaptedCounter(own, self.counter(base), model) if base else own


def _is_rough(model: Model) -> bool:
    return bool(model.card.get("uncalibrated"))


def _check_same_radio(table: str, own: Model, base: Model) -> None:
    widths = [each.card["packet_shapes"][0]["subcarriers"] for each in (own, base)]
    if widths[0] != widths[1]:
        raise HeadcountError(
            f"{table} has captures of {widths[0]} usable subcarriers, and the model expects "
            f"{widths[1]}. Adapt a model from the same kind of radio, or the shipped one: wifi."
        )


def _level_shifts(our_counts: Integers, our_levels: Floats, theirs: Arrays) -> Floats:
    """Returns how far each of their classes' levels shifts in the new room.

    It is the mean of a Gaussian process, given the shifts of the counts that both models know.
    """

    def kernel(first: Integers, second: Integers) -> Floats:
        apart = np.log(np.maximum(first, 1)[:, None] / second) / NEAR_LOG_RATIO
        return ALL_COUNTS_SPREAD**2 + NEAR_COUNTS_SPREAD**2 * np.exp(-(apart**2) / 2)

    both = (our_counts > 0) & np.isin(our_counts, theirs["counts"])
    counts, levels = our_counts[both], our_levels[both]
    usual = [theirs["levels"][theirs["counts"] == count].mean(axis=0) for count in counts]
    shifts = levels - np.reshape(usual, levels.shape)
    noisy = kernel(counts, counts) + RECORDING_SPREAD**2 * np.eye(len(counts))
    return kernel(theirs["counts"], counts) @ np.linalg.solve(noisy, shifts)


def _base_of(model: Model) -> Model | None:
    """Returns the other rooms' model within an adapted one, or None if it is not adapted."""
    return (
        Model(model.card["base"], under(BASE, arrays_of(model))) if "base" in model.card else None
    )
