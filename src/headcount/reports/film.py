"""`watch --draw`: the video with boxes, trails, lines and the score."""

import colorsys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import BinaryIO, Self

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from headcount.camera.frame import Frame
from headcount.camera.lines import Line
from headcount.camera.zones import Zone
from headcount.core.records import Moment, alarm_names
from headcount.reports.drawing import BLACK, YELLOW, draw_outlines, line_px, write_caption

# Each person's path is drawn for this long behind them.
TRAIL_S = 2.5
RED = (255, 40, 40)
CYAN = (0, 220, 255)
TICK = Fraction(1, 1000)


class Film:
    """Writes an MP4 of the frames that it is given, each with its moment drawn on it."""

    def __init__(self, file: BinaryIO, lines: Sequence[Line], zones: Sequence[Zone]) -> None:
        self._lines, self._zones = lines, zones
        self._container = av.open(file, "w", format="mp4")
        self._stream = self._container.add_stream("libx264", 25, {"preset": "veryfast"})
        self._stream.codec_context.time_base = TICK
        self._recent: deque[Moment] = deque()
        self._last_tick = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._container.mux(self._stream.encode())
        finally:
            # Closing fails so only after a write has failed, whose own error says why.
            with suppress(av.error.PyAVCallbackError):
                self._container.close()

    def add(self, frame: Frame, moment: Moment) -> None:
        if self._last_tick < 0:
            self._first_size = frame.size
            codec = self._stream.codec_context  # players need even sides
            codec.width, codec.height = (side + side % 2 for side in frame.size)
        self._recent.append(moment)
        while self._recent[0].time_s < moment.time_s - TRAIL_S:
            self._recent.popleft()
        image = Image.fromarray(frame.rgb)
        self._draw_people(image, moment)
        draw_outlines(image, [zone.polygon for zone in self._zones], 1, CYAN)
        _draw_lines(image, moment, self._lines, image.width / self._first_size[0])
        _draw_alarm(image, moment)
        picture = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
        picture.time_base = TICK
        picture.pts = self._last_tick = max(round(moment.time_s / TICK), self._last_tick + 1)
        self._container.mux(self._stream.encode(picture))

    def _draw_people(self, image: Image.Image, moment: Moment) -> None:
        pen, thick = ImageDraw.Draw(image), line_px(image) + 1
        font = ImageFont.load_default(7 * thick)
        for track in moment.tracks:
            red, green, blue = colorsys.hsv_to_rgb(0.15 + 0.7 * (track.id * 0.618 % 1), 0.75, 1)
            colour = round(255 * red), round(255 * green), round(255 * blue)
            boxes = [t.box for past in self._recent for t in past.tracks if t.id == track.id]
            pen.line([(x + wide / 2, y + tall) for x, y, wide, tall in boxes], colour, thick)
            left, top, width, height = track.box
            pen.rectangle((left, top, left + width, top + height), outline=colour, width=thick)
            pen.text(
                (left, top), str(track.id), colour, font, "lb", stroke_width=1, stroke_fill=BLACK
            )


def _draw_lines(image: Image.Image, moment: Moment, lines: Sequence[Line], scale: float) -> None:
    pen, thick = ImageDraw.Draw(image), line_px(image) + 1
    font = ImageFont.load_default(8 * thick)
    for line, entered, exited in zip(lines, moment.entered or (), moment.exited or (), strict=True):
        x1, y1, x2, y2 = (scale * value for value in line)
        pen.line((x1, y1, x2, y2), YELLOW, thick)
        _draw_arrow(pen, complex(x1, y1), complex(x2, y2), thick)
        place, words = (0.2 * x1 + 0.8 * x2, 0.2 * y1 + 0.8 * y2), f"in {entered}  out {exited}"
        pen.text(place, words, YELLOW, font, "mb", stroke_width=2, stroke_fill=BLACK)


def _draw_arrow(pen: ImageDraw.ImageDraw, start: complex, end: complex, thick: int) -> None:
    """Draws an arrow over a line's middle that points the way of an entry."""
    middle, step = (start + end) / 2, -1j * (end - start) / abs(end - start) * 5 * thick
    tip = middle + 2 * step
    for points in ([middle - step, tip], [tip - step * (1 + 0.6j), tip, tip - step * (1 - 0.6j)]):
        pen.line([(point.real, point.imag) for point in points], YELLOW, thick)
    words_at = tip + step
    font = ImageFont.load_default(7 * thick)
    pen.text(
        (words_at.real, words_at.imag), "in", YELLOW, font, "mm", stroke_width=2, stroke_fill=BLACK
    )


def _draw_alarm(image: Image.Image, moment: Moment) -> None:
    for left, top, width, height in filter(None, (event.box for event in moment.events)):
        corners = left, top, left + width, top + height
        ImageDraw.Draw(image).rectangle(corners, outline=RED, width=3 * line_px(image))
    words = [f"{moment.time_s:.1f} s", *moment.flags]
    words += [f"{moment.count} in view"] * (moment.count is not None)
    words += [
        f"{count} in zone {n}" for n, count in enumerate(moment.zones or (), 1) if count is not None
    ]
    words += [] if moment.score is None else [f"score {moment.score:.2f}"]
    alarms = alarm_names(moment.events, abnormal=moment.abnormal)
    write_caption(image, "  ".join(words + [name.replace("_", " ").upper() for name in alarms]))
