"""A zone's cameras teach its radio, and a better model takes over."""

import logging
import threading
import zipfile
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path
from time import monotonic, time
from typing import Any

from headcount.combine import pseudo_labels
from headcount.combine.pseudo_labels import PseudoLabel
from headcount.combine.spans import what_to_record
from headcount.core.errors import HeadcountError
from headcount.core.files import replacing
from headcount.core.model import Model, arrays_of, new_model
from headcount.core.records import Count, as_a_teacher
from headcount.jobs.models import load_model
from headcount.methods import command_for
from headcount.service.mqtt import slug
from headcount.service.reports import Report
from headcount.service.setup import Setup
from headcount.wifi.learning.counter import features_of
from headcount.wifi.room import METHOD
from headcount.wifi.windowing import WINDOW_S, Window

# The pattern of the names of taught models, which are numbered in order.
MODELS = "[0-9]" * 6 + ".model"

# A candidate model is fitted this often, if there are new windows.
RETRAIN_EVERY_S = 60.0

# A candidate takes over only if its mean absolute error is lower by this many people.
LEAST_GAIN = 0.02

# The camera can go once the radio's mean absolute error against it is this low.
GOOD_ERROR = 0.25

log = logging.getLogger(__name__)


class Teacher:
    """Labels a radio's windows with its zone's cameras, and keeps the best model of them.

    Its pseudo-labels, and every model that it made, are kept in a folder beside the database.
    """

    def __init__(self, pupil: Setup, setups: Sequence[Setup], database: Path) -> None:
        place = pupil.settings.zone, pupil.settings.part
        self._cameras = {
            each.name: deque[Report](maxlen=100)
            for each in setups
            if (each.settings.zone, each.settings.part) == place
            and command_for(each.method) == "count"
            and not each.is_radio
        }
        self._folder = database.with_name(f"{database.stem}-taught") / slug(pupil.name)
        self._stored, self._lock = self._folder / "lessons.npz", threading.Lock()
        self._pseudo_labels = self._read_pseudo_labels()
        self._card: dict[str, Any] = {}
        self._retrained_s = 0.0
        taught = sorted(self._folder.glob(MODELS))
        self.model = load_model(taught[-1]) if taught else pupil.model
        self._error: float | None = self.model.card.get("later_mae") if self.model else None

    @property
    def progress(self) -> dict[str, Any]:
        """The seconds of each count so far, the error on later time, and advice, for the API."""
        numbers = Counter(each.people.count or 0 for each in self._pseudo_labels)
        seconds = {count: number * WINDOW_S for count, number in sorted(numbers.items())}
        known = {count for count, _ in self.model.card["classes"]} if self.model else set()
        missing, error = what_to_record(seconds), self._error
        done = not missing and error is not None and error <= GOOD_ERROR and known >= seconds.keys()
        advice = f"Teaching: it needs {', '.join(missing[:3]) or 'more comings and goings'}."
        if done:
            advice = f"The camera can go: the radio knows 0 to {max(known)} people."
        if error is not None:
            advice += f" On later time, it differs from the camera by {error:.2f} people."
        return {"seconds": seconds, "later_mae": error, "camera_can_go": done, "advice": advice}

    def see(self, report: Report) -> None:
        """Takes any sensor's report, and keeps it if it is from one of the teaching cameras."""
        if report.sensor in self._cameras:
            self._cameras[report.sensor].append(report)

    def add_window(self, window: Window) -> None:
        """Keeps a usable window as a pseudo-label, if the cameras were sure throughout it."""
        if window.capture and window.usable and (seen := self._steady_count()):
            features = features_of(METHOD.learner, window, window.rate_hz)
            with self._lock:
                if (
                    not self._pseudo_labels
                    or self._pseudo_labels[-1].features.profile.shape == features.profile.shape
                ):
                    self._pseudo_labels = pseudo_labels.thinned(
                        [*self._pseudo_labels, PseudoLabel(time(), seen, features)]
                    )
                    self._card = {"rate_hz": window.rate_hz, "simulated": window.simulated}
                    self._card["shapes"] = [window.capture.csi.shape[1:]]

    def run(self, stop: threading.Event) -> None:
        """Retrains now and then, until `stop` is set."""
        while not stop.wait(RETRAIN_EVERY_S):
            self.retrain()

    def retrain(self) -> None:
        """Stores the pseudo-labels, fits a candidate to them, and adopts it if it is better."""
        with self._lock:
            taken, card = self._pseudo_labels, self._card
        if not card or taken[-1].time_s == self._retrained_s:
            return
        self._retrained_s = taken[-1].time_s
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise HeadcountError(f"{self._folder} cannot be made: {error.strerror}.") from error
        with replacing(self._stored) as file:
            file.write(pseudo_labels.to_bytes(taken))
        if found := pseudo_labels.compare_candidate(
            taken, self.model, files=[], transmitters=[], **card
        ):
            self._error = found.current_error
            if found.current_error is None or found.error < found.current_error - LEAST_GAIN:
                self._adopt(found.candidate, round(found.error, 3))

    def _adopt(self, candidate: Model, error: float) -> None:
        """Saves a candidate under the next number, and makes it the radio's model."""
        card = {**candidate.card, "later_mae": error}
        model = new_model(arrays=arrays_of(candidate), **card)
        number = max((int(p.stem) for p in self._folder.glob(MODELS)), default=0)
        model.save(self._folder / f"{number + 1:06}.model")
        self.model, self._error = model, error

    def _steady_count(self) -> Count | None:
        """Returns the count that every camera was sure of throughout the window, or None."""
        since_s, said = monotonic() - WINDOW_S - 1, []
        for reports in map(list, self._cameras.values()):
            if not reports or reports[-1].made_s < since_s:
                return None
            during = sum(report.made_s >= since_s for report in reports)
            said += [as_a_teacher(report.people) for report in reports[-during - 1 :]]
        counts = {None if each.flags else each.count for each in said}
        return (
            said[-1]
            if len(counts) == 1 and counts <= {*range(pseudo_labels.MOST_PEOPLE + 1)}
            else None
        )

    def _read_pseudo_labels(self) -> list[PseudoLabel]:
        """Returns the stored pseudo-labels, or none if there is no file yet."""
        try:
            return (
                pseudo_labels.from_bytes(self._stored.read_bytes()) if self._stored.exists() else []
            )
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise HeadcountError(
                f"{self._stored} is damaged. Delete it to teach afresh."
            ) from error
