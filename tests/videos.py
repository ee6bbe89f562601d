"""Writing small videos for tests."""

from fractions import Fraction

import av


def write_video(path, frames, *, rate_hz=10, times_s=None, codec="libx264"):
    with av.open(str(path), "w") as container:
        stream = None
        for index, rgb in enumerate(frames):
            if stream is None:
                stream = container.add_stream(codec, rate_hz, {"crf": "16", "preset": "ultrafast"})
                stream.codec_context.height, stream.codec_context.width = rgb.shape[:2]
                stream.codec_context.time_base = Fraction(1, 1000)
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            frame.time_base = Fraction(1, 1000)
            frame.pts = round(1000 * (times_s[index] if times_s else index / rate_hz))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
