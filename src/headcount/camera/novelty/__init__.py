"""`novelty`, the default for `watch`: movement faster than is usual at its place."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from headcount.camera.alarms import Alarm, Judged, Span, checked_spans, from_the_start
from headcount.camera.footage.shots import Shot
from headcount.camera.novelty.speeds import COLUMNS, ROWS, speed_maps
from headcount.camera.novelty.usual import (
    FALSE_ALARM_SHARE,
    MOVING,
    NormalFootage,
    Strangeness,
    learn,
)
from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.model import Model, arrays_of, check_shapes, new_model
from headcount.core.progress import track
from headcount.core.verdicts import Verdict, alarm_evaluation

LEARN_S = 10.0
FEWEST_MAPS, BUSY_CELLS = 10, 3


class Novelty:
    evaluation = staticmethod(alarm_evaluation)

    def shipped(self) -> None:
        return None

    def train(self, labels: Sequence[Label]) -> Model:
        spans = [span for span in checked_spans(labels) if not span.abnormal]
        footage = NormalFootage()
        for span in track(spans, "Reading normal footage"):
            for shot, speeds in speed_maps(Span.of(span).shots()):
                if speeds is not None:
                    footage.add(shot.time_s, speeds)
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
        check_shapes(arrays, shapes, rows=ROWS, columns=COLUMNS)
        if min(arrays["usual"].min(), arrays["threshold"]) <= 0:
            raise ValueError("its speeds are not above 0")

    def alarms(self, shots: Iterable[Shot], model: Model) -> Judged:
        arrays = arrays_of(model)
        return from_the_start(
            _judge(speed_maps(shots), arrays["usual"], float(arrays["threshold"]))
        )

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        return checked_spans(labels)

    def score(self, labels: Sequence[Label], model: Model) -> Iterator[Verdict]:
        for span in track(checked_spans(labels), "Scoring"):
            for shot, alarm in self.alarms(Span.of(span).shots(), model):
                yield Verdict(span, shot.time_s, *(alarm[:2] if alarm else (None, False)))


def self_taught_alarms(shots: Iterable[Shot], learn_s: float | None) -> Judged:
    """Learns from the first `learn_s`, or until it has seen `LEARN_S` of movement."""
    maps, footage = speed_maps(shots), NormalFootage()
    busy_s = before_s = 0.0
    for shot, speeds in maps:
        if speeds is not None:
            footage.add(shot.time_s, speeds)
            if (speeds > 2 * MOVING).sum() >= BUSY_CELLS:
                busy_s += min(shot.time_s - before_s, 1)
            before_s = shot.time_s
        if footage.maps and (busy_s >= LEARN_S if learn_s is None else shot.time_s >= learn_s):
            usual, threshold, _ = learn(footage.maps)
            yield from _judge(chain([(shot, footage.maps[-1][1])], maps), usual, threshold)
            return
        yield shot, None


def _judge(maps: Iterable[tuple[Shot, Floats | None]], usual: Floats, threshold: float) -> Judged:
    strangeness, alarm = Strangeness(usual), None
    for shot, speeds in maps:
        if speeds is not None:
            score, place = strangeness.add(shot.time_s, speeds) / threshold, strangeness.place()
            alarm = Alarm(
                score, score > 1, None if place is None else place * np.tile(shot.size, 2)
            )
        yield shot, None if shot.covered else alarm


METHOD = Novelty()
