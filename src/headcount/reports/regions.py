"""`describe --draw` colours a picture's regions by density, and adds a legend."""

import math

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from headcount.camera.crowd.layout import CLASSES, full_mask
from headcount.camera.frame import Frame
from headcount.core.arrays import Integers
from headcount.core.records import Description
from headcount.reports.drawing import BLACK, WHITE, line_px, write_caption

# Blue, yellow and red, for the classes `low`, `medium` and `high`.
COLOURS = {1: (60, 160, 255), 2: (255, 210, 40), 3: (235, 40, 60)}

# How opaque a region's fill is. Its outline is solid.
OPACITY = 0.35


def drawn_regions(frame: Frame, density_map: Integers, described: Description) -> Image.Image:
    """Returns the frame with its regions and a caption, given the class of each cell of a grid."""
    image = Image.fromarray(frame.rgb)
    for kind, colour in COLOURS.items():
        inside = full_mask(density_map == kind, image.size)
        edge = inside - cv2.erode(inside, np.ones((2 * line_px(image) + 1,) * 2, np.uint8))
        image.paste(colour, mask=Image.fromarray(edge | (inside * OPACITY).astype(np.uint8)))
    words = f"density {described.density}, {described.crowd_share:.0%} of the picture"
    write_caption(image, "  ".join([words, *described.flags]))
    _draw_legend(image)
    return image


def _draw_legend(image: Image.Image) -> None:
    """Draws the colour and the name of each class in the bottom left corner."""
    size_px = max(min(math.sqrt(image.width * image.height) / 40, image.width / 18), 9)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(size_px)
    top = image.height - 1.8 * size_px
    pen.rectangle((0, top, 17 * size_px, image.height), BLACK)
    for left, (kind, colour) in zip((0.4, 5, 12), COLOURS.items(), strict=True):
        x, y = left * size_px, top + 0.4 * size_px
        pen.rectangle((x, y, x + size_px, y + size_px), colour)
        pen.text((x + 1.4 * size_px, y + size_px / 2), CLASSES[kind], WHITE, font, "lm")
