"""One method on one camera."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image

from headcount.camera.frame import Frame, at_most
from headcount.camera.live import Camera
from headcount.core.method import Quantity
from headcount.core.records import Reading
from headcount.reports.drawing import as_jpeg, draw_outlines, drawn
from headcount.service.reports import report_of
from headcount.service.setup import Setup
from headcount.service.workers import ReportSink

# A tracker is given a frame this often, and tells the site what it has seen less often.
TRACK_EVERY_S = 0.1
TELL_TRACKS_EVERY_S = 1.0

# The dashboard's picture is shrunk to this area.
VIEW_PIXELS = 1280 * 720


class CameraSensor:
    """Runs a sensor's method on a camera that other sensors may share."""

    def __init__(self, setup: Setup, camera: Camera, tell: ReportSink) -> None:
        self.setup, self.camera, self._tell = setup, camera, tell
        self._found: Reading | None = None

    def run(self) -> None:
        """Tells the site of each result, until the camera is closed."""
        setup = self.setup
        assert setup.model
        every_s, tell_every_s = setup.settings.every_s, 0.0
        if setup.gives(Quantity.TRACKS):
            every_s, tell_every_s = TRACK_EVERY_S, TELL_TRACKS_EVERY_S
        told_s, untold = -math.inf, None
        for result in setup.method.start(setup.model, setup.options).run(
            self.camera.frames(every_s)
        ):
            if setup.gives(Quantity.COUNT):
                self._found = result.reading(setup.name, setup.method.name)
            report = report_of(setup, result)
            untold = report.merged_with(untold) if untold else report
            if result.sample.time_s >= told_s + tell_every_s:
                fault = self.camera.fault if result.sample.missing else None
                self._tell(replace(untold, fault=fault))
                told_s, untold = result.sample.time_s, None

    def view(self) -> tuple[bytes, tuple[int, int]] | None:
        """Returns the newest frame with the latest findings, as a JPEG, and its full size."""
        if (frame := self.camera.newest()) is None:
            return None
        image = sketch(frame, self._found)
        outlines = [np.reshape(line, (2, 2)) for line in self.setup.settings.lines]
        outlines += [self.setup.zone.polygon] if self.setup.zone else []
        draw_outlines(image, outlines, image.width / frame.size[0])
        return as_jpeg(image), frame.size


def sketch(frame: Frame, reading: Reading | None) -> Image.Image:
    """Returns a picture that is small enough for the dashboard, with what was found in it."""
    small = replace(frame, rgb=at_most(frame.rgb, VIEW_PIXELS))
    return drawn(small, reading) if reading else Image.fromarray(small.rgb)
