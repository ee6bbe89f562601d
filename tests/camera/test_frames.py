"""These test the reading of photos and videos, however they were stored."""

import struct
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from headcount import HeadcountError
from headcount.camera.frame import averaged_to
from headcount.camera.frames import frames_of
from headcount.camera.kinds import picture_kind
from headcount.camera.photos import read_photo
from tests.videos import write_video

STORED_AS = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.fixture(scope="module")
def tall(portrait):
    return portrait[:320, 100:340]


@pytest.fixture
def media(shared):
    return shared / "cases/media"


def apart(first, second):
    return np.abs(first.astype(float) - second).mean()


def times(path, every_s=0):
    return [frame.time_s for frame in frames_of(path, every_s=every_s)]


@pytest.mark.parametrize("orientation", STORED_AS)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_every_orientation_comes_out_upright(tall, tmp_path, orientation, kind):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    Image.fromarray(STORED_AS[orientation](tall)).save(tmp_path / "é.txt", kind, exif=exif)
    frame = read_photo(tmp_path / "é.txt")
    assert frame.size == (240, 320)
    assert apart(frame.rgb, tall) < 5
    assert read_photo(tmp_path / "é.txt", enough_pixels=10_000).size == (240, 320)


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("CMYK", "JPEG", {}),
        ("RGB", "JPEG", {"progressive": True}),
        ("RGBA", "PNG", {}),
        ("P", "GIF", {}),
        ("CMYK", "TIFF", {}),
        ("RGB", "BMP", {}),
        ("RGB", "AVIF", {}),
    ],
)
def test_other_encodings_give_the_same_picture(tall, tmp_path, mode, kind, options):
    Image.fromarray(tall).convert(mode, dither=0, palette=1).save(tmp_path / "a", kind, **options)
    assert apart(read_photo(tmp_path / "a").rgb, tall) < 5


@pytest.mark.parametrize(("white", "dtype"), [(65535, "u2"), (4095, "u2"), (1, "f4")])
def test_deep_grey_keeps_its_contrast(tall, tmp_path, white, dtype):
    Image.fromarray((tall[..., 0] * (white / 255)).astype(dtype)).save(tmp_path / "a.tif")
    assert apart(read_photo(tmp_path / "a.tif").rgb[..., 1], tall[..., 0]) < 1


@pytest.mark.parametrize(
    ("stamp", "zone", "expected"),
    [
        ("2024:02:29 13:05:09", "", "2024-02-29T13:05:09"),
        ("2024-02-29 13:05:09\0", "+05:30", "2024-02-29T13:05:09+05:30"),
        ("0000:00:00 00:00:00", "", None),
        ("    :  :     :  :  ", "", None),
    ],
)
def test_taken_at_comes_from_exif(tall, tmp_path, stamp, zone, expected):
    tags = {ExifTags.Base.DateTimeOriginal: stamp, ExifTags.Base.OffsetTimeOriginal: zone}
    (exif := Image.Exif())[ExifTags.IFD.Exif] = tags
    Image.fromarray(tall).save(tmp_path / "a.jpg", exif=exif)
    assert read_photo(tmp_path / "a.jpg").taken_at == expected


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "BMP"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_a_cut_photo_is_never_half_read(tall, tmp_path, kind, share):
    Image.fromarray(tall).save(path := tmp_path / "a", kind)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(HeadcountError, match="cut short"):
        read_photo(path)


@pytest.mark.parametrize("side", [13_200, 60_000])
def test_a_huge_photo_is_refused_from_its_header(tmp_path, side):
    Image.new("RGB", (1, 1)).save(path := tmp_path / "a.png")
    small = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    path.write_bytes(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])
    with pytest.raises(HeadcountError, match="limit of 170 megapixels"):
        read_photo(path)


def test_heic_without_its_extra_names_the_extra(media, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(HeadcountError, match=r"headcount\[heic\]"):
        read_photo(media / "photo.heic")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mov", "a.ts", "a.flv"])
def test_video_is_sampled_by_its_clock(tall, tmp_path, name):
    path = write_video(tmp_path / name, [tall] * 7, times_s=[0, 0.4, 0.9, 1.1, 1.2, 3.5, 4.0])
    assert times(path) == pytest.approx([0, 0.4, 0.9, 1.1, 1.2, 3.5, 4.0])
    assert times(path, every_s=1) == pytest.approx([0, 1.1, 3.5, 4.0])


@pytest.mark.parametrize("text", [b"#EXTM3U\n", b"ffconcat version 1.0\n", b"G" * 2000])
def test_text_and_playlists_are_not_video(text, tmp_path):
    (tmp_path / "a.mp4").write_bytes(text)
    assert picture_kind(tmp_path / "a.mp4") is None


@pytest.mark.parametrize("name", ["plain.mp4", "plain.mkv"])
def test_a_whole_video_gives_every_frame_and_no_warning(media, caplog, name):
    assert times(media / name) == pytest.approx(np.arange(60) / 30, abs=1e-3)
    assert not caplog.text


def test_a_variable_rate_keeps_true_times(media, caplog):
    found = times(media / "vfr.mp4")
    assert (found[30], found[59], caplog.text) == (pytest.approx(1), pytest.approx(6.8), "")


def test_a_rotated_video_is_turned_upright(media):
    frame = next(frames_of(media / "rotated.mp4", every_s=0))
    assert apart(frame.rgb, read_photo(media / "upright.png").rgb) < 10


def test_a_cut_video_gives_what_it_can_and_says_so(media, caplog):
    assert 0 < len(times(media / "cut.mkv")) < 60
    assert "cut short" in caplog.text
    with pytest.raises(HeadcountError, match="cut short"):
        times(media / "cut.mp4")


def test_a_video_with_a_title_in_another_encoding_is_read(tmp_path):
    content = write_video(tmp_path / "a.mkv", [np.zeros((32, 32, 3), np.uint8)] * 3).read_bytes()
    (tmp_path / "a.mkv").write_bytes(content.replace(b"Lavf", b"B\xfcro"))
    assert len(list(frames_of(tmp_path / "a.mkv", every_s=0))) == 3


@pytest.mark.parametrize("width", [200, 160, 90])
def test_a_quick_small_copy_has_the_noise_of_an_averaged_one(width):
    noise = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
    exact = cv2.resize(noise, (width, width), interpolation=cv2.INTER_AREA)
    assert averaged_to(noise, (width, width)).std() == pytest.approx(exact.std(), rel=0.12)
