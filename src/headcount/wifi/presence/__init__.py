"""`wifi-presence`: whether anyone is there, moving or at rest, with nothing to record first."""

from collections.abc import Iterator, Sequence
from typing import Any

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.labels import Label
from headcount.core.method import Processor, Quantity
from headcount.core.model import Model, new_model
from headcount.core.records import Flag, flags_where
from headcount.core.results import Result
from headcount.core.sources import Source
from headcount.wifi.method import WindowMethod, WindowOptions
from headcount.wifi.nodes import EachNode
from headcount.wifi.presence.detector import Presence, PresenceDetector
from headcount.wifi.presence.motion import LONGEST_SPAN_S
from headcount.wifi.windowing import Window

# Below this rate, a walker can pass for noise. It leaves room for a sender of 10 packets/s to vary.
FULL_RATE_HZ = 8

NO_MEDICAL_DEVICE = (
    "This is no medical device. Never rely on its breathing rate, or on the lack of one, "
    "for anyone's health or safety."
)


class PresenceProcessor(Processor[Window]):
    """Gives a result for each second of one board."""

    def __init__(self) -> None:
        self._detector, self._rate_hz = PresenceDetector(), 0.0

    def update(self, window: Window) -> Iterator[Result[Window]]:
        # Packets come in bursts, so one thin second is no low rate.
        best_rate_hz, self._rate_hz = max(self._rate_hz, window.rate_hz), window.rate_hz
        for presence in self._detector.update(window):
            is_silent = presence.moving is None and window.capture is None
            flags = {
                Flag.NO_SIGNAL: is_silent,
                Flag.LOW_RATE: not is_silent
                and (presence.moving is None or best_rate_hz < FULL_RATE_HZ),
                Flag.LEARNING: presence.moving is not None and presence.present is None,
                Flag.SIMULATED: window.simulated,
            }
            # Someone who keeps still can be missed, so the range of nobody reaches 1.
            nobody: dict[str, Any] = {"count": 0, "low": 0, "high": 1}
            yield Result(
                window,
                **nobody if presence.present is False else {},
                flags=flags_where(flags),
                measurements=presence._asdict(),
            )


class PresenceMethod(WindowMethod[WindowOptions]):
    """The method. It has nothing to train, so its model is only a card."""

    name = "wifi-presence"
    window_s = 1.0
    hears_all_nodes = True
    gives = frozenset({Quantity.PRESENCE})
    measurements = Presence._fields
    caution = NO_MEDICAL_DEVICE

    def default_model(self) -> Model:
        return new_model(self.name, {}, data="none: it is not trained", caution=self.caution)

    def start(self, model: Model, options: WindowOptions) -> EachNode:
        return EachNode(PresenceProcessor)

    def too_short(self, source: Source) -> HeadcountError:
        return HeadcountError(
            f"{source} is shorter than the {LONGEST_SPAN_S:g} s that one reading needs. "
            "Record for longer."
        )

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        raise _no_counts()

    def score(
        self, labels: Sequence[Label], model: Model, options: WindowOptions
    ) -> Iterator[object]:
        raise _no_counts()


def _no_counts() -> UsageError:
    return UsageError(
        "wifi-presence gives no count to score. Evaluate wifi, whose shipped model uses it, or "
        "write its readings with: headcount count --method wifi-presence --out FILE.csv"
    )


METHOD = PresenceMethod()
