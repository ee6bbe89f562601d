"""Two tiny methods, as another package would add them."""

from dataclasses import dataclass

import cv2

from headcount import extend


@dataclass(frozen=True, kw_only=True)
class LampOptions(extend.FrameOptions):
    least_grey: int = 200


class LampCounter(extend.FrameProcessor):
    def __init__(self, options):
        super().__init__()
        self.least_grey = options.least_grey

    def measure(self, checked):
        lit = checked.frame.rgb.min(axis=2) >= self.least_grey
        lamps = cv2.connectedComponents(lit.view("uint8"))[0] - 1
        measured = {"lit_share": float(lit.mean())}
        return extend.Result(checked.frame, count=lamps, low=0, high=lamps, measurements=measured)


class Lamps(extend.FrameMethod):
    name = "lamps"
    options = LampOptions
    measurements = ("lit_share",)

    def start(self, model, options):
        return LampCounter(options)


class RippleMeter(extend.Processor):
    def update(self, window):
        if not window.usable:
            return [extend.Result(window, flags=("no_signal",))]
        ripple = float(window.amplitude.std(axis=1).mean())
        return [extend.Result(window, measurements={"ripple": ripple})]


class Ripple(extend.WindowMethod):
    name = "ripple"
    window_s = 2.0
    hop_s = 1.0
    measurements = ("ripple",)

    def start(self, model, options):
        return RippleMeter()


LAMPS = Lamps()
RIPPLE = Ripple()
