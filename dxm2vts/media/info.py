"""What a file holds, from its header and first frame."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from dxm2vts.files import PathLike
from dxm2vts.media.container import exact, open_input, packets_of, picture_stream, sound_stream
from dxm2vts.media.decode import decode, is_picture_file
from dxm2vts.media.find import IMAGE_SUFFIXES
from dxm2vts.media.orientation import Orientation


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
    interlaced: bool
    has_alpha: bool
    sample_rate: int  # 0 without sound
    time_base: Fraction  # every frame's time is a whole number of these seconds
    first_frame_time: Fraction  # on the file's own clock, which its sound shares
    sound_lead: Fraction  # seconds of sound before the first frame
    orientation: Orientation

    @property
    def has_audio(self) -> bool:
        return self.sample_rate > 0


def probe(path: PathLike) -> MediaInfo:
    """Describe a video or a still. Raises `InputError` if it has no picture that can be read."""
    path = Path(path)
    with open_input(path) as container:
        stream, sound = picture_stream(path, container), sound_stream(container)
        first = next(decode(path, stream, packets_of(container, stream)))
        orientation = Orientation.of(first)
        width, height, aspect = first.width, first.height, exact(stream.sample_aspect_ratio) or Fraction(1)
        if orientation.transpose:
            width, height, aspect = height, width, 1 / aspect
        is_still = is_picture_file(stream) or (stream.frames == 1 and path.suffix.lower() in IMAGE_SUFFIXES)
        rate = _rate(stream, first)
        time_base = exact(stream.time_base) or 1 / rate
        duration = float(1 / rate) if is_still else _duration(container, stream)
        first_frame_time = ((first.pts if stores_display_times(stream) else stream.start_time) or 0) * time_base
        sound_start = first_frame_time
        if sound is not None and sound.start_time is not None and sound.time_base:
            sound_start = min(sound_start, max(sound.start_time * sound.time_base, Fraction(0)))
        return MediaInfo(
            path=path,
            width=width,
            height=height,
            aspect=aspect,
            rate=rate,
            frames=max(1, round(duration * rate)),
            duration=duration,
            is_still=is_still,
            interlaced=first.interlaced_frame,
            has_alpha=_has_alpha(stream, first),
            sample_rate=sound.cctx.sample_rate if sound else 0,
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


def _duration(container: InputContainer, stream: av.VideoStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base


def _has_alpha(stream: av.VideoStream, first: av.VideoFrame) -> bool:
    webm_alpha = any(key.lower() == "alpha_mode" and value == "1" for key, value in stream.metadata.items())
    return webm_alpha or any(component.is_alpha for component in first.format.components)
