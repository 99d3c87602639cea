"""Encoding frames and muxing them with sound."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from dxm2vts.errors import InputError
from dxm2vts.media.audio import Sound
from dxm2vts.media.container import local_url
from dxm2vts.media.decode import Filter
from dxm2vts.media.encoding import Encoding
from dxm2vts.media.info import MediaInfo
from dxm2vts.media.pixels import BT601, Converter
from dxm2vts.media.soundtrack import Track, new_track, source_track

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_RGB = 0
_FIELD_ORDERS = {"top": 2, "bottom": 3}  # FFmpeg's AV_FIELD_TT and AV_FIELD_BB


@dataclass(frozen=True)
class MovieFormat:
    container: str
    encoding: Encoding
    alpha: bool
    rate: Fraction
    like: MediaInfo | None
    first_field: str | None
    sound: Sound | Iterable[Sound] | None  # None: that of `like`


def container_for(path: Path, encoding: Encoding, alpha: bool) -> str:
    suffix = path.suffix.lower()
    if alpha and encoding.lossless:
        what, allowed = "lossless video with alpha", [".mkv"]
    elif alpha:
        what, allowed = "video with alpha", [".mov", ".mkv", ".webm"]
    elif encoding.lossless:
        what, allowed = "lossless video", [".mp4", ".m4v", ".mov", ".mkv"]
    else:
        what, allowed = "video", list(CONTAINERS)
    if suffix not in allowed:
        raise InputError(f"{path}: {what} cannot be written as {suffix!r}; use {', '.join(allowed)}")
    return CONTAINERS[suffix]


def _codec(settings: MovieFormat, width: int, height: int) -> tuple[str, str, dict[str, str]]:
    """The encoder, its pixel format and its options."""
    encoding = settings.encoding
    rows = 4 if settings.first_field else 2
    layout = "yuv444p" if width % 2 or height % rows else "yuv420p"  # H.264 has no odd sizes in 4:2:0.
    if settings.container == "webm":
        options = {"crf": str(round(encoding.crf)), "deadline": "good", "cpu-used": "4"}
        if settings.alpha:  # Colour and alpha share one quality, and a lossy alpha is off by many levels.
            return "libvpx-vp9", "yuva420p", {**options, "crf": "0", "lossless": "1"}
        return "libvpx-vp9", layout, options
    if settings.alpha and settings.container == "mov":
        return "prores_ks", "yuva444p10le", {"profile": "4444"}
    if settings.alpha:
        return "ffv1", "bgra", {"level": "3"}
    options = {"preset": encoding.preset, "x264-params": "cpu-independent=1"}
    if settings.first_field and height % 2 == 0:
        options["flags"] = "+ildct+ilme"
    if encoding.lossless:
        return "libx264rgb", "bgr0", {**options, "qp": "0"}
    return "libx264", layout, {**options, "crf": str(encoding.crf)}


class Movie:
    """One video file being written."""

    def __init__(self, path: Path, settings: MovieFormat, width: int, height: int) -> None:
        like = settings.like
        self._time_base = like.time_base if like else 1 / settings.rate
        fine_scale = self._time_base.denominator * math.ceil(10_000 / self._time_base.denominator)
        # Sound that begins before the first frame is kept, and the picture starts that much later.
        lead = like.sound_lead if like and settings.sound is None else Fraction(0)
        if (lead / self._time_base).denominator > 1:
            self._time_base = Fraction(1, fine_scale)
        self._lead = round(lead / self._time_base)
        self._tick = float(self._time_base)
        self._durations: dict[int, int] = {}
        self._converter, self._first_field = Converter(), settings.first_field
        self._set_field: Filter | None = None
        options = {"fflags": "+bitexact"}
        if settings.container in ("mp4", "mov"):  # Edit lists count in the movie's time scale, by default 1 ms.
            options["movie_timescale"] = str(fine_scale)
        self._output: OutputContainer = av.open(local_url(path), "w", settings.container, container_options=options)
        self._stream = self._add_picture(settings, width, height)
        self._track: Track | None = None
        if settings.sound is not None:
            self._track = new_track(self._output, settings.sound, settings.encoding.lossless, lead)
        elif like and like.has_audio:
            self._track = source_track(self._output, like, settings.encoding.lossless)
        if self._track:
            next(self._track, None)
        self._sound_time = -math.inf

    def _add_picture(self, settings: MovieFormat, width: int, height: int) -> av.VideoStream:
        name, layout, options = _codec(settings, width, height)
        stream = self._output.add_stream(name, settings.rate, options, time_base=self._time_base)
        assert isinstance(stream, av.VideoStream)
        codec = stream.cctx
        codec.width, codec.height, codec.pix_fmt = width, height, layout
        codec.sample_aspect_ratio = settings.like.aspect if settings.like else Fraction(1)
        codec.thread_type, codec.thread_count = "FRAME", settings.encoding.threads
        if settings.first_field:
            codec.field_order = _FIELD_ORDERS[settings.first_field]
        # BT.601 at every size: readers that ignore the tag, as many in machine learning do, assume it.
        is_yuv = layout.startswith("yuv")
        codec.colorspace, codec.color_range = (BT601, ColorRange.MPEG) if is_yuv else (_RGB, ColorRange.JPEG)
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        return stream

    def add(self, rgb: np.ndarray, time: float, duration: float) -> None:
        codec = self._stream.cctx
        frame = self._converter.from_rgb(rgb, str(codec.pix_fmt), self._first_field is not None)
        frame.colorspace, frame.color_range = codec.colorspace, codec.color_range
        frame.color_primaries, frame.color_trc = codec.color_primaries, codec.color_trc
        frame.pts, frame.time_base = self._lead + round(time / self._tick), self._time_base
        self._durations[frame.pts] = max(1, round(duration / self._tick))
        if self._first_field:  # Encoders go by each frame's flags, which PyAV does not set.
            self._set_field = self._set_field or Filter(frame, self._time_base, "setfield", f"{self._first_field[0]}ff")
            [frame] = self._set_field(frame)
        self._mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._mux(self._stream.encode(None))
        self._mux_sound(math.inf)
        self._output.close()

    def close(self) -> None:
        """Let go of the files, finished or not."""
        if self._track:
            self._track.close()
        with suppress(av.FFmpegError):
            self._output.close()
        del self._stream  # Ends the encoder's threads: a forked worker that inherited them could hang.

    def _mux(self, packets: Iterable[av.Packet]) -> None:
        for packet in packets:
            assert packet.pts is not None
            packet.duration = self._durations.pop(packet.pts, packet.duration)
            self._mux_sound(packet.pts * self._tick)
            self._output.mux(packet)

    def _mux_sound(self, until: float) -> None:
        while self._track and self._sound_time < until and (packet := next(self._track, None)) is not None:
            self._sound_time = (packet.pts or 0) * float(packet.time_base)
            self._output.mux(packet)
