"""Frames through H.264 and back, as over a video call."""

from fractions import Fraction

import av
import numpy as np

from dxm2vts.media.orientation import Orientation
from dxm2vts.media.pixels import Converter

_RATE = 25


class Link:
    """Each frame comes back at once, and depends only on those before it. It gets a 25th of a second's bits."""

    def __init__(self, width: int, height: int, kilobits: float) -> None:
        self._size, self._sent, self._converter = (height + height % 2, width + width % 2), 0, Converter()
        encoder = self._encoder = av.VideoCodecContext.create("libx264", "w")
        assert isinstance(encoder, av.VideoCodecContext)
        (encoder.height, encoder.width), encoder.pix_fmt, encoder.thread_count = self._size, "yuv420p", 1
        encoder.time_base, encoder.framerate = Fraction(1, _RATE), Fraction(_RATE)
        rate = max(1, round(kilobits))
        limits = f"bitrate={rate}:vbv-maxrate={rate}:vbv-bufsize={max(1, rate // 2)}:cpu-independent=1"
        encoder.options = {"preset": "veryfast", "tune": "zerolatency", "x264-params": limits}
        self._decoder = av.VideoCodecContext.create("h264", "r")
        self._decoder.thread_count = 1
        self.bytes = 0  # sent so far

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """uint8 (T, 1 or 3, H, W), in order."""
        count, channels, height, width = frames.shape
        out, margins = np.empty((count, 3, *self._size), np.uint8), ((0, 0), (0, height % 2), (0, width % 2))
        for frame, result in zip(frames, out, strict=True):
            rgb = np.ascontiguousarray(np.pad(np.broadcast_to(frame, (3, height, width)), margins, "edge"))
            picture = self._converter.from_rgb(rgb, "yuv420p")
            picture.pts, self._sent = self._sent, self._sent + 1
            [packet] = self._encoder.encode(picture)
            self.bytes += packet.size
            [picture] = self._decoder.decode(packet)
            self._converter.to_rgb(picture, Orientation(), result)
        return np.ascontiguousarray(out[:, :channels, :height, :width])
