"""Photos and videos are told apart by their content, and never by their names."""

import re
from pathlib import Path

from headcount.core.files import head_of, open_input

# The brands of HEIC in an MP4 container, less those that also list AVIF.
_HEIC = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1(?!.{,24}avif))", re.DOTALL)

# The signatures of JPEG, PNG, WebP, TIFF, BMP, GIF, PGM, PPM and AVIF.
_OTHERS = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|II[*+]\0|MM\0[*+]|BM....\0\0\0\0|GIF8[79]a"
    rb"|P[56]\s+[\d#]|....ftyp(avi[fs]|mif1)",
    re.DOTALL,
)

# MP4, Matroska and AVI are taken for videos even where FFmpeg cannot open them, so that the error
# can say that they are cut short.
_USUAL_CONTAINERS = re.compile(rb"....ftyp(?!M4[ABP]|crx)|\x1a\x45\xdf\xa3|RIFF....AVI ", re.DOTALL)

# JPEGs end to end are a video if so many of these joints lie in so many of its first bytes. A
# phone's photo can hold further JPEGs, such as a gain map, but then says so in its header.
_JPEG_JOINT = re.compile(rb"\xff\xd9[\0\r\n -~]{,256}\xff\xd8\xff")
FEWEST_JOINTS = 2
SEARCHED_BYTES = 2**23
_MULTI_PICTURE = re.compile(rb"MPF\0|Container:Directory")

# A JPEG comment, so that a folder's photos can be told from our own drawings on them.
DRAWING_MARK = b"Drawn on by Headcount"


def is_heic(head: bytes) -> bool:
    """Tells whether a file's first bytes are those of a HEIC photo."""
    return _HEIC.match(head) is not None


def is_photo(head: bytes) -> bool:
    """Tells whether a file's first bytes are those of a photo that Headcount reads."""
    return is_heic(head) or _OTHERS.match(head) is not None


def is_bare_mjpeg(path: Path) -> bool:
    """Tells whether a file is JPEGs end to end. FFmpeg would take it for one picture."""
    if not (head := head_of(path)).startswith(b"\xff\xd8\xff") or _MULTI_PICTURE.search(head):
        return False
    with open_input(path) as file:
        return len(_JPEG_JOINT.findall(file.read(SEARCHED_BYTES))) >= FEWEST_JOINTS


def picture_kind(path: Path) -> str | None:
    """Returns "photo", "video" or None."""
    # Photos first: HEIC and AVIF use MP4's container.
    if is_photo(head := head_of(path)):
        return "video" if is_bare_mjpeg(path) else "photo"
    if _USUAL_CONTAINERS.match(head):
        return "video"
    from headcount.camera.containers import holds_video  # FFmpeg is slow to load.

    return "video" if holds_video(path) else None
