"""This scores `novelty` on Ped2 and UMN, and `behaviour` on fights."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress
from statistics import fmean

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

import headcount
from benchmarks.common import DATA, percent, print_table
from headcount.camera import behaviour, novelty
from headcount.camera.alarms import alarms_of, checked_spans
from headcount.camera.behaviour.classifier import Classifier, choose_features, fit_trees
from headcount.camera.behaviour.features import FEATURES, IS_WAVELET
from headcount.camera.frame import Frame
from headcount.camera.stabiliser import stabilised
from headcount.camera.tracking.method import WatchOptions
from headcount.camera.videos import read_video
from headcount.core.labels import by_file, read_labels
from headcount.core.scores import Evaluation
from headcount.core.splits import make_folds
from headcount.core.verdicts import Verdict, alarm_evaluation

VIDEO = DATA / "video"
FIGURES = ["samples", "AUC", "EER", "decidability", "precision", "abnormal flagged"]
FIGURES += ["normal flagged", "accuracy"]


def summary(result: Evaluation) -> list[object]:
    """Returns an evaluation's cells, in the order of `FIGURES`."""
    shares = result.precision, result.recall, result.false_alarms, result.accuracy
    first = result.samples, f"{result.auc:.3f}", percent(result.eer), result.decidability
    return [*first, *map(percent, shares)]


def alarms(frames: Iterable[Frame], model: headcount.Model) -> Iterator[tuple]:
    """Yields each stabilised frame with the alarm that a `novelty` model gives it."""
    return alarms_of(novelty.METHOD.scorer(model, WatchOptions()), stabilised(frames))


def in_one_run(table: str, model: headcount.Model, only: str = "*") -> Iterator[Verdict]:
    """Yields each frame's result, with no break between spans, so that an alarm can linger."""
    for path, rows in by_file(read_labels(VIDEO / table)).items():
        frames = read_video(path, start_s=rows[0].start_s) if path.match(only) else []
        for steady, alarm in alarms(frames, model):
            if alarm and (row := next((r for r in rows if steady.time_s < r.end_s), None)):
                yield Verdict(row, steady.time_s, *alarm[:2])


def novelty_rows() -> Iterator[list[object]]:
    """Yields the figures on each set, with spans scored afresh and in one run."""

    def row(name: str, verdicts: Iterable[Verdict]) -> list[object]:
        return [name, *summary(alarm_evaluation(list(verdicts), method="", split=None))]

    labels, afresh, unbroken = read_labels(VIDEO / "ped2/labels.csv"), [], []
    for path, rows in by_file(labels).items():
        model = novelty.METHOD.train([label for label in labels if label.path != path])
        afresh += novelty.METHOD.score(rows, model, WatchOptions())
        unbroken += in_one_run("ped2/labels.csv", model, path.name)
    yield row("Ped2", afresh)
    yield row("Ped2, unbroken", unbroken)
    for scene in ("lawn", "indoor"):
        model = headcount.train("novelty", VIDEO / f"umn/{scene}-train.csv")
        result = headcount.evaluate(VIDEO / f"umn/{scene}-test.csv", model=model)
        yield [f"UMN {scene}", *summary(result)]
        yield row(f"UMN {scene}, unbroken", in_one_run(f"umn/{scene}-test.csv", model))


def shaken(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yields each frame shifted at random by up to 3 pixels each way."""
    rng = np.random.default_rng(0)
    for frame in frames:
        (x, y), (width, height) = rng.integers(0, 7, 2), frame.size
        padded = np.pad(frame.rgb, ((3, 3), (3, 3), (0, 0)), mode="edge")
        yield replace(frame, rgb=np.ascontiguousarray(padded[y : y + height, x : x + width]))


def shake_rows() -> Iterator[list[object]]:
    """Yields the share of normal frames that are flagged once they are shaken."""
    for scene in ("lawn", "indoor"):
        model, flagged = headcount.train("novelty", VIDEO / f"umn/{scene}-train.csv"), []
        for first, *_ in by_file(read_labels(VIDEO / f"umn/{scene}-test.csv")).values():
            frames = shaken(read_video(first.path, start_s=first.start_s, end_s=first.end_s))
            flagged += [a.abnormal for _, a in alarms(frames, model) if a]
        yield [f"UMN {scene}", len(flagged), percent(fmean(flagged))]


def regrouped_row(orders: int = 5) -> list[object]:
    """Returns the AUC of the whole method when the source videos fall into other folds."""
    clips, features = behaviour.examples(checked_spans(read_labels(VIDEO / "fights/labels.csv")))
    sources, source_of = np.unique([clip.group for clip in clips], return_inverse=True)
    aucs = []
    for seed in range(orders):
        fold_of = (np.random.default_rng(seed).permutation(len(sources)) % 5)[source_of]
        probabilities = np.zeros(len(clips))
        for test in (fold_of == fold for fold in range(5)):
            arrays = behaviour.fit([*compress(clips, ~test)], features[~test])
            probabilities[test] = Classifier(arrays).probabilities(features[test])
        aucs.append(roc_auc_score([clip.abnormal for clip in clips], probabilities))
    return [f"{auc:.3f}" for auc in (min(aucs), fmean(aucs), max(aucs))]


def behaviour_rows() -> Iterator[list[object]]:
    """Yields the accuracy and AUC in five folds of classifiers on the paper's features alone."""
    clips, features = behaviour.examples(checked_spans(read_labels(VIDEO / "fights/labels.csv")))
    abnormal, features = np.array([clip.abnormal for clip in clips]), features[:, :FEATURES]

    def searched(training, test):
        folds = make_folds([clips[index] for index in training], "group", behaviour.FOLDS)
        return trees(choose_features(features[training], abnormal[training], folds))(training, test)

    def trees(chosen):
        return lambda a, b: Classifier(fit_trees(features[a], abnormal[a], chosen)).probabilities(
            features[b]
        )

    def network(training, test):
        even = QuantileTransformer(n_quantiles=50, output_distribution="normal")
        small = MLPClassifier((32,), alpha=10, solver="lbfgs", max_iter=2000, random_state=0)
        fitted = make_pipeline(even, small).fit(features[training], abnormal[training])
        return fitted.predict_proba(features[test])[:, 1]

    for name, probabilities_of in {
        "XGBoost, after the search": searched,
        "XGBoost, all features": trees(np.ones_like(IS_WAVELET)),
        "XGBoost, wavelets only": trees(IS_WAVELET),
        "XGBoost, particles only": trees(~IS_WAVELET),
        "32 hidden units, all features": network,
    }.items():
        probabilities = np.zeros(len(clips))
        for training, test in make_folds(clips, "group", 5):
            probabilities[test] = probabilities_of(training, test)
        yield [
            name,
            percent(fmean((probabilities > behaviour.ALARM_PROBABILITY) == abnormal)),
            roc_auc_score(abnormal, probabilities),
        ]


if __name__ == "__main__":
    print_table("`novelty`", ["data", *FIGURES], novelty_rows())
    print_table("Normal footage, shaken by ±3 pixels", ["data", "frames", "flagged"], shake_rows())
    whole = headcount.evaluate(VIDEO / "fights/labels.csv", method="behaviour", split="group")
    print_table("`behaviour` on fights", FIGURES, [summary(whole)])
    print_table("Its AUC in other folds", ["least", "mean", "most"], [regrouped_row()])
    print_table("The paper's features", ["classifier", "accuracy", "AUC"], behaviour_rows())
