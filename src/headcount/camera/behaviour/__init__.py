"""`behaviour` raises alarms by wavelet and particle features, a Grey Wolf search and XGBoost."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np

from headcount.camera.alarms import AlarmScorer, Span, checked_spans, warm_up
from headcount.camera.behaviour.classifier import (
    TRAJECTORY_WEIGHTS,
    Classifier,
    choose_features,
    fit_regression,
    fit_trees,
)
from headcount.camera.behaviour.features import FEATURES, WINDOW_S, MovementMeter
from headcount.camera.behaviour.trajectories import TRAJECTORY_FEATURES
from headcount.camera.motion.foreground import FIRST_BACKGROUND_S
from headcount.camera.stabiliser import SteadyFrame
from headcount.camera.tracking.method import WatchMethod, WatchOptions
from headcount.core.arrays import Arrays, Floats
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.method import needs_training
from headcount.core.model import Model, arrays_of, check_shapes, new_model
from headcount.core.progress import progress
from headcount.core.results import Alarm
from headcount.core.scores import card_figures
from headcount.core.splits import make_folds
from headcount.core.verdicts import Verdict, alarm_evaluation

# The number of folds for choosing features, and for the held-out figures on a model's card.
FOLDS = 4

# Training needs this many normal clips, and as many abnormal ones.
FEWEST_OF_EACH = 2

# A clip shorter than this, such as a span's remainder, is dropped unless there is no other.
SHORTEST_S = 1.6

# Both kinds weigh the same in training, so a clip is abnormal above even odds.
ALARM_PROBABILITY = 0.5


class Behaviour(WatchMethod):
    """This method learns from both normal and abnormal clips. It ships no model."""

    name = "behaviour"

    def default_model(self) -> Model:
        raise needs_training(self.name)

    def scorer(self, model: Model, options: WatchOptions) -> AlarmScorer:
        return BehaviourScorer(Classifier(arrays_of(model)))

    def train(self, labels: Sequence[Label]) -> Model:
        spans = checked_spans(labels)
        if len({span.abnormal for span in spans}) < 2:
            raise HeadcountError(
                f"{labels[0].table} has only {'abnormal' if spans[0].abnormal else 'normal'} rows, "
                "and behaviour needs both kinds. With normal footage alone, train novelty."
            )
        clips, features = examples(spans)
        abnormal = np.array([clip.abnormal for clip in clips], bool)
        if min(abnormal.sum(), (~abnormal).sum()) < FEWEST_OF_EACH:
            raise HeadcountError(
                f"{labels[0].table} is too small: behaviour needs {FEWEST_OF_EACH} clips of "
                f"{WINDOW_S:g} s of each kind, and does better with a hundred."
            )
        verdicts = []
        for training, test in progress(
            make_folds(clips, "group", FOLDS), "Testing on held-out clips"
        ):
            if 0 < abnormal[training].sum() < len(training):
                classifier = Classifier(fit([clips[i] for i in training], features[training]))
                verdicts += _verdicts(
                    [clips[i] for i in test], classifier.probabilities(features[test])
                )
        held_out = {"split": "group", "samples": 0}
        if verdicts:
            held_out = card_figures(alarm_evaluation(verdicts, method="", split="group"))
        data = {"normal_clips": int((~abnormal).sum()), "abnormal_clips": int(abnormal.sum())}
        return new_model("behaviour", fit(clips, features), data=data, held_out=held_out)

    def check(self, model: Model) -> None:
        arrays = arrays_of(model)
        check_shapes(arrays, {"chosen": "features", "trees": "bytes"}, features=FEATURES)
        if Classifier(arrays).needs_trajectories:
            check_shapes(arrays, {TRAJECTORY_WEIGHTS: "weights"}, weights=TRAJECTORY_FEATURES + 1)

    def score(
        self, labels: Sequence[Label], model: Model, options: WatchOptions
    ) -> Iterator[Verdict]:
        clips, features = examples(checked_spans(labels))
        if clips:
            yield from _verdicts(clips, Classifier(arrays_of(model)).probabilities(features))


def examples(spans: Sequence[Label]) -> tuple[list[Label], Floats]:
    """Returns a label for each 2 s of each span, and a row of its features, trajectories last."""
    clips, rows = [], []
    for span in progress(spans, "Measuring movement"):
        for end_s, features in _clips(Span.of(span)):
            clips.append(replace(span, start_s=max(end_s - WINDOW_S, span.start_s), end_s=end_s))
            rows.append(features)
    return clips, np.reshape(rows, (-1, FEATURES + TRAJECTORY_FEATURES))


def fit(clips: Sequence[Label], features: Floats) -> Arrays:
    """Returns a model's arrays: trees on the features that the search chose, and a regression."""
    abnormal = np.array([clip.abnormal for clip in clips], bool)
    papers, trajectories = np.hsplit(features, [FEATURES])
    chosen = choose_features(papers, abnormal, make_folds(clips, "group", FOLDS))
    return fit_trees(papers, abnormal, chosen) | fit_regression(trajectories, abnormal)


@lru_cache(maxsize=10_000)
def _clips(span: Span) -> list[tuple[float, Floats]]:
    """Returns the time in seconds and the features of the last measurement in each 2 s."""
    frames = span.steady_frames()
    first_frames = warm_up(frames, FIRST_BACKGROUND_S)
    meter = MovementMeter(first_frames, trajectories=True)
    lasts = {
        (steady.time_s - span.start_s) // WINDOW_S: (steady.time_s, movement.features)
        for steady in chain(first_frames, frames)
        if (movement := meter.movement(steady))
    }
    starts_s = {number: span.start_s + number * WINDOW_S for number in lasts}
    whole = [last for n, last in lasts.items() if last[0] - starts_s[n] >= SHORTEST_S]
    return whole or list(lasts.values())[:1]


def _verdicts(clips: Sequence[Label], probabilities: Floats) -> list[Verdict]:
    """Returns each clip's result, given the probability that it is abnormal."""
    pairs = zip(clips, probabilities.tolist(), strict=True)
    return [
        Verdict(clip, clip.end_s or 0, probability, probability > ALARM_PROBABILITY)
        for clip, probability in pairs
    ]


class BehaviourScorer(AlarmScorer):
    """Scores each 2 s of movement by the classifier's probability that it is abnormal."""

    warm_up_s = FIRST_BACKGROUND_S

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._alarm: Alarm | None = None
        self.prime([])

    def prime(self, first_frames: Sequence[SteadyFrame]) -> None:
        self._meter = MovementMeter(first_frames, trajectories=self._classifier.needs_trajectories)

    def update(self, steady: SteadyFrame) -> Alarm | None:
        if movement := self._meter.movement(steady):
            features, where = movement
            # Trees know nothing of an empty scene unless they were shown one.
            probability = (
                float(self._classifier.probabilities(features[None])[0])
                if features[:FEATURES].any()
                else 0.0
            )
            box = None if where is None else steady.reported_box(where)
            self._alarm = Alarm(probability, probability > ALARM_PROBABILITY, box)
        return None if steady.covered else self._alarm


METHOD = Behaviour()
