"""`novelty`, the default for `watch`, flags movement that is faster than is usual at its place."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from headcount.camera.alarms import (
    FIRST_SCORE_WITHIN_S,
    AlarmScorer,
    Span,
    alarms_of,
    checked_spans,
)
from headcount.camera.novelty.speeds import (
    BODY_CELLS,
    COLUMNS,
    FALSE_ALARM_SHARE,
    FIRST_BODY_CELLS,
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

# With no model, a place's speeds count once it has seen this much movement. It learns again after
# each as much more.
LEARN_S = 300.0

# Even then, a cell counts only if something has moved in it for this long.
KNOWN_AFTER_S = 10.0

# Nobody has checked that footage to be normal. So an alarm needs this many times the threshold, for
# this long.
UNCHECKED_MARGIN = 1.3
LASTS_S = 1.0

# Training measures its false alarms on this last share of the footage, by a model of the rest.
# Less than the second time of it is too short to tell their rate.
HELD_OUT_SHARE = 0.3
ENOUGH_HELD_OUT_S = 600

# An alarm that returns within this long is the same one.
SAME_ALARM_S = 1.5

# Something moves if this many cells are above this speed, in picture sizes a second.
BUSY_CELLS = 3
BUSY_SPEED = 2 * MOVING

# Training is refused with fewer speed maps than this.
FEWEST_MAPS = 10

log = logging.getLogger(__name__)


class Novelty(WatchMethod):
    """This method learns from normal footage. Its default model is empty, and learns on the way."""

    name = "novelty"

    def scorer(self, model: Model, options: WatchOptions) -> AlarmScorer:
        if not (arrays := arrays_of(model)):
            return TimedLearner(options.learn_s) if options.learn_s else LastingLearner()
        body_cells = float(arrays.get("body_cells", FIRST_BODY_CELLS))
        return SpeedScorer(arrays["usual"], float(arrays["threshold"]), body_cells=body_cells)

    def sees_rushes(self, model: Model, options: WatchOptions) -> bool:
        return not (arrays_of(model) or options.learn_s)

    def train(self, labels: Sequence[Label]) -> Model:
        spans = [span for span in checked_spans(labels) if not span.abnormal]
        footage, places = NormalFootage(), []
        for number, span in enumerate(progress(spans, "Reading normal footage")):
            for time_s, speeds in _speed_maps(Span.of(span)):
                footage.add(time_s, speeds)
                places.append((number, time_s))
        if len(footage.maps) < FEWEST_MAPS:
            raise HeadcountError(
                f"{labels[0].table} has too little footage labelled normal, which is all that "
                "novelty learns from. Label 10 s or more in which people move as usual."
            )
        usual, threshold = learn(footage.maps)
        # The maps that are kept may be thinned, so the later footage is read again.
        number, from_s = places[math.ceil((1 - HELD_OUT_SHARE) * len(places))]
        later = [
            Span.of(spans[number])._replace(start_s=from_s),
            *map(Span.of, spans[number + 1 :]),
        ]
        earlier = footage.maps[: int((1 - HELD_OUT_SHARE) * len(footage.maps))]
        return new_model(
            "novelty",
            {"usual": usual, "threshold": np.array(threshold), "body_cells": np.array(BODY_CELLS)},
            data={"files": sorted({span.path.name for span in spans})},
            most_false_alarms=FALSE_ALARM_SHARE,
            held_out=_false_alarms(*learn(earlier), later),
        )

    def check(self, model: Model) -> None:
        arrays, shapes = arrays_of(model), {"usual": "rows columns", "threshold": ""}
        if not arrays and "held_out" not in model.card:
            return
        check_shapes(arrays, shapes, rows=ROWS, columns=COLUMNS)
        if min(arrays["usual"].min(), arrays["threshold"]) <= 0:
            raise ValueError("its speeds are not above 0")
        if not 0 < float(arrays.get("body_cells", FIRST_BODY_CELLS)) < ROWS:
            raise ValueError("its smoothing is out of range")

    def score(
        self, labels: Sequence[Label], model: Model, options: WatchOptions
    ) -> Iterator[Verdict]:
        for span in progress(checked_spans(labels), "Scoring"):
            for time_s, alarm in self._alarms_in(Span.of(span), model, options):
                yield Verdict(span, time_s, *(alarm[:2] if alarm else (None, False)))

    def _alarms_in(
        self, span: Span, model: Model, options: WatchOptions
    ) -> Iterator[tuple[float, Alarm | None]]:
        if self.sees_rushes(model, options):
            results = self.start(model, options).run(span.frames())
            return ((result.sample.time_s, result.alarm) for result in results)
        alarms = alarms_of(self.scorer(model, options), span.steady_frames())
        return ((steady.time_s, alarm) for steady, alarm in alarms)


def _speed_maps(span: Span) -> Iterator[tuple[float, Floats]]:
    meter = SpeedMeter()
    for steady in span.steady_frames():
        if (speeds := meter.speeds(steady)) is not None:
            yield steady.time_s, speeds


def _false_alarms(usual: Floats, threshold: float, normal: Sequence[Span]) -> dict[str, Any]:
    """Returns a card's figures: the alarms that a model raises in normal footage."""
    from scipy.special import gammaincinv  # It is slow to import, and watching does not need it.

    flagged, alarms, duration_s = [], 0, 0.0
    for span in progress(normal, "Counting false alarms"):
        anomaly, flagged_s, time_s = AnomalyScore(usual), -math.inf, span.start_s
        for time_s, speeds in _speed_maps(span):
            flagged.append(anomaly.add(time_s, speeds) > threshold)
            alarms += flagged[-1] and time_s - flagged_s > SAME_ALARM_S
            flagged_s = time_s if flagged[-1] else flagged_s
        duration_s += time_s - span.start_s
    hours = max(duration_s, 0.1) / 3600
    # This is the upper end of a Poisson rate's 95% interval.
    most_per_hour = round(float(gammaincinv(alarms + 1, 0.95) / hours), 1)
    if is_short := duration_s < ENOUGH_HELD_OUT_S:
        log.warning(
            "The %.0f s held out are too short to tell the rate of false alarms, which may be "
            "up to %.0f an hour. Give 35 minutes of normal footage or more.",
            *(duration_s, most_per_hour),
        )
    return {
        "split": "time",
        "samples": len(flagged),
        "false_alarms": round(sum(flagged) / max(len(flagged), 1), 4),
        "duration_s": round(duration_s, 1),
        "alarms_per_hour": round(float(alarms / hours), 1),
        "most_alarms_per_hour": most_per_hour,
        "too_short_to_tell": bool(is_short),
    }


