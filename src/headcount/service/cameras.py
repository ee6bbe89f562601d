"""One method on one camera."""

import math
import os
import threading
from base64 import b64encode
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from PIL import Image

from headcount.camera.frame import Frame, at_most
from headcount.camera.live import Camera
from headcount.camera.method import FrameOptions
from headcount.camera.visits import VisitCounter, people_by_cell, places_of
from headcount.core.method import Quantity
from headcount.core.records import Reading
from headcount.core.results import Result
from headcount.reports.drawing import as_jpeg, draw_outlines, drawn
from headcount.service.reports import Report, report_of
from headcount.service.setup import Setup
from headcount.service.workers import ReportSink

# A tracker is given a frame this often, and tells the site what it has seen less often.
TRACK_EVERY_S = 0.1
TELL_TRACKS_EVERY_S = 1.0

# The dashboard's picture is shrunk to this area.
VIEW_PIXELS = 1280 * 720

# A frame that is older than the first is exchanged for a newer one, and a count that is older than
# the second is not shown.
FRESH_S = 1.0
STALE_S = 3.0

# Each picture that is being counted takes about 100 MB, so no more are than there are cores.
_COUNTING = threading.Semaphore(os.cpu_count() or 1)


def frames_every_s(setup: Setup) -> float:
    """Returns how often a camera's sensor takes a frame."""
    return TRACK_EVERY_S if setup.gives(Quantity.TRACKS) else setup.settings.every_s


class CameraSensor:
    """Runs a sensor's method on a camera that other sensors may share.

    `places` has the point by which each person in the whole picture was last placed.
    """

    def __init__(self, setup: Setup, camera: Camera, tell: ReportSink) -> None:
        self.setup, self.camera, self._tell = setup, camera, tell
        self._found: Reading | None = None
        self.places: list[tuple[float, float]] = []
        assert isinstance(setup.options, FrameOptions)
        self._stretched = setup.options.stretched

    def run(self, stop: threading.Event) -> None:
        """Tells the site of each result, until `stop` is set."""
        setup = self.setup
        assert setup.model
        is_tracking = setup.gives(Quantity.TRACKS)
        processor, told_s, untold = setup.method.start(setup.model, setup.options), -math.inf, None
        visits, before_s = VisitCounter(), math.inf
        for frame in self.camera.frames(frames_every_s(setup), stop):
            with nullcontext() if is_tracking else _COUNTING:
                results = [*processor.update(self._stretched(self._freshest(frame)))]
            for result in results:
                held_s = min(max(result.sample.time_s - before_s, 0), setup.every_s + FRESH_S)
                before_s = result.sample.time_s
                report = replace(
                    self._report_of(result),
                    stays_s=tuple(visits.update(result)) if setup.follows_visits else (),
                    cells={cell: n * held_s for cell, n in people_by_cell(result).items()},
                )
                untold = report.merged_with(untold) if untold else report
                if result.sample.time_s >= told_s + TELL_TRACKS_EVERY_S * is_tracking:
                    self._tell(untold)
                    told_s, untold = result.sample.time_s, None

    def newest(self) -> Frame | None:
        """Returns the camera's newest frame as the method would see it, or None in a silence."""
        frame = self.camera.newest()
        return frame and self._stretched(frame)

    def _freshest(self, frame: Frame) -> Frame:
        """Returns a newer frame in place of one that has waited long for its turn."""
        is_stale = self.camera.now_s() - frame.time_s > FRESH_S and not frame.missing
        return (is_stale and self.camera.newest(frame.time_s)) or frame

    def _report_of(self, result: Result[Frame]) -> Report:
        setup, age_s = self.setup, self.camera.now_s() - result.sample.time_s
        if setup.gives(Quantity.COUNT):
            self._found = result.reading(setup.name, setup.method.name)
            self.places = places_of(result, result.whole)
        report = report_of(setup, result)
        if result.sample.missing:
            return replace(report, fault=self.camera.fault)
        # A tracker's first results come late on purpose, once it has seen the scene.
        if age_s > STALE_S and not setup.gives(Quantity.TRACKS):
            return Report(sensor=setup.name, fault="this machine is too busy to count it in time")
        return report

    def view(self) -> tuple[bytes, tuple[int, int]] | None:
        """Returns the newest frame with the latest findings, as a JPEG, and its full size."""
        if (frame := self.newest()) is None:
            return None
        image = sketch(frame, self._found)
        outlines = [np.reshape(line, (2, 2)) for line in self.setup.settings.lines]
        outlines += [self.setup.zone.polygon] if self.setup.zone else []
        draw_outlines(image, outlines, image.width / frame.size[0])
        return as_jpeg(image), frame.size


def data_address(image: Image.Image) -> str:
    """Returns a picture as an address that holds it, which JSON can carry."""
    return "data:image/jpeg;base64," + b64encode(as_jpeg(image)).decode()


def sketch(frame: Frame, reading: Reading | None) -> Image.Image:
    """Returns a picture that is small enough for the dashboard, with what was found in it."""
    small = replace(frame, rgb=at_most(frame.rgb, VIEW_PIXELS))
    return drawn(small, reading) if reading else Image.fromarray(small.rgb)
