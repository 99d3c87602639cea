"""What a file holds, from its header and first frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, tee
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from dxm2vts.files import PathLike
from dxm2vts.media.container import exact, open_input, packets_of, picture_stream, sound_stream, sound_streams
from dxm2vts.media.decode import Filter, decode, is_picture_file
from dxm2vts.media.find import IMAGE_SUFFIXES
from dxm2vts.media.orientation import Orientation

FOLDER_SOUND, FOLDER_TIMES = "audio.wav", "times.txt"  # beside the pictures in a folder of frames
_TIMED_PACKETS = 24


@dataclass(frozen=True)
class MediaInfo:
    path: Path
    width: int  # upright
    height: int
    aspect: Fraction  # a pixel's width over its height, upright
    rate: Fraction  # frames a second; the mean where it varies
    frames: int  # the header's claim; `len(Video(path))` is exact
    duration: float  # seconds, likewise
    is_still: bool
    first_field: str | None  # "top" or "bottom", where frames are interlaced
    has_alpha: bool
    sample_rate: int  # 0 without sound
    audio_track: int | None  # the one that is read, from 0
    audio_tracks: int
    time_base: Fraction  # every frame's time is a whole number of these seconds
    first_frame_time: Fraction  # on the file's own clock, which its sound shares
    sound_lead: Fraction  # seconds of sound before the first frame
    orientation: Orientation

    @property
    def interlaced(self) -> bool:
        return self.first_field is not None

    @property
    def sound_path(self) -> Path:
        return self.path / FOLDER_SOUND if self.path.is_dir() else self.path

    @property
    def has_audio(self) -> bool:
        return self.sample_rate > 0


def probe(path: PathLike, audio_track: int | None = None) -> MediaInfo:
    """Describe a video or a still. Raises `InputError` if it has no picture that can be read."""
    path = Path(path)
    with open_input(path) as container:
        stream, sound = picture_stream(path, container), sound_stream(path, container, audio_track)
        packets, ahead = tee(packets_of(container, stream))
        first = next(decode(path, stream, packets))
        orientation = Orientation.of(first)
        width, height, aspect = first.width, first.height, exact(stream.sample_aspect_ratio) or Fraction(1)
        if orientation.transpose:
            width, height, aspect = height, width, 1 / aspect
        is_still = is_picture_file(stream) or (stream.frames == 1 and path.suffix.lower() in IMAGE_SUFFIXES)
        rate = _rate(stream, first)
        time_base = exact(stream.time_base) or 1 / rate
        duration = float(1 / rate) if is_still else _duration(container, stream)
        if not is_still and (timed := _timed_rate(stream, first, ahead, rate if duration else None)):
            rate, duration = timed
        first_frame_time = ((first.pts if stores_display_times(stream) else stream.start_time) or 0) * time_base
        sound_start = first_frame_time
        if sound is not None and sound.start_time is not None and sound.time_base:
            sound_start = min(sound_start, max(sound.start_time * sound.time_base, Fraction(0)))
        tracks = [track.index for track in sound_streams(container)]
        return MediaInfo(
            path=path,
            width=width,
            height=height,
            aspect=aspect,
            rate=rate,
            frames=max(1, round(duration * rate)),
            duration=duration,
            is_still=is_still,
            first_field=None if is_still or orientation.transpose else _first_field(first, time_base, orientation),
            has_alpha=_has_alpha(stream, first),
            sample_rate=sound.cctx.sample_rate if sound else 0,
            audio_track=tracks.index(sound.index) if sound else None,
            audio_tracks=len(tracks),
            time_base=time_base,
            first_frame_time=first_frame_time,
            sound_lead=first_frame_time - sound_start,
            orientation=orientation,
        )


def stores_display_times(stream: av.VideoStream) -> bool:
    """AVI stores only the order of decoding, so that FFmpeg's guesses come out shuffled where frames are reordered."""
    return not (stream.container.format.name == "avi" and stream.cctx.has_b_frames)


def _rate(stream: av.VideoStream, first: av.VideoFrame) -> Fraction:
    nominal, mean = exact(stream.guessed_rate), exact(stream.average_rate)
    # The mean is spoilt by rounded timestamps, is twice the frame rate for field-coded video, and is made up where
    # there are no timestamps. Only a variable rate makes it the better figure.
    if nominal and (not mean or first.pts is None or mean > nominal * Fraction(99, 100)):
        return nominal
    return mean or Fraction(25)


def _timed_rate(
    stream: av.VideoStream, first: av.VideoFrame, packets: Iterator[av.Packet], claimed: Fraction | None
) -> tuple[Fraction, float] | None:
    """The mean rate and the duration by the frames' own times, unless the first few bear out the `claimed` rate."""
    if not stores_display_times(stream) or first.pts is None or (first.interlaced_frame and stream.cctx.name == "h264"):
        return None  # The last may have a packet for each field.
    tick, stamps = exact(stream.time_base), (packet.pts for packet in packets if packet.size and not packet.is_discard)
    known = list(islice(stamps, _TIMED_PACKETS))
    if None in known or len(known) < 2:
        return None
    steps = np.diff(np.sort(np.array(known)))[: _TIMED_PACKETS // 2]  # Later ones may lack reordered frames between.
    if claimed and abs(steps.mean() * tick * claimed - 1) < 0.05:
        return None
    known = [*known, *stamps]
    if None in known or len(set(known)) < len(known):  # The clock restarts.
        return None
    rate = (len(known) - 1) / (int(np.ptp(np.array(known))) * tick)
    return rate.limit_denominator(1001), float(len(known) / rate)


def _first_field(frame: av.VideoFrame, time_base: Fraction, orientation: Orientation) -> str | None:
    if not frame.interlaced_frame:
        return None
    # PyAV does not show the frame's flag, but this filter reads it.
    is_top = bool(Filter(frame, time_base, "select", "eq(interlace_type,TOPFIRST)")(frame))
    return "top" if is_top != orientation.flip else "bottom"


def _duration(container: InputContainer, stream: av.VideoStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base


def _has_alpha(stream: av.VideoStream, first: av.VideoFrame) -> bool:
    webm_alpha = any(key.lower() == "alpha_mode" and value == "1" for key, value in stream.metadata.items())
    return webm_alpha or any(component.is_alpha for component in first.format.components)
