"""Photos are read upright and in RGB, however they were stored."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from headcount.camera.frame import LIMIT_MEGAPIXELS, Frame, too_large
from headcount.camera.kinds import is_heic, is_photo
from headcount.core.arrays import Bytes, Floats
from headcount.core.errors import HeadcountError
from headcount.core.files import open_input
from headcount.core.sources import InMemory

# What turns a photo upright, for each value of EXIF's orientation tag.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# A picture is converted in strips of about this many pixels, so that it is never held twice.
STRIP_PIXELS = 2**22

# The decoders of these formats, and that of a progressive JPEG, hold a picture several times over.
# So they have a lower limit.
_HUNGRY_FORMATS = ("WEBP", "AVIF", "HEIF")
HUNGRY_LIMIT_MEGAPIXELS = 52

# Pillow and its plugins raise any of these for a damaged file.
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)


def read_photo(source: Path | InMemory, *, enough_pixels: float = math.inf) -> Frame:
    """Returns a photo. A large one may come out smaller, but never below `enough_pixels`."""
    if isinstance(source, InMemory):
        return frame_in_memory(source.value)
    with open_input(source) as file:
        return decode_photo(file, source, enough_pixels)


def frame_in_memory(picture: object) -> Frame:
    """Returns an RGB array or a PIL image as a photo."""
    if isinstance(picture, Image.Image):
        if picture.width * picture.height > LIMIT_MEGAPIXELS * 1e6:
            raise too_large("The image")
        return _decode(picture, math.inf)
    if not isinstance(array := picture, np.ndarray):
        kind = type(picture).__name__
        raise HeadcountError(f"A picture must be an RGB array or a PIL image, not a {kind}.")
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or array.size == 0:
        raise HeadcountError(
            "A picture must be a uint8 array of shape (height, width, 3), in RGB order, "
            f"not {array.dtype} of shape {array.shape}."
        )
    height, width, _ = array.shape
    if width * height > LIMIT_MEGAPIXELS * 1e6:
        raise too_large("The array")
    return Frame(np.ascontiguousarray(array), (width, height), origin="photo")


def decode_photo(file: BinaryIO, path: object, enough_pixels: float) -> Frame:
    """Returns the photo in an open file, as `read_photo` does. `path` names it in errors."""
    with warnings.catch_warnings():
        # Pillow warns of odd metadata, which is harmless, and of size, which is checked here.
        warnings.simplefilter("ignore")
        if not is_photo(head := file.read(64)):
            raise HeadcountError(f"{path} is not a photo in a format that Headcount reads.")
        if is_heic(head):
            _allow_heic(path)
        try:
            with Image.open(file) as image:
                is_hungry = image.format in _HUNGRY_FORMATS or image.info.get("progressive")
                limit = HUNGRY_LIMIT_MEGAPIXELS if is_hungry else LIMIT_MEGAPIXELS
                if image.width * image.height > limit * 1e6:
                    raise too_large(path, limit)
                return _decode(image, enough_pixels)
        except Image.DecompressionBombError as error:
            raise too_large(path) from error
        except _DECODING_ERRORS as error:
            raise HeadcountError(f"{path} is cut short or damaged. Copy it again.") from error


def read_rgb(source: Path | InMemory) -> Bytes:
    """Returns a photo at full size, as an array of shape (height, width, 3)."""
    return read_photo(source).rgb


def _allow_heic(path: object) -> None:
    """Lets Pillow open HEIC, or raises an error that names the extra to install."""
    try:
        import pillow_heif
    except ImportError as error:
        raise HeadcountError(
            f"{path} is a HEIC photo, which needs the heic extra: pip install 'headcount[heic]'"
        ) from error
    pillow_heif.register_heif_opener()


def _decode(stored: Image.Image, enough_pixels: float) -> Frame:
    """Returns an image upright and in RGB, reduced by a whole factor if it has pixels to spare."""

    def spare(image: Image.Image) -> int:
        return max(int(math.sqrt(image.width * image.height / enough_pixels)), 1)

    size = stored.size
    if (factor := spare(stored)) > 1 and stored.format in ("JPEG", "MPO"):
        stored.draft(None, (max(size[0] // factor, 1), max(size[1] // factor, 1)))
    stored.load()
    # Only now: loading turns a TIFF upright by itself, and drops its tag.
    turn, taken_at = _metadata(stored)
    image = _reduced_rgb(stored, spare(stored))
    if turn is not None:
        before, image = image.size, image.transpose(turn)
        size = size if image.size == before else (size[1], size[0])
    return Frame(np.asarray(image), size, taken_at=taken_at, origin="photo")


def _reduced_rgb(image: Image.Image, factor: int) -> Image.Image:
    """Returns an image as 8-bit RGB, reduced by a whole factor."""
    if image.mode == "RGB" and not image.has_transparency_data:
        return image.reduce(factor) if factor > 1 else image
    rows = factor * max(STRIP_PIXELS // (factor * image.width), 1)
    tops = range(0, image.height, rows)
    strips = [(0, top, image.width, min(top + rows, image.height)) for top in tops]
    white = _white_level(map(image.crop, strips)) if image.mode.startswith(("I", "F")) else None
    reduced = Image.new("RGB", (-(-image.width // factor), -(-image.height // factor)))
    for strip in strips:
        reduced.paste(_as_rgb(image.crop(strip), white).reduce(factor), (0, strip[1] // factor))
    return reduced


def _deep_values(image: Image.Image) -> Floats:
    return np.nan_to_num(np.asarray(image, np.float32)).clip(0)


def _white_level(strips: Iterator[Image.Image]) -> float:
    """Returns deep grey's white. Sensors fill 10, 12, 14 or 16 of the bits, and floats run to 1."""
    brightest, mode = max((float(_deep_values(strip).max()), strip.mode) for strip in strips)
    bits = max(math.ceil(math.log2(brightest + 1)), 8)
    return 1 if mode == "F" and brightest <= 1 else 2**bits - 1


def _as_rgb(image: Image.Image, white: float | None) -> Image.Image:
    """Returns an image as 8-bit RGB, with deep grey scaled to fit and transparency on white."""
    if white:
        image = Image.fromarray(np.rint(_deep_values(image) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        layer, image = image.convert("RGBA"), Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _metadata(image: Image.Image) -> tuple[Image.Transpose | None, str | None]:
    """Returns the turn that makes an image upright, and its ISO time, or None for either."""
    turn = taken_at = None
    with suppress(*_DECODING_ERRORS, TypeError):
        exif = image.getexif()
        turn = _UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1))
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        stamp = tags.get(ExifTags.Base.DateTimeOriginal) or tags.get(ExifTags.Base.DateTime, "")
        year, month, day, hour, minute, second = map(int, re.findall(r"\d+", stamp)[:6])
        taken_at = datetime(year, month, day, hour, minute, second).isoformat()
        if zone := re.match(r"[+-]\d\d:\d\d", tags.get(ExifTags.Base.OffsetTimeOriginal, "")):
            taken_at += zone[0]
    return turn, taken_at
