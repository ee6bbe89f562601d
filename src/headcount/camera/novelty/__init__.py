"""`novelty`, the default for `watch`, flags movement that is faster than is usual at its place."""

from collections.abc import Iterator, Sequence

import numpy as np

from headcount.camera.alarms import (
    FIRST_SCORE_WITHIN_S,
    AlarmScorer,
    Span,
    alarms_of,
    checked_spans,
)
from headcount.camera.novelty.speeds import (
    COLUMNS,
    FALSE_ALARM_SHARE,
    MOVING,
    ROWS,
    AnomalyScore,
    NormalFootage,
    SpeedMeter,
    learn,
)
from headcount.camera.stabiliser import SteadyFrame
from headcount.camera.tracking.method import WatchMethod, WatchOptions
from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.model import Model, arrays_of, check_shapes, new_model
from headcount.core.progress import progress
from headcount.core.results import Alarm
from headcount.core.verdicts import Verdict

# With no model, what is usual is learnt from this much footage in which something moves.
LEARN_S = 10.0

# Something moves if this many cells are above this speed, in picture sizes a second.
BUSY_CELLS = 3
BUSY_SPEED = 2 * MOVING

# Training is refused with fewer speed maps than this.
FEWEST_MAPS = 10


class Novelty(WatchMethod):
    """This method learns from normal footage. Its default model is empty, and learns on the way."""

    name = "novelty"

    def scorer(self, model: Model, options: WatchOptions) -> AlarmScorer:
        if not (arrays := arrays_of(model)):
            return SelfTaughtScorer(options.learn_s)
        return SpeedScorer(arrays["usual"], float(arrays["threshold"]))

    def train(self, labels: Sequence[Label]) -> Model:
        spans = [span for span in checked_spans(labels) if not span.abnormal]
        footage = NormalFootage()
        for span in progress(spans, "Reading normal footage"):
            meter = SpeedMeter()
            for steady in Span.of(span).steady_frames():
                if (speeds := meter.speeds(steady)) is not None:
                    footage.add(steady.time_s, speeds)
        if len(footage.maps) < FEWEST_MAPS:
            raise HeadcountError(
                f"{labels[0].table} has too little footage labelled normal, which is all that "
                "novelty learns from. Label 10 s or more in which people move as usual."
            )
        usual, threshold, levels = learn(footage.maps)
        false_alarms = round(float((levels > threshold).mean()), 4)
        return new_model(
            "novelty",
            {"usual": usual, "threshold": np.array(threshold)},
            data={"files": sorted({span.path.name for span in spans})},
            most_false_alarms=FALSE_ALARM_SHARE,
            held_out={"split": "time", "samples": len(levels), "false_alarms": false_alarms},
        )

    def check(self, model: Model) -> None:
        arrays, shapes = arrays_of(model), {"usual": "rows columns", "threshold": ""}
        if not arrays and "held_out" not in model.card:
            return
        check_shapes(arrays, shapes, rows=ROWS, columns=COLUMNS)
        if min(arrays["usual"].min(), arrays["threshold"]) <= 0:
            raise ValueError("its speeds are not above 0")

    def score(
        self, labels: Sequence[Label], model: Model, options: WatchOptions
    ) -> Iterator[Verdict]:
        for span in progress(checked_spans(labels), "Scoring"):
            frames = Span.of(span).steady_frames()
            for steady, alarm in alarms_of(self.scorer(model, options), frames):
                yield Verdict(span, steady.time_s, *(alarm[:2] if alarm else (None, False)))


class SpeedScorer(AlarmScorer):
    """Scores the speed at each place against the usual one there."""

    warm_up_s = FIRST_SCORE_WITHIN_S

    def __init__(self, usual: Floats, threshold: float, meter: SpeedMeter | None = None) -> None:
        self._anomaly, self._threshold = AnomalyScore(usual), threshold
        self._meter = meter or SpeedMeter()
        self._alarm: Alarm | None = None

    def update(self, steady: SteadyFrame) -> Alarm | None:
        return self.score(steady, self._meter.speeds(steady))

    def score(self, steady: SteadyFrame, speeds: Floats | None) -> Alarm | None:
        """Returns the alarm of a frame's speeds, or the last one if it has no new speeds."""
        if speeds is not None:
            score = self._anomaly.add(steady.time_s, speeds) / self._threshold
            place = self._anomaly.place()
            where = None if place is None else steady.reported_box(place * np.tile(steady.size, 2))
            self._alarm = Alarm(score, score > 1, where)
        return None if steady.covered else self._alarm


class SelfTaughtScorer(AlarmScorer):
    """Learns from the first `learn_s`, or until it has seen `LEARN_S` of movement."""

    def __init__(self, learn_s: float | None) -> None:
        self._learn_s, self._meter, self._footage = learn_s, SpeedMeter(), NormalFootage()
        self._busy_s = self._measured_s = 0.0
        self._trained: SpeedScorer | None = None

    def update(self, steady: SteadyFrame) -> Alarm | None:
        if self._trained:
            return self._trained.update(steady)
        if (speeds := self._meter.speeds(steady)) is not None:
            self._footage.add(steady.time_s, speeds)
            if (speeds > BUSY_SPEED).sum() >= BUSY_CELLS:
                self._busy_s += min(steady.time_s - self._measured_s, 1)
            self._measured_s = steady.time_s
        enough = steady.time_s >= self._learn_s if self._learn_s else self._busy_s >= LEARN_S
        if not (enough and (maps := self._footage.maps)):
            return None
        usual, threshold, _ = learn(maps)
        self._trained, self._footage = SpeedScorer(usual, threshold, self._meter), NormalFootage()
        return self._trained.score(steady, maps[-1][1])


METHOD = Novelty()