class SpeedScorer(AlarmScorer):
    """Scores the speed at each place against the usual one there."""

    warm_up_s = FIRST_SCORE_WITHIN_S

    def __init__(
        self,
        usual: Floats,
        threshold: float,
        meter: SpeedMeter | None = None,
        *,
        body_cells: float = BODY_CELLS,
    ) -> None:
        self._anomaly, self._threshold = AnomalyScore(usual, body_cells), threshold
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


class TimedLearner(AlarmScorer):
    """Takes the first `learn_s` as normal, and then scores against that."""

    def __init__(self, learn_s: float) -> None:
        self._learn_s, self._meter, self._footage = learn_s, SpeedMeter(), NormalFootage()
        self._trained: SpeedScorer | None = None

    def update(self, steady: SteadyFrame) -> Alarm | None:
        if self._trained:
            return self._trained.update(steady)
        if (speeds := self._meter.speeds(steady)) is not None:
            self._footage.add(steady.time_s, speeds)
        if steady.time_s < self._learn_s or not (maps := self._footage.maps):
            return None
        self._trained, self._footage = SpeedScorer(*learn(maps), self._meter), NormalFootage()
        return self._trained.score(steady, maps[-1][1])


class LastingLearner(AlarmScorer):
    """Scores nothing until it has seen `LEARN_S` of movement, and never stops learning."""

    takes_every_frame = False

    def __init__(self) -> None:
        self._meter = SpeedMeter()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._footage = NormalFootage()
        self._unlearnt_s = self._measured_s = self._calm_s = 0.0
        self._moving_s = np.zeros((ROWS, COLUMNS))
        self._trained: SpeedScorer | None = None

    def update(self, steady: SteadyFrame) -> Alarm | None:
        if steady.new_scene:
            self._start_afresh()
        if (speeds := self._meter.speeds(steady)) is not None:
            self._learn_from(steady.time_s, speeds)
        alarm = self._trained.score(steady, speeds) if self._trained else None
        if alarm is None or not alarm.abnormal:
            self._calm_s = steady.time_s
        elif steady.time_s - self._calm_s < LASTS_S:
            return alarm._replace(score=1.0, abnormal=False)
        return alarm

    def _learn_from(self, time_s: float, speeds: Floats) -> None:
        step_s, self._measured_s = min(time_s - self._measured_s, 1), time_s
        if (speeds > BUSY_SPEED).sum() >= BUSY_CELLS:
            self._footage.add(time_s, speeds)
            self._unlearnt_s += step_s
            self._moving_s += step_s * (speeds > MOVING)
        if self._unlearnt_s >= LEARN_S:
            usual, threshold = learn(self._footage.maps)
            usual[self._moving_s < KNOWN_AFTER_S] = np.inf
            self._trained, self._unlearnt_s = SpeedScorer(usual, UNCHECKED_MARGIN * threshold), 0


METHOD = Novelty()
