"""A decoded frame's pixels are exact, and are made only when they are read."""

from copy import deepcopy
from dataclasses import replace

import av
import numpy as np
import pytest

from headcount.camera.containers import AV_VERSION
from headcount.camera.conversion import Converter

# FFmpeg's number for each colour space, with the shares of red and blue in its luma.
BT601, BT709 = (6, 0.299, 0.114), (1, 0.2126, 0.0722)


def plain_frame(luma, blue, red, colour_space=BT601[0]):
    planes = np.repeat(np.uint8([luma, blue, red]), [64 * 48, 32 * 24, 32 * 24])
    frame = av.VideoFrame.from_ndarray(planes.reshape(-1, 64), format="yuv420p")
    frame.colorspace = colour_space
    return frame


@pytest.mark.skipif(AV_VERSION < 17, reason="an older PyAV cannot ask for exact rounding")
@pytest.mark.parametrize(("space", "red_share", "blue_share"), [BT601, BT709])
def test_colours_are_the_standards_own_to_the_nearest_level(space, red_share, blue_share):
    for yuv in np.random.default_rng(0).integers((70, 105, 105), (180, 150, 150), (30, 3)):
        luma, to_blue, to_red = 255 * (yuv - (16, 128, 128)) / (219, 112, 112)
        red, blue = luma + (1 - red_share) * to_red, luma + (1 - blue_share) * to_blue
        green = (luma - red_share * red - blue_share * blue) / (1 - red_share - blue_share)
        rgb = Converter(exact=True).upright(plain_frame(*yuv, space), 0, 1).rgb
        assert np.abs(rgb - np.array([red, green, blue])).max() < 0.6


def test_a_frame_is_converted_once_and_only_if_it_is_read(monkeypatch):
    conversions, convert = [], Converter._rgb
    monkeypatch.setattr(Converter, "_rgb", lambda *given: conversions.append(1) or convert(*given))
    frame = Converter(exact=True).upright(plain_frame(90, 128, 128), 2.5, pixel_aspect=2)
    assert (frame.size, frame.time_s, conversions) == ((128, 48), 2.5, [])
    assert (frame.rgb.shape, frame.rgb is frame.rgb, conversions) == ((48, 128, 3), True, [1])


@pytest.mark.parametrize("copied", [deepcopy, replace])
def test_a_frame_that_was_never_read_can_be_copied(copied):
    frame = Converter(exact=True).upright(plain_frame(90, 100, 160), 2.5, 1)
    copy = copied(frame)
    assert (copy.size, copy.time_s) == ((64, 48), 2.5)
    np.testing.assert_array_equal(copy.rgb, frame.rgb)
