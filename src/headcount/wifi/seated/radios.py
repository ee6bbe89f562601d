"""A model may hold a prior for each of several kinds of radio.

With one antenna or fewer packets, a radio misses faint fidgets. A better radio's prior would then
undercount the crowd.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

from headcount.core.model import Model, arrays_of, under
from headcount.wifi.seated.spectrogram import has_phase_differences
from headcount.wifi.windowing import Window

# What a model's card says of each radio but its first. That radio's arrays are under the prefix.
RADIO_KEYS = ("rate_hz", "has_phase")
PREFIX = "radio{}/"


def joined(first: Model, others: Sequence[Model]) -> Model:
    """Returns one model that holds several. Each one's card has the `RADIO_KEYS`."""
    arrays = dict(arrays_of(first))
    for number, other in enumerate(others):
        arrays |= {PREFIX.format(number) + name: x for name, x in arrays_of(other).items()}
    radios = [{key: other.card[key] for key in RADIO_KEYS} for other in others]
    return Model({**first.card, "other_radios": radios}, arrays)


@lru_cache(maxsize=16)
def by_radio(model: Model) -> list[Model]:
    """Returns a model for each radio. Most models have just the one that they were trained on."""
    others = (
        Model({**model.card, **radio}, under(PREFIX.format(number), arrays_of(model)))
        for number, radio in enumerate(model.card.get("other_radios", ()))
    )
    return [model, *others]


def nearest_radio(model: Model, window: Window) -> Model:
    """Returns the model of the radio that is most like the one that heard a window."""
    assert window.capture
    has_phase = has_phase_differences(window.capture.csi[:, :, 0])

    def unlike(each: Model) -> tuple[bool, float]:
        rates_apart = abs(math.log(each.card["rate_hz"] / window.rate_hz))
        return each.card.get("has_phase") != has_phase, rates_apart

    return min(by_radio(model), key=unlike)
