"""Photos and videos are told apart by their first bytes, with no decoder loaded."""

import re

# The brands of HEIC in an MP4 container, less those that also list AVIF.
_HEIC = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1(?!.{,24}avif))", re.DOTALL)

# The signatures of JPEG, PNG, WebP, TIFF, BMP, GIF, PGM, PPM and AVIF.
_OTHERS = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|II[*+]\0|MM\0[*+]|BM....\0\0\0\0|GIF8[79]a"
    rb"|P[56]\s+[\d#]|....ftyp(avi[fs]|mif1)",
    re.DOTALL,
)

# Only containers that hold their own pictures: FFmpeg would also follow a playlist's addresses.
_CONTAINERS = re.compile(
    rb"....(ftyp(?!M4[ABP]|crx)|moov|mdat|wide)|\x1a\x45\xdf\xa3|RIFF....AVI |FLV\x01|YUV4MPEG2"
    rb"|\x30\x26\xb2\x75|OggS.{25}theora|\0\0\x01[\xba\xb3]|\0\0\0\x01[\x09\x27\x40\x67]"
    rb"|(\x47.{187}){3}\x47(?<![ -~\s]{565})|(....\x47.{187}){4}(?<![ -~\s]{768})",
    re.DOTALL,
)

# A JPEG comment, so that a folder's photos can be told from our own drawings on them.
DRAWING_MARK = b"Drawn on by Headcount"


def is_heic(head: bytes) -> bool:
    """Tells whether a file's first bytes are those of a HEIC photo."""
    return _HEIC.match(head) is not None


def is_photo(head: bytes) -> bool:
    """Tells whether a file's first bytes are those of a photo that Headcount reads."""
    return is_heic(head) or _OTHERS.match(head) is not None


def is_video(head: bytes) -> bool:
    """Tells whether a file's first bytes are those of a video container, as HEIC's also are."""
    return _CONTAINERS.match(head) is not None


def picture_kind(head: bytes) -> str | None:
    """Returns "photo", "video" or None, for a file with these first bytes."""
    # Photos first: HEIC and AVIF use MP4's container.
    if is_photo(head):
        return "photo"
    return "video" if is_video(head) else None
