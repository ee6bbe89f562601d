"""This module draws what was found in a picture onto it."""

import math
from collections.abc import Sequence
from io import BytesIO

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from headcount.camera.frame import Frame
from headcount.camera.kinds import DRAWING_MARK
from headcount.core.arrays import Floats
from headcount.core.records import Reading, range_text

GREEN = (60, 255, 110)
BLACK = (0, 0, 0)
WHITE = (255, 255, 255)
YELLOW = (255, 220, 0)

# From this many people, full-sized dots would hide the picture, so a heat map is drawn.
HEAT_FROM_PEOPLE = 200
# The heat map has this many cells along the picture's longer side, whatever its size in pixels.
HEAT_CELLS = 256


def drawn(frame: Frame, reading: Reading, *, outlines: Sequence[Floats] = ()) -> Image.Image:
    """Returns a frame with its points, boxes or heat map, and a caption of the count and range."""
    image = Image.fromarray(frame.rgb)
    scale, line = image.width / frame.size[0], line_px(image)
    points = np.reshape(reading.points or (), (-1, 2)) * scale
    dense = len(points) >= HEAT_FROM_PEOPLE
    if dense:
        _paint_heat(image, points)
    pen, radius = ImageDraw.Draw(image), 0.7 * line if dense else 2.5 * line
    fill, outline = (WHITE, None) if dense else (GREEN, BLACK)
    for point in points.tolist():
        pen.circle(point, radius, fill, outline, max(line // 2, 1))
    for left, top, width, height in np.reshape(reading.boxes or (), (-1, 4)) * scale:
        pen.rectangle((left, top, left + width, top + height), outline=GREEN, width=line)
    draw_outlines(image, outlines, scale)
    words = "count unknown"
    if reading.count is not None:
        words = f"{reading.count} {'person' if reading.count == 1 else 'people'}"
        words += f" ({range_text(reading)})"
    write_caption(image, "  ".join([words, *reading.flags]))
    return image


def draw_outlines(
    image: Image.Image,
    outlines: Sequence[Floats],
    scale: float,
    colour: tuple[int, int, int] = YELLOW,
) -> None:
    """Draws zones and lines, each given by its corners in pixels of the full picture."""
    for corners in outlines:
        closed = scale * np.vstack([corners, corners[:1]])
        ImageDraw.Draw(image).line(closed.ravel().tolist(), colour, line_px(image) + 1)


def line_px(image: Image.Image) -> int:
    """Returns the width of a line, in pixels, that suits a picture of this size."""
    return max(round(math.sqrt(image.width * image.height) / 450), 1)


def write_caption(image: Image.Image, words: str) -> None:
    """Writes one line in the top left corner, in a size that suits the picture."""
    size_px = max(
        min(math.sqrt(image.width * image.height) / 30, 1.7 * image.width / len(words)), 10
    )
    pen, font, margin = ImageDraw.Draw(image), ImageFont.load_default(size_px), size_px / 3
    *_, right, bottom = pen.textbbox((margin, margin), words, font)
    pen.rectangle((0, 0, right + margin, bottom + margin), BLACK)
    pen.text((margin, margin), words, WHITE, font)


def as_jpeg(image: Image.Image) -> bytes:
    """Returns a picture as a JPEG, with a mark so that it is not later taken for an input."""
    image.save(buffer := BytesIO(), "JPEG", quality=88, comment=DRAWING_MARK)
    return buffer.getvalue()


def _paint_heat(image: Image.Image, points: Floats) -> None:
    """Paints the blurred density of (x, y) points over a picture, relative to its own peak."""
    cells = [max(round(HEAT_CELLS * side / max(image.size)), 1) for side in image.size]
    heads = np.histogramdd(points, cells, [(0, side) for side in image.size])[0].T
    heat = np.asarray(cv2.GaussianBlur(heads, (0, 0), HEAT_CELLS / 64), float)
    heat /= heat.max() or 1
    colours = cv2.applyColorMap((255 * heat**0.7).astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
    cover = Image.fromarray((140 * np.minimum(12 * heat, 1)).astype(np.uint8))
    image.paste(Image.fromarray(colours).resize(image.size), mask=cover.resize(image.size))
