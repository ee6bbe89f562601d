"""One method on one camera."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from PIL import Image, ImageDraw

from headcount.camera.alarms import AlarmMethod
from headcount.camera.crowd.describer import description, study
from headcount.camera.frame import Frame, at_most
from headcount.camera.live import Camera
from headcount.camera.method import PictureMethod
from headcount.camera.novelty import self_taught_alarms
from headcount.camera.ranges import count_range
from headcount.camera.watcher import Moment, moments, tracked_range
from headcount.combine.fusion import Count
from headcount.core.arrays import Floats
from headcount.core.model import arrays_of
from headcount.core.readings import Reading
from headcount.methods import find_method
from headcount.reports.drawing import as_jpeg, drawn, line_px
from headcount.service.reports import Report, count_of
from headcount.service.setup import Setup
from headcount.service.workers import Tell

TRACK_EVERY_S, TELL_EVERY_S = 0.1, 1.0
VIEW_PIXELS, YELLOW = 1280 * 720, (255, 220, 0)


class CameraSensor:
    def __init__(self, setup: Setup, camera: Camera, tell: Tell) -> None:
        self.setup, self.camera, self._tell = setup, camera, tell
        self._found: Reading | None = None

    def run(self) -> None:
        work = {"count": self._count, "watch": self._watch, "describe": self._describe}
        work[self.setup.command]()

    def view(self) -> tuple[bytes, tuple[int, int]] | None:
        """The newest frame with the latest findings, as a JPEG in memory, and its full size."""
        if (frame := self.camera.newest()) is None:
            return None
        image = sketch(frame, self._found)
        pen, scale = ImageDraw.Draw(image), image.width / frame.size[0]
        shapes = [np.reshape(line, (2, 2)) for line in self.setup.settings.lines]
        if (outline := self.setup.place.outline) is not None:
            shapes.append(np.vstack([outline, outline[:1]]))
        for points in shapes:
            pen.line((scale * points).ravel().tolist(), YELLOW, line_px(image) + 1)
        return as_jpeg(image), frame.size

    def _frames(self, every_s: float) -> Iterator[Frame]:
        for frame in self.camera.frames(every_s):
            if frame.missing:
                self._tell(Report(sensor=self.setup.name, fault=self.camera.fault))
            else:
                self.setup.place.check_within(frame.size)
                yield frame

    def _count(self) -> None:
        method, model = cast(PictureMethod, find_method(self.setup.method)), self.setup.model
        assert model
        place, margins = self.setup.place, arrays_of(model)["margins"]
        for reading in method.readings(self._frames(self.setup.settings.every_s), model, ""):
            everyone, people = _centres(reading), count_of(reading)
            inside = place.inside(everyone)
            if reading.count is not None and place.outline is not None:
                count = round(reading.count * len(inside) / max(len(everyone), 1))
                people = Count(count, *count_range(margins, count), reading.flags)
            self._found = reading
            peak = None if reading.count is None else place.peak_per_m2(inside)
            self._tell(Report(sensor=self.setup.name, people=people, peak_per_m2=peak))

    def _describe(self) -> None:
        assert self.setup.model
        for frame in self._frames(self.setup.settings.every_s):
            found = description(study(self.setup.model, frame), frame, "")
            details = {
                name: getattr(found, name) for name in ("density", "crowd_share", "keywords")
            }
            self._tell(
                Report(sensor=self.setup.name, people=Count(flags=found.flags), details=details)
            )

    def _watch(self) -> None:
        judge = partial(self_taught_alarms, learn_s=self.setup.settings.learn_s)
        if model := self.setup.model:
            judge = partial(cast(AlarmMethod, find_method(model.method)).alarms, model=model)
        told_s, told = -math.inf, (0, 0)
        for moment in moments(self._frames(TRACK_EVERY_S), judge, lines=self.setup.settings.lines):
            totals = sum(moment.entered or ()), sum(moment.exited or ())
            report = self._tracked(moment)
            if moment.time_s >= told_s + TELL_EVERY_S:
                self._tell(replace(report, crossed=(totals[0] - told[0], totals[1] - told[1])))
                told_s, told = moment.time_s, totals

    def _tracked(self, moment: Moment) -> Report:
        boxes = tuple(track.box for track in moment.tracks)
        feet = self.setup.place.inside(
            np.reshape([(x + w / 2, y + h) for x, y, w, h in boxes], (-1, 2))
        )
        people = Count(flags=moment.flags)
        if moment.count is not None:
            people = Count(len(feet), *tracked_range(len(feet)), moment.flags)
        self._found = Reading(source="", time_s=0, method="", boxes=boxes, **people._asdict())
        return Report(
            sensor=self.setup.name,
            people=people,
            peak_per_m2=None if moment.count is None else self.setup.place.peak_per_m2(feet),
            abnormal=None if moment.score is None else moment.abnormal,
            details={"score": moment.score},
        )


def sketch(frame: Frame, reading: Reading | None) -> Image.Image:
    small = replace(frame, rgb=at_most(frame.rgb, VIEW_PIXELS))
    return drawn(small, reading) if reading else Image.fromarray(small.rgb)


def _centres(reading: Reading) -> Floats:
    boxes = np.reshape(reading.boxes or (), (-1, 4))
    return np.vstack([np.reshape(reading.points or (), (-1, 2)), boxes[:, :2] + boxes[:, 2:] / 2])
