"""`wifi-seated`: the paper's Tables 2, 3 and 4 on simulated crowds, and what real data allows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from statistics import fmean
from unittest.mock import patch

import numpy as np

import headcount
from benchmarks.common import DATA, percent, print_table
from headcount.camera.landmarks import track_landmarks
from headcount.combine.seated import METHOD
from headcount.core.arrays import Floats
from headcount.core.labels import read_labels
from headcount.core.landmarks import read_landmarks
from headcount.core.model import Model, arrays_of
from headcount.core.records import Count
from headcount.wifi.capture import Capture
from headcount.wifi.seated import counter, matching
from headcount.wifi.seated.bandwidth import STEPS, needs_keen_meter
from headcount.wifi.seated.scores import convergence_s
from headcount.wifi.seated.training import carson_bandwidths_hz, model_of
from headcount.wifi.simulation.recording import Scene
from headcount.wifi.simulation.room import Habits
from recipes.seated import (
    PAPERS_RADIO,
    SECONDS,
    TEST_ROOMS,
    Radio,
    bandwidths_hz,
    simulated_capture,
)

CALM, RESTLESS = Habits(), Habits(pause_s=5, length_s=0.7)
OTHER_HABITS = {
    "pauses 25% longer": CALM._replace(pause_s=17.5),
    "pauses half as long": CALM._replace(pause_s=7),
    "fidgets 30% faster": CALM._replace(speed_m_per_s=0.325),
    "fidgets 30% slower": CALM._replace(speed_m_per_s=0.175),
}
PRIOR_PEOPLE, TAKES, FIRST_SEED = 32, TEST_ROOMS, 5000
FIGURES = ["MAE", "NMSE", "coverage", "width", "convergence (s)"]


def recorded(scene: Scene, take: int, radio: Radio) -> Capture:
    """Returns a simulated take. The takes of a scene go through the rooms in turn."""
    seed = FIRST_SEED + 100 * scene.people + take
    return simulated_capture(scene, seed, radio, room=take % TEST_ROOMS)


@cache
def heard(
    people: int, take: int, habits: Habits, passer_by_s: float = 0, radio: Radio = PAPERS_RADIO
) -> Floats:
    scene = Scene(people, SECONDS, ["fidgeting"], passer_by_s, habits)
    capture = recorded(scene, take, radio)
    return bandwidths_hz(capture, is_keen=needs_keen_meter(radio.rate_hz))


def singles(habits: Habits, radio: Radio = PAPERS_RADIO) -> list[Floats]:
    return [np.nan_to_num(heard(1, TAKES + take, habits, 0, radio)) for take in range(PRIOR_PEOPLE)]


@cache
def prior(habits: Habits, radio: Radio = PAPERS_RADIO) -> Model:
    return model_of(np.concatenate(singles(habits, radio)), np.zeros(1), rate_hz=radio.rate_hz)


def readings(model: Model, heard_hz: Floats, divergence: str = "kl") -> list[Count]:
    running = METHOD.start(model, METHOD.chosen_options(divergence=divergence))
    rate_hz = model.card["rate_hz"]
    return [running.count_from(part, rate_hz, {}) for part in heard_hz.reshape(-1, STEPS)]


def figures(
    model: Model,
    habits: Habits,
    passer_by_s: float = 0,
    takes: int = TAKES,
    divergence: str = "kl",
    radio: Radio = PAPERS_RADIO,
) -> list[object]:
    runs = []
    for people, take in product(range(1, 14), range(takes)):
        runs.append(
            (people, readings(model, heard(people, take, habits, passer_by_s, radio), divergence))
        )
    return summary(runs)


def summary(runs: Iterable[tuple[int, Sequence[Count | headcount.Reading]]]) -> list[object]:
    rows = []
    for people, run in runs:
        last = run[-1]
        error, wait_s = abs(last.count - people), convergence_s([each.count for each in run])
        ranges = last.low <= people <= last.high, last.high - last.low
        rows.append([error, (error / people) ** 2, *ranges, wait_s])
    mae, nmse, coverage, width, wait_s = np.mean(rows, axis=0)
    return [mae, nmse, percent(coverage), width, round(wait_s)]


def crowd_rows() -> Iterator[list[object]]:
    for name, habits in (("calm", CALM), ("restless", RESTLESS)):
        model = prior(habits)
        yield [name, *figures(model, habits)]
        yield [
            f"{name}, by Eq. 4 alone",
            *figures(
                Model({**model.card, "masking": 0, "speed_ratios": [1]}, arrays_of(model)), habits
            ),
        ]
        yield [f"{name}, with a passer-by", *figures(model, habits, 30)]
        with patch.object(counter, "passing", np.zeros_like):
            yield [f"{name}, with a passer-by and no filter", *figures(model, habits, 30)]
    for name, radio in (("three antennas", Radio(75)), ("one antenna", Radio(75, 1))):
        yield [
            f"calm, at 75 packets/s with {name}",
            *figures(prior(CALM, radio), CALM, radio=radio),
        ]
    for name in [*matching.DIVERGENCES][1:]:
        yield [f"calm, by {name}", *figures(prior(CALM), CALM, divergence=name)]
    for name, habits in OTHER_HABITS.items():
        yield [f"calm, with {name}", *figures(prior(CALM), habits, takes=1)]


def shipped_rows() -> Iterator[list[object]]:
    """Yields the figures of the shipped priors, which saw none of these people or rooms."""

    def run(people: int, take: int, habits: Habits, radio: Radio) -> list[headcount.Reading]:
        scene = Scene(people, SECONDS, ["fidgeting"], habits=habits)
        capture = recorded(scene, take, radio)
        return list(headcount.count(capture, method="wifi-seated"))

    board = Radio(75, 1)
    cases = [("calm", CALM, r, TAKES) for r in (PAPERS_RADIO, Radio(75), Radio(100, 1), board)]
    for name, habits, radio, takes in [*cases, *((*o, board, 1) for o in OTHER_HABITS.items())]:
        crowds = product(range(1, 14), range(takes))
        yield [name, *radio, *summary((n, run(n, take, habits, radio)) for n, take in crowds)]


def table_4_errors(people_hz: Sequence[Floats]) -> Floats:
    """For 1 to 20 people: three folds by person, five times over, with crowds made by maximum."""
    rng, errors, edges_hz = np.random.default_rng(0), [], matching.EDGES_HZ
    pool, nobody = np.array(people_hz)[:, ::10], matching.histogram(np.zeros(1), edges_hz)
    for _ in range(5):
        for test in np.array_split(rng.permutation(len(pool)), 3):
            known = matching.histogram(np.delete(pool, test, axis=0).ravel(), edges_hz)
            crowds = matching.crowd_shares(known, nobody)[:21]
            for _ in range(20):
                parts = [
                    np.roll(pool[p], rng.integers(pool.shape[1])) for p in rng.choice(test, 20)
                ]
                seen = [matching.histogram(row, edges_hz) for row in np.maximum.accumulate(parts)]
                errors.append(abs(matching.best_count(np.array(seen), crowds, "kl") - range(1, 21)))
    return np.mean(errors, axis=0)


def change_rows() -> Iterator[list[object]]:
    for before, after in ((0, 8), (8, 0), (2, 8), (8, 2)):
        waits_s = []
        for take in range(TAKES):
            both = np.r_[
                heard(before, take, CALM, 0, PAPERS_RADIO),
                heard(after, take, CALM, 0, PAPERS_RADIO),
            ]
            counts = [reading.count for reading in readings(prior(CALM), both)][SECONDS // 4 :]
            nearer = [abs(count - after) < abs(count - before) for count in counts]
            waits_s.append(4 * (nearer.index(True) + 1) if any(nearer) else np.inf)
        yield [before, after, f"{min(waits_s)} to {max(waits_s)}"]


def real_rows() -> Iterator[list[object]]:
    def row(name: str, model: Model, path) -> list[object]:
        *_, last = run = [r for r in headcount.count(path, model=model) if r.count is not None]
        return [name, last.count, f"{last.low} to {last.high}", fmean(r.count for r in run)]

    for room in "ab":
        yield row(
            f"empty room {room.upper()}",
            METHOD.default_model(),
            DATA / f"wifi/walking/room-{room}/0p.dat",
        )
    labels = read_labels(DATA / "wifi/one-person/labels.csv")
    sitting = [replace(label, end_s=None) for label in labels if label.activity == "sitting"]
    for label in sitting:
        model = METHOD.train([other for other in sitting if other.group != label.group])
        yield row(f"{label.group}, {label.path.parent.name}", model, label.path)
    for people in range(4):
        yield row(
            f"{people} by an ESP32",
            METHOD.default_model(),
            DATA / f"wifi/seated-esp32/{people}p.csv",
        )


def film_rows() -> Iterator[list[object]]:
    folder = DATA / "video/seated"
    given = carson_bandwidths_hz(
        read_landmarks(folder / "speaker-landmarks.csv", aspect=16 / 9), 5.32e9
    )
    flow = carson_bandwidths_hz(track_landmarks(folder / "speaker.mp4", 0, np.inf), 5.32e9)
    steps = min(len(given), len(flow))
    for name, found in (("MediaPipe's landmarks", given), ("optical flow", flow)):
        yield [
            name,
            *np.quantile(found, [0.1, 0.5, 0.9]),
            np.corrcoef(given[:steps], found[:steps])[0, 1],
        ]


if __name__ == "__main__":
    print_table("Real", ["recording", "final count", "range", "mean count"], real_rows())
    print_table("Film", ["source", "10% (Hz)", "median", "90%", "correlation"], film_rows())
    print_table("Simulated crowds of 1 to 13", ["crowd", *FIGURES], crowd_rows())
    print_table("The shipped priors", ["crowd", "packets/s", "antennas", *FIGURES], shipped_rows())
    errors = {"calm": table_4_errors(singles(CALM)), "restless": table_4_errors(singles(RESTLESS))}
    rows = ([name, *each[[0, 4, 9, 14, 19]], each.mean()] for name, each in errors.items())
    print_table("Table 4, simulated", ["crowd", "1", "5", "10", "15", "20", "1 to 20"], rows)
    print_table("A change", ["from", "to", "seconds until nearer the new"], change_rows())
