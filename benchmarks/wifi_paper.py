"""TF-LPMCC's own experiments: on real captures where they allow it, and in a simulated room."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import DATA, percent, print_table
from headcount.core.arrays import Floats
from headcount.core.labels import Label, read_labels
from headcount.core.model import arrays_of
from headcount.core.scores import evaluation
from headcount.core.splits import joined
from headcount.methods import find_method
from headcount.wifi import labelled
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.textures import METHOD, SHRINKAGE
from headcount.wifi.textures.features import even_amplitude, window_features

ACTIVITIES = ("walking", "sitting", "raising-hand")
ALIKE = [[], *([activity] * people for activity in ACTIVITIES for people in (1, 2, 3, 4))]
MIXED = [["walking"] * w + ["sitting"] * s for w in (1, 2, 3) for s in range(1, 5 - w)]
SAMPLES, TRAINING_SAMPLES = 70, 40

AMPLITUDE, WAVELET, DIFFERENCES = range(8), range(8, 16), range(16, 20)
ABLATIONS = {
    "all 20 features": [*AMPLITUDE, *WAVELET, *DIFFERENCES],
    "GLCM only": [*AMPLITUDE, *WAVELET],
    "GLDS only": [*DIFFERENCES],
    "amplitude image only": [*AMPLITUDE, *DIFFERENCES],
    "amplitude image's GLCM only": [*AMPLITUDE],
    "wavelet image only": [*WAVELET],
}
OFFSETS = [
    ((1, 0), (0, 1)),
    ((1, 0), (0, 1), (1, 1), (-1, 1)),
    ((2, 0), (2, 2)),
    ((4, 0), (4, 4)),
]


class Study(NamedTuple):
    """Windows as (links, subcarriers, packets), with their states, for training and then test."""

    sides: list[tuple[list[Floats], list[str]]]
    rate_hz: float
    link: int

    def right(
        self,
        *,
        columns: Sequence[int] = range(20),
        link: int | None = None,
        subcarriers: int = 30,
        classifier: Callable[[], Any] | None = None,
        **options: Any,
    ) -> float | None:
        link = self.link if link is None else link
        if link >= len(self.sides[0][0][0]):
            return None
        rows = np.linspace(0, 29, subcarriers).round().astype(int)

        def described(windows: list[Floats]) -> Floats:
            features = [
                window_features(w[link][rows], rate_hz=self.rate_hz, **options) for w in windows
            ]
            return np.array(features)[:, columns]

        (training, states), (test, truths) = self.sides
        last = classifier() if classifier else LinearDiscriminantAnalysis("lsqr", SHRINKAGE)
        fitted = make_pipeline(StandardScaler(), last).fit(described(training), states)
        return fitted.score(described(test), truths)


def study(training: Sequence[Label], test: Sequence[Label]) -> Study:
    model, sides = METHOD.train(training), []
    rate_hz = model.card["rate_hz"]
    for labels in (training, test):
        windows = labelled.labelled_windows(labelled.checked(labels)[0])
        pairs = [
            (even_amplitude(window, rate_hz).astype(np.float32), str(label.state))
            for label, window in windows
            if window.usable
        ]
        sides.append(([amplitude for amplitude, _ in pairs], [state for _, state in pairs]))
    return Study(sides, rate_hz, int(arrays_of(model)["link"]))


def record_classes(folder: Path) -> list[Label]:
    labels = []
    for seed, cast in enumerate(ALIKE + MIXED):
        path = folder / f"{seed}.dat"
        scene = Scene(len(cast), 4 * SAMPLES, cast or ["walking"])
        simulate(path, [scene], rate_hz=1000, room=0, seed=seed)
        labels.append(Label(path=path, count=len(cast), activity=" ".join(cast), group=str(path)))
    return labels


def papers_split(labels: Sequence[Label]) -> list[list[Label]]:
    samples = METHOD.samples(labels)
    sides = train_test_split(
        range(len(samples)),
        train_size=TRAINING_SAMPLES * len(labels),
        stratify=[sample.group for sample in samples],
        random_state=0,
    )
    return [joined([samples[index] for index in sorted(side)]) for side in sides]


def class_rows(labels: Sequence[Label]) -> Iterator[list[object]]:
    for classes, paper in ((13, "98.27%"), (19, "96.58%")):
        training, test = papers_split(labels[:classes])
        row: list[object] = [classes]
        for name in ("wifi-texture", "wifi"):
            method = find_method(name)
            outcomes = list(method.score(test, method.train(training), method.chosen_options()))
            row.append(percent(evaluation(outcomes, method=name, split="random").accuracy))
        yield [*row, paper]


def study_rows(studies: Sequence[Study]) -> Iterator[list[object]]:
    changes: dict[str, dict[str, Any]] = {name: {"columns": c} for name, c in ABLATIONS.items()}
    changes |= {f"J = {j}": {"frequencies": j} for j in (20, 40, 80, 100)}
    changes |= {f"offsets {', '.join(map(str, o))}": {"offsets": o} for o in OFFSETS}
    changes |= {f"link {link + 1}": {"link": link} for link in range(6)}
    changes |= {f"{n} of 30 subcarriers": {"subcarriers": n} for n in (1, 5, 10, 20)}
    changes |= {"SVM (RBF)": {"classifier": SVC}, "naive Bayes": {"classifier": GaussianNB}}
    for name, change in changes.items():
        yield [name, *(percent(each.right(**change)) for each in studies)]


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        recorded = record_classes(Path(temporary))
        header = ["classes", "`wifi-texture`, simulated", "`wifi`, simulated", "paper, real"]
        print_table("Random split of one recording per class", header, class_rows(recorded))
        rooms = [DATA / f"wifi/walking/room-{name}" for name in "ab"]
        all_studies = [
            *(study(read_labels(r / "train.csv"), read_labels(r / "test.csv")) for r in rooms),
            study(*papers_split(recorded[:13])),
        ]
    header = ["change", "room A", "room B", "13 simulated classes"]
    print_table("Windows exactly right", header, study_rows(all_studies))
